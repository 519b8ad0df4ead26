"""Store each envelope from another site exactly once, even if a sync is killed.

An envelope is staged, then entered in the ledger, which is the commit, and then renamed into
place. Recovery publishes the staged envelopes that are in the ledger, and deletes the others.
"""

from __future__ import annotations

from postbox.model.envelope import serialize_envelope
from postbox.model.location import MESSAGES, READY, Location
from postbox.model.names import is_id
from postbox.store import audit, commit, stamps
from postbox.store.layout import BRIDGE, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.model.task import Task
    from postbox.store.sites.ledger import SiteLedger

ARRIVING = "arriving"


class Arrivals:
    """Only for the holder of the bridge's lock."""

    def __init__(self, store: Store, ledger: SiteLedger) -> None:
        self._store, self._ledger = store, ledger
        self.staged: dict[str, tuple[str, Task]] = {}

    def stage(self, task: Task, entry: dict[str, Any]) -> None:
        """`entry` is its line in the ledger."""
        store, round_ = self._store, entry["round"]
        path = f"{store.directory(BRIDGE, ARRIVING)}/{task.id}.{round_}.{task.state}"
        store.disk.create(path, serialize_envelope(task.envelope).encode(), sync=store.durable)
        self._ledger.put(task.id, entry)
        self.staged[task.id] = path, task

    def publish(self) -> None:
        store, staged = self._store, list(self.staged.values())
        self.staged = {}
        if staged:
            store.sync(store.path(BRIDGE, ARRIVING))
        self._ledger.write(sync=True)
        for path, task in staged:
            change = stamps.Change(store, task.state)
            commit.rename(store, path, task.path)
            change.announce(stamps.concerned(task))
            audit.record_sent(store, commit.sending_event(task), task)
        for state in {task.state for _, task in staged}:
            store.sync(store.path(state))

    def recover(self) -> None:
        store, self.staged = self._store, {}
        self._ledger.discard_unwritten()
        # This loop deletes unknown files, so it uses `directory`, which refuses to follow a link.
        for name in store.disk.names(store.directory(BRIDGE, ARRIVING)):
            item_id, _, rest = name.partition(".")
            round_, _, state = rest.partition(".")
            path = store.path(BRIDGE, ARRIVING, name)
            entry = self._ledger.get(item_id) if is_id(item_id) else {}
            if state in (READY, MESSAGES) and entry and str(entry.get("round")) == round_:
                commit.rename(store, path, store.path_of(Location(state, item_id)))
                store.sync(store.path(state))
            else:
                store.disk.unlink(path)
