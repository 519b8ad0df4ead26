"""An agent's conversation with its model, in `memory/<thread>/<task>.<round>.<agent>.json`."""

from __future__ import annotations

from postbox.model.envelope import MAX_FILE_BYTES
from postbox.model.history import records
from postbox.model.location import DEAD, REPORTED
from postbox.model.names import address_key, file_key
from postbox.model.task import Task, field_text
from postbox.store.layout import MEMORY, Store


def thread_key(task: Task) -> str:
    return file_key(field_text(task, "conversation") or task.id)


class Memory:
    """A file per task, so that two tasks of one thread never write the same one."""

    def __init__(self, store: Store, task: Task, agent: str) -> None:
        self._store, self._thread = store, thread_key(task)
        self._ending = f".{store.scoped(file_key(address_key(agent), 100))}.json"
        ends = (DEAD, *REPORTED)
        self.round = sum(
            r.rewords or (r.text("from") in ends and r.text("to") not in ends)
            for r in records(task)
        )
        """How often it was rejected, retried, reopened or reworded. Each time work begins anew."""
        self.own = f"{task.id}.{self.round:04}{self._ending}"

    def earlier(self) -> list[str]:
        """The thread's files from before this one, the latest first."""
        path = self._store.path(MEMORY, self._thread)
        if self._store.disk.exists(path):
            self._store.disk.require_directory(path)
        names = self._store.disk.names(path)
        return sorted((n for n in names if n.endswith(self._ending) and n < self.own), reverse=True)

    def read(self, name: str) -> bytes | None:
        path = self._store.path(MEMORY, self._thread, name)
        try:
            return self._store.disk.read(path, MAX_FILE_BYTES)
        except FileNotFoundError:
            return None

    def write(self, text: str) -> None:
        self._store.write_small_file(text, MEMORY, self._thread, self.own, sync=True)
