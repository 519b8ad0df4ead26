"""The commit protocol written out again, with one shortcut taken. The checker must catch each."""

from __future__ import annotations

from postbox import Task, parse_envelope, serialize_envelope
from postbox.model.envelope import MAX_FILE_BYTES
from postbox.model.lifecycle import Move
from postbox.model.location import PendingMove
from postbox.model.task import location_of
from postbox.store import commit
from postbox.store.layout import STAGING, Store


class Protocol:
    def __init__(self, shortcut: str | None) -> None:
        self._shortcut = shortcut

    def send(self, store: Store, task: Task, data: bytes) -> None:
        if self._shortcut == "write in place":
            store.disk.create(task.path, data)
        else:
            store.disk.create(staged := store.path(STAGING, store.disk.new_token()), data)
            store.disk.rename(staged, task.path)

    def move(self, store: Store, task: Task, as_read: bytes, planned: Move) -> Task:
        disk, token, location = store.disk, store.disk.new_token(), planned.destination
        moved = Task(planned.envelope.updated({"rev": token}), location, store.path_of(location))
        data = serialize_envelope(moved.envelope).encode()
        entry = PendingMove(
            location_of(task), location, store.clock.now_ms() + commit.MAX_MOVE_MS, token
        )
        staged, taken = store.path(STAGING, token), store.path_of_pending(entry)
        try:
            if self._shortcut == "move, then rewrite":
                disk.rename(task.path, moved.path)
                disk.create(staged, data)
                disk.rename(staged, moved.path)
                return moved
            if self._shortcut != "stage after taking":
                disk.create(staged, data)
            if self._shortcut == "check, then replace":
                disk.read(task.path, MAX_FILE_BYTES)
                disk.rename(staged, task.path)
                disk.rename(task.path, moved.path)
                return moved
            disk.rename(task.path, taken)
            changed = disk.read(taken, MAX_FILE_BYTES) != as_read
            if changed and self._shortcut != "skip the comparison":
                raise FileNotFoundError
            if self._shortcut == "stage after taking":
                disk.create(staged, data)
            disk.rename(staged, taken)
        except FileNotFoundError:
            self.recover(store, entry)
            raise commit.Moved from None
        try:
            disk.rename(taken, moved.path)
        except FileNotFoundError:
            if self._shortcut == "refuse when published by another":
                raise commit.Moved from None
        return moved

    def recover(self, store: Store, entry: PendingMove) -> None:
        disk, staged = store.disk, store.path(STAGING, entry.token)
        taken = store.path_of_pending(entry)
        try:
            if self._shortcut == "read before the fence":
                committed = _is_committed(entry, disk.read(taken, MAX_FILE_BYTES))
                disk.unlink(staged)
            elif self._shortcut == "trust a missing staged file":
                committed = not disk.exists(staged)
                disk.unlink(staged)
            else:
                if self._shortcut != "no fence":
                    disk.unlink(staged)
                committed = _is_committed(entry, disk.read(taken, MAX_FILE_BYTES))
            disk.rename(taken, store.path_of(entry.destination if committed else entry.source))
        except FileNotFoundError:
            pass

    def discard_directory(self, store: Store, path: str) -> None:
        disk = store.disk
        try:
            if self._shortcut != "empty a directory where it lies":
                disk.rename(path, path := store.path(STAGING, disk.new_token()))
            for name in disk.names(path):
                disk.unlink(f"{path}/{name}")
            disk.remove_directory(path)
        except OSError:
            pass


def _is_committed(entry: PendingMove, data: bytes) -> bool:
    return parse_envelope(data).fields.get("rev") == entry.token
