"""The only code that deletes a task, and what lies beside one."""

from __future__ import annotations

from postbox.model.names import ID_LENGTH
from postbox.model.times import DAY
from postbox.store import audit, memory
from postbox.store.layout import (
    ACKED,
    BRIDGE,
    DELIVERED,
    HOPS,
    KEYS,
    MEMORY,
    OPEN,
    PROCESSED,
    READ,
    REFUSED,
    REPEATS,
    STAMPS,
    WOKEN,
    Store,
)
from postbox.store.sites.parcels import RECEIVED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.model.task import Task


def delete(store: Store, task: Task, key_hash: str | None) -> None:
    # The key goes first: one that outlived its task could never be sent under again.
    if key_hash:
        store.disk.unlink(store.path(KEYS, key_hash, task.id))
        _remove_if_empty(store, store.path(KEYS, key_hash))
    store.disk.unlink(task.path)
    for directory in _directories(store, REFUSED, task.id):
        remove(store, directory)
    for directory in _directories(store, MEMORY, memory.thread_key(task)):
        for name in store.disk.names(directory):
            if name.startswith(task.id):
                store.disk.unlink(f"{directory}/{name}")
        _remove_if_empty(store, directory)
    for path in task.attachments:
        remove(store, path.rpartition("/")[0])


def remove(store: Store, path: str) -> None:
    """A file, or a directory of files."""
    try:
        store.disk.require_directory(path)
    except (FileNotFoundError, NotADirectoryError):
        store.disk.unlink(path)
        return
    for name in store.disk.names(path):
        store.disk.unlink(f"{path}/{name}")
    _remove_if_empty(store, path)


def delete_receipts(store: Store, task_ids: set[str]) -> None:
    for room in (PROCESSED, DELIVERED, READ, ACKED, WOKEN):
        for directory in _directories(store, room):
            for name in store.disk.names(directory):
                if name[:ID_LENGTH] in task_ids:
                    store.disk.unlink(f"{directory}/{name}")
            _remove_if_empty(store, directory)


def residue(store: Store, before_ms: int) -> Iterator[str]:
    """Spent hints, full audit logs, and the marks of sessions that are long gone."""
    spent_ms = max(before_ms, store.clock.now_ms() - DAY)
    rooms = {STAMPS: before_ms, REPEATS: spent_ms, HOPS: spent_ms}
    directories = {store.path(room): limit_ms for room, limit_ms in rooms.items()}
    directories.update(dict.fromkeys(_directories(store, OPEN), before_ms))
    directories.update(dict.fromkeys(_directories(store, BRIDGE, RECEIVED), before_ms))
    for directory, limit_ms in directories.items():
        paths = (f"{directory}/{name}" for name in store.disk.names(directory))
        yield from _older(store, paths, limit_ms)
    yield from _older(store, audit.rotated(store), before_ms)


def _older(store: Store, paths: Iterable[str], limit_ms: int) -> Iterator[str]:
    for path in paths:
        try:
            if store.disk.time_of(path) < limit_ms * 1_000_000:
                yield path
        except FileNotFoundError:
            continue


def _directories(store: Store, room: str, only: str = "") -> Iterator[str]:
    """Never a link: deleting through one would leave the mailbox."""
    for name in [only] if only else store.disk.names(store.path(room)):
        try:
            store.disk.require_directory(store.path(room, name))
        except (FileNotFoundError, NotADirectoryError):
            continue
        yield store.path(room, name)


def _remove_if_empty(store: Store, directory: str) -> None:
    try:
        store.disk.remove_directory(directory)
    except OSError:
        pass
