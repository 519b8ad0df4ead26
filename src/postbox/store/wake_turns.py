"""When several idle sessions could be woken for one item, they take turns, one at a time."""

from __future__ import annotations

from postbox.model.times import MINUTE
from postbox.pulse import Pulse
from postbox.store.layout import WOKEN, Store
from postbox.store.receipts import Receipts

# A session that was killed, or that waits at a permission dialog, never gives its turn up.
TURN_MS = MINUTE
# No file key has a dot, so no session's directory has this name.
_TURNS = "all.turns"


class WakeTurns:
    """Turn n is the file `<marker>.t<n>`. It starts at that file's mtime, and is never reused."""

    def __init__(self, store: Store, pulse: Pulse) -> None:
        self._store, self._pulse = store, pulse
        self._files = Receipts(store, WOKEN, _TURNS)

    def is_free(self, marker: str) -> bool:
        """Whether a turn can be taken now. If not, the pulse is set to wake when one can."""
        return bool(self._next(marker))

    def take(self, marker: str) -> str:
        """Returns the turn's name, or "" if another session has the turn."""
        turn = self._next(marker)
        return turn if turn and self._files.write(turn) else ""

    def give_up(self, turn: str) -> None:
        if turn in self._files:
            self._store.disk.set_time(self._store.path(WOKEN, _TURNS, turn), 0)

    def _next(self, marker: str) -> str:
        number = 0
        while f"{marker}.t{number}" in self._files:
            number += 1
        if number:
            last = self._store.path(WOKEN, _TURNS, f"{marker}.t{number - 1}")
            self._pulse.watch(last)
            began_ms = self._store.disk.time_of(last) // 1_000_000
            if abs(self._store.clock.now_ms() - began_ms) < TURN_MS:
                self._pulse.wake_at(began_ms + TURN_MS)
                return ""
        return f"{marker}.t{number}"
