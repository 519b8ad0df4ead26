"""What an interactive session is doing, since when, and where."""

from __future__ import annotations

from postbox.model.text import one_line, with_tilde

WORKING, DIALOG, IDLE = "working", "dialog", "idle"
_IN_WORDS = {WORKING: "working", DIALOG: "at a dialog", IDLE: "idle"}


class Activity:
    """`state` is `working`, `dialog` or `idle`. `pane` is a tmux pane, and `terminal` a device."""

    __slots__ = ("pane", "since_ms", "state", "terminal")

    def __init__(self, state: str, since_ms: int, pane: str, terminal: str) -> None:
        self.state = state
        self.since_ms = since_ms
        self.pane = pane or None
        self.terminal = terminal or None

    def __repr__(self) -> str:
        return f"<Activity {self.state}>"


def in_words(activity: Activity) -> str:
    return _IN_WORDS[activity.state]


def place_in_words(activity: Activity | None, folder: str | None) -> str:
    """Such as `in ~/api, tmux pane %3`. Within tmux, the terminal's name helps nobody."""
    parts = [f"in {one_line(with_tilde(folder), 300)}"] if folder else []
    if activity and activity.pane:
        parts.append(f"tmux pane {one_line(activity.pane, 20)}")
    elif activity and activity.terminal:
        parts.append(f"terminal {one_line(activity.terminal.removeprefix('/dev/'), 40)}")
    return ", ".join(parts)
