"""The clock, which is passed as an argument so that tests can replace it."""

from __future__ import annotations

import time


class Clock:
    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def elapsed(self) -> float:
        """Monotonic seconds, for time-outs."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
