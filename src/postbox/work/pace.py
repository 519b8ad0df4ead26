"""Decide when a worker may take its next task. Callers pass in the time, in milliseconds."""

from __future__ import annotations

from collections import Counter, deque

from postbox.model.times import HOUR, MINUTE, backoff_ms

MAX_BACKOFF_MS = 30 * MINUTE
# A task that has paused the worker this often may itself be the cause.
_PAUSES_UNTIL_SUSPECT = 3


class Pace:
    """After a pause, the worker runs one task at a time until one succeeds."""

    def __init__(self, per_hour: int | None, breaker: int, first_pause_ms: int) -> None:
        self._per_hour = per_hour
        self._breaker = breaker
        self._first_pause_ms = first_pause_ms
        self._starts: deque[int] = deque(maxlen=per_hour or 0)
        self._failures = self._pauses = self._paused_until_ms = 0
        self._pauses_by_task: Counter[str] = Counter()
        self.suspects: list[str] = []
        """The tasks to try only after all others, so that one task cannot block the queue."""
        self.trouble = ""
        """The reason for the last pause. It is cleared when a task succeeds."""

    def next_start(self, now_ms: int) -> tuple[int, str]:
        """Return the earliest time for the next task, and the reason if that is after now."""
        if self._paused_until_ms > now_ms:
            return self._paused_until_ms, self.trouble
        if len(self._starts) == self._per_hour and self._starts[0] + HOUR > now_ms:
            return self._starts[0] + HOUR, f"it has reached its cap of {self._per_hour} an hour"
        return now_ms, ""

    def started(self, now_ms: int) -> None:
        self._starts.append(now_ms)

    def succeeded(self) -> None:
        self._failures = self._pauses = 0
        self.suspects = []
        self.trouble = ""

    def resume(self) -> None:
        """End the pause early, because its cause may be gone. One task is still tried first."""
        self._paused_until_ms = 0

    def failed(self, now_ms: int) -> None:
        self._failures += 1
        if self._failures >= self._breaker:
            self.pause(now_ms, f"{self._failures} runs in a row have failed")

    def could_not_run(self, now_ms: int, task_id: str, why: str) -> None:
        self.pause(now_ms, why)
        self._pauses_by_task[task_id] += 1
        if self._pauses_by_task[task_id] >= _PAUSES_UNTIL_SUSPECT:
            self.suspects = [*(other for other in self.suspects if other != task_id), task_id]

    def pause(self, now_ms: int, why: str) -> None:
        self.trouble = why
        if self._paused_until_ms <= now_ms:  # Concurrent failures count as one pause.
            pause_ms = backoff_ms(self._first_pause_ms, self._pauses, MAX_BACKOFF_MS)
            self._paused_until_ms = now_ms + pause_ms
            self._pauses += 1
