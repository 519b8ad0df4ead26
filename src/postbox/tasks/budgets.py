"""A limit on what runs may cost. The workers of the same addresses share one, across restarts."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from postbox.context.context import Context
from postbox.model.names import address_key
from postbox.model.run import Run, as_usd
from postbox.store import runs

# The smallest amount that is worth a run. It also absorbs the rounding of sums.
_SMALLEST_USD = 1e-6


class Budget:
    """With `window_ms`, only the runs that ended that recently count."""

    def __init__(
        self, context: Context, addresses: list[str], usd: float, window_ms: int | None
    ) -> None:
        self._ledger: tuple[object, dict[str, Run]] = None, {}
        self._store, self.usd, self.window_ms = context.store, usd, window_ms
        self._name = f"{','.join(sorted(map(address_key, addresses)))}/{context.store.tenant}"

    def use(self) -> tuple[float, float]:
        """What closed runs have spent, and what is left once open runs have spent their caps."""
        since_ms = self._store.clock.now_ms() - self.window_ms if self.window_ms else 0
        # Open runs are read first, so that one which is closed meanwhile is still counted.
        still_open, closed = self._open_runs(), self._closed_runs()
        spent = sum(r.cost_usd or 0 for r in closed.values() if r.count("ended_ms") >= since_ms)
        reserved = sum(
            max(as_usd(run.fields.get("cap_usd")) or 0, run.cost_usd or 0)
            for run in still_open
            if run.token not in closed
        )
        left = self.usd - spent - reserved
        return spent, left if left >= _SMALLEST_USD else 0

    def is_spent(self, spent: float) -> bool:
        return self.usd - spent < _SMALLEST_USD

    @contextmanager
    def reserving(self, worker: str, slots: int) -> Iterator[dict[str, Any]]:
        """Give the fields for a new run's record, which must be begun within the block.

        What is left is shared evenly between the worker's idle slots, and this run's share is its
        cap. With nothing left, there are no fields.
        """
        descriptor = self._store.disk.open_lock(runs.budget_path(self._store, self._name))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            left = self.use()[1]
            busy = sum(run.text("process") == worker for run in self._open_runs())
            cap_usd = max(round(left / max(1, slots - busy), 6), _SMALLEST_USD)
            yield {"budget": self._name, "cap_usd": cap_usd} if left else {}
        finally:
            os.close(descriptor)

    def _open_runs(self) -> list[Run]:
        return [run for run in runs.open_runs(self._store) if run.text("budget") == self._name]

    def _closed_runs(self) -> dict[str, Run]:
        """An idle worker asks several times a second, so the ledger is read only if it grew."""
        try:
            version = self._store.disk.extent_of(runs.budget_path(self._store, self._name))
        except FileNotFoundError:
            return {}
        if (ledger := self._ledger)[0] != version:
            ledger = self._ledger = version, runs.paid_from(self._store, self._name)
        return ledger[1]
