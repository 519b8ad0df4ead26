"""The one place that chooses between a third-party package and its stand-in.

Each package is imported when it is first needed. Under `-S` none can be found, so none is tried.
"""

from __future__ import annotations

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any

# watchfiles reports a change one to two steps after it, and wakes once a step while idle.
_STEP_MS, _EAGER_STEP_MS = 10, 3
_RETRY_WATCH_SECONDS = 5.0


class _Ids:
    """Keeps this process's ids in order, with a counter in the twelve bits after the timestamp."""

    def __init__(self) -> None:
        self.last = 0
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        # A lock that another thread held at a fork is never released in the child.
        self.lock = _thread.allocate_lock()
        self.mint: Callable[[], int] | None = None

    def next(self) -> str:
        if self.mint is None:
            self.mint = _choose_mint()
        uuid = self.mint()
        with self.lock:
            # A full counter carries into the time, and a clock that is set back changes nothing.
            self.last = rank = max(uuid >> 80 << 12, self.last + 1)
        head, tail = f"{rank:015x}", f"{uuid:032x}"
        return f"{head[:8]}-{head[8:12]}-7{head[12:]}-{tail[16:20]}-{tail[20:]}"


_ids = _Ids()


def new_id() -> str:
    """A UUIDv7 that sorts after this process's earlier ones, and ends in 62 random bits."""
    return _ids.next()


def _choose_mint() -> Callable[[], int]:
    if not sys.flags.no_site:
        try:
            from ulid import PureRandomPolicy, ULIDGenerator
        except ImportError:
            pass
        else:
            # The default policy counts up, so a parent and its forked child could mint one id.
            generator = ULIDGenerator(policy=PureRandomPolicy())
            return lambda: generator.generate().to_uuid7(compliant=True).int
    from postbox.runtime import stand_ins

    return stand_ins.uuid7


def dump_json(value: object) -> str:
    """One line. Importing json, and `re` with it, would be a fifth of a bundled command's run."""
    if sys.flags.no_site:
        from postbox.runtime import stand_ins

        return stand_ins.dump_json(value)
    import json

    return json.dumps(value, ensure_ascii=False)


def load_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, which reads `line N: cause`."""
    if not sys.flags.no_site:
        try:
            import tomllib
        except ImportError:
            pass
        else:
            try:
                return tomllib.loads(text)
            except tomllib.TOMLDecodeError as error:
                raise ValueError(_with_line_first(str(error), text)) from None
            except (RecursionError, ValueError):
                pass  # Endless nesting or digits: tomllib names no line, and the stand-in does.
    from postbox.runtime import stand_ins

    return stand_ins.load_toml(text)


def _with_line_first(message: str, text: str) -> str:
    cause, _, location = message.rpartition(" (at ")
    if location.startswith("line "):
        line = location.partition(",")[0]
    else:
        line = "line " + str(text.rstrip().count("\n") + 1)
    return f"{line}: {cause[:1].lower()}{cause[1:]}"


def dump_toml(values: dict[str, str | int | bool | list[str]]) -> str:
    """The text of a new, flat TOML file."""
    if not sys.flags.no_site:
        try:
            import tomli_w
        except ImportError:
            pass
        else:
            return tomli_w.dumps(values)
    from postbox.runtime import stand_ins

    return stand_ins.dump_toml(values)


def changes(
    directories: list[str], tick: float, *, eager: bool = False
) -> Generator[None, None, None]:
    """Yield once the watch is up, when a directory may have changed, and every `tick` seconds.

    A yield is a hint to scan. A change made during that scan causes another yield. An `eager` watch
    reacts sooner, and uses more CPU while idle.
    """
    if not sys.flags.no_site:
        try:
            # `watchfiles.watch` cannot say when it is up. This is private: see pyproject.toml.
            from watchfiles._rust_notify import RustNotify
        except ImportError:
            pass
        else:
            step_ms = _EAGER_STEP_MS if eager else _STEP_MS
            while True:
                try:
                    watcher = RustNotify(directories, False, False, 0, False, False)
                    with watcher:
                        yield from _notified(watcher.watch, directories, tick, step_ms)
                except (OSError, RuntimeError, UnicodeError):
                    # A missing directory or an exhausted inotify limit, and both may be temporary.
                    yield from _polled(directories, tick, _RETRY_WATCH_SECONDS)
    yield from _polled(directories, tick, float("inf"))


def _notified(
    wait: Callable[[int, int, int, None], set[tuple[int, str]] | str],
    directories: list[str],
    tick: float,
    step_ms: int,
) -> Generator[None, None, None]:
    """Ends when a directory itself is removed or replaced, since its watch goes with it."""
    # The timeout is noticed up to a step late, and zero would mean never.
    timeout_ms = int(min(max(tick * 1000 - step_ms, 1), 86_400_000))
    watched = {os.path.abspath(directory) for directory in directories}
    while True:
        yield
        events = wait(step_ms, step_ms, timeout_ms, None)
        if events == "signal":
            raise KeyboardInterrupt
        if isinstance(events, set) and any(os.path.abspath(path) in watched for _, path in events):
            return


def _polled(directories: list[str], tick: float, seconds: float) -> Generator[None, None, None]:
    import time

    from postbox.runtime import stand_ins

    end = time.monotonic() + seconds
    for _ in stand_ins.changes(directories, tick):
        if time.monotonic() > end:
            return  # The next watch begins with a yield, so this one is not lost.
        yield
