"""Detect, from file times alone, whether anything has changed since a reader last scanned.

This runs before every prompt, so it imports nothing but `os`. `store/stamps.py` is the writers'
half of the protocol, and SPEC.md ("Change stamps") describes both.
"""

from __future__ import annotations

import os

ABSENT, UNSETTLED = -1, -2
# A directory is "sealed" if its mtime ends in these nanoseconds: its last change was stamped.
SEAL = 424_242
# A reader scans at least this often whatever the times say, which bounds any missed change.
MAX_AGE_MS = 600_000


def time_of(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return ABSENT


def is_sealed(time_ns: int) -> bool:
    return time_ns % 1_000_000 == SEAL


def tick_ms(time_ns: int) -> int:
    """How far behind the clock an mtime may be, on the file system that gave this one."""
    return 20 if time_ns % 1_000_000_000 else 2000


def settled(time_ns: int, now_ms: int) -> int:
    """Returns UNSETTLED, which matches no mtime, if a second change could still get this mtime."""
    return UNSETTLED if abs(now_ms - time_ns // 1_000_000) < tick_ms(time_ns) else time_ns


class Pulse:
    """The mtimes that a reader saw before it scanned, and when it must scan again anyway."""

    __slots__ = ("taken_ms", "times", "wake_ms")

    def __init__(self, taken_ms: int) -> None:
        self.taken_ms = taken_ms
        self.wake_ms = taken_ms + MAX_AGE_MS
        self.times: dict[str, int] = {}

    def watch(self, path: str) -> None:
        """Record a path's mtime. A path that ends in `/` counts as unchanged while it is sealed."""
        if path not in self.times:
            self.times[path] = settled(time_of(path), self.taken_ms)

    def wake_at(self, moment_ms: int) -> None:
        self.wake_ms = min(self.wake_ms, moment_ms)

    def is_quiet(self, now_ms: int) -> bool:
        if not self.taken_ms <= now_ms < self.wake_ms:
            return False
        for path, seen in self.times.items():
            time_ns = time_of(path)
            if time_ns != seen and not (path[-1] == "/" and is_sealed(time_ns)):
                return False
        return True

    def to_bytes(self) -> bytes:
        pairs = [f"{seen}\0{path}" for path, seen in self.times.items()]
        return os.fsencode("\0".join([str(self.taken_ms), str(self.wake_ms), *pairs]))

    @classmethod
    def from_bytes(cls, data: bytes) -> Pulse:
        taken, wake, *words = os.fsdecode(data).split("\0")
        pulse = cls(int(taken))
        pulse.wake_ms = int(wake)
        pulse.times = dict(zip(words[1::2], map(int, words[::2])))
        return pulse
