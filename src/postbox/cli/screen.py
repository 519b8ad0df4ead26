"""The live view of `status`: its usual output, coloured and cut to fit the terminal."""

from __future__ import annotations

import os
import select
import signal
import sys
import termios
import time
import tty
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from postbox.cli import render
from postbox.model.progress import FAILED, LANDING, SUCCESSES, UNLANDED, WITHDRAWN
from postbox.model.text import count, one_line, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from postbox.verbs.spec import Result

_COLOURS = {
    "ready": "cyan",
    "blocked": "dim",
    "claimed": "yellow",
    "landing": "yellow",
    "review": "magenta",
    "done": "green",
    "landed": "green",
    "unlanded": "red",
    "dead": "red",
    "failed": "red",
}
_BAR_WIDTH = 50
_BAR_PARTS = (
    (SUCCESSES, "█", "green"),
    ((FAILED, UNLANDED), "!", "red"),
    (("review", "claimed", LANDING), "▒", "yellow"),
)


def show(
    ticks: Iterator[Result], warnings: list[str], progress: Callable[[], dict[str, int]] | None
) -> None:
    """Redraw until q is pressed, with a bar for any `progress`. rich obeys NO_COLOR."""
    console = Console()
    if console.is_dumb_terminal:
        _scroll(ticks, warnings)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So the terminal is restored.
    with _single_keys(), Live(console=console, screen=True, auto_refresh=False) as live:
        moment, drawn = None, None
        for status in ticks:
            del warnings[:-1]
            if moment != (moment := (status, int(time.time()), console.size)):
                frame = (list(status.lines()), warnings[:], console.size)
                if drawn != (drawn := frame):
                    bar = [_bar(progress(), console.width)] if progress else []
                    live.update(_page(frame[0], bar, warnings, console.height), refresh=True)
            if _has_quit():
                return


def _scroll(ticks: Iterator[Result], warnings: list[str]) -> None:
    printed = None
    for status in ticks:
        while warnings:
            render.print_warning(warnings.pop(0))
        if printed != (printed := status.data()):
            render.print_lines([*status.lines(), ""])


def _page(lines: list[str], bar: list[Text], warnings: list[str], height: int) -> Group:
    heading, *rest = printable("\n".join(lines)).split("\n")
    foot = [_line(f"postbox: {one_line(warning, 500)}", "yellow") for warning in warnings]
    fits = max(height - len(bar) - len(foot) - 2, 0)
    more = f"{count(len(rest) - fits, 'more line')} in postbox status. " if rest[fits:] else ""
    rows = [*map(_row, rest[:fits]), *[Text()] * (fits - len(rest))]
    return Group(_line(heading, "bold"), *bar, *rows, *foot, _line(f"{more}q quits.", "dim"))


def _bar(progress: dict[str, int], width: int) -> Text:
    """Each part has its own character, so that the bar reads without colour too."""
    total = sum(number for key, number in progress.items() if key not in WITHDRAWN)
    finished = sum(progress[key] for key in SUCCESSES)
    figure = f" {finished} of {total}"
    bar, cells, counted = _line(""), min(width - len(figure), _BAR_WIDTH), 0
    for keys, character, colour in _BAR_PARTS:
        counted += sum(progress[key] for key in keys)
        bar.append(character * (cells * counted // max(total, 1) - len(bar)), colour)
    bar.append("░" * (cells - len(bar)), "dim")
    return bar.append(figure)


def _row(line: str) -> Text:
    text, label = _line(line), line.partition(" ")[0]
    text.stylize("bold red" if label.isupper() else _COLOURS.get(label, ""), 0, len(label))
    return text


def _line(text: str, style: str = "") -> Text:
    return Text(text, style, no_wrap=True, overflow="ellipsis")


@contextmanager
def _single_keys() -> Iterator[None]:
    if not os.isatty(0):
        yield
        return
    saved = termios.tcgetattr(0)
    tty.setcbreak(0, termios.TCSANOW)
    mode = termios.tcgetattr(0)
    # Disable ^Z: suspending would leave the shell on the alternate screen, without a cursor.
    mode[tty.CC][termios.VSUSP] = os.fpathconf(0, "PC_VDISABLE")
    termios.tcsetattr(0, termios.TCSANOW, mode)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSANOW, saved)


def _has_quit() -> bool:
    if not (os.isatty(0) and select.select([sys.stdin], [], [], 0)[0]):
        return False
    keys = os.read(0, 1024)
    return not keys or b"q" in keys.lower()
