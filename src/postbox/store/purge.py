"""The only code that deletes a task, and the files that belong to it."""

from __future__ import annotations

from postbox.model.names import ID_LENGTH
from postbox.model.times import DAY
from postbox.store import audit, clients, memory
from postbox.store.layout import (
    ACKED,
    ASKED,
    BRIDGE,
    DAILY_RUNS,
    DELIVERED,
    HOPS,
    KEYS,
    MEMORY,
    OPEN,
    PROCESSED,
    READ,
    REFUSED,
    REPEATS,
    RUNS,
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
    # Delete the key first: a key that outlived its task would block every later send with it.
    if key_hash:
        store.disk.unlink(store.path(KEYS, key_hash, task.id))
        _remove_if_empty(store, store.path(KEYS, key_hash))
    store.disk.unlink(task.path)
    for top in (REFUSED, RUNS):
        for directory in _directories(store, top, task.id):
            remove(store, directory)
    for directory in _directories(store, MEMORY, memory.thread_key(task)):
        for name in store.disk.names(directory):
            if name.startswith(task.id):
                store.disk.unlink(f"{directory}/{name}")
        _remove_if_empty(store, directory)
    for path in task.attachments:
        remove(store, path.rpartition("/")[0])


def remove(store: Store, path: str) -> None:
    """Remove a file, or a directory of files."""
    try:
        store.disk.require_directory(path)
    except (FileNotFoundError, NotADirectoryError):
        store.disk.unlink(path)
        return
    for name in store.disk.names(path):
        store.disk.unlink(f"{path}/{name}")
    _remove_if_empty(store, path)


def delete_receipts(store: Store, task_ids: set[str]) -> None:
    for top in (PROCESSED, DELIVERED, READ, ACKED, ASKED, WOKEN):
        for directory in _directories(store, top):
            for name in store.disk.names(directory):
                if name[:ID_LENGTH] in task_ids:
                    store.disk.unlink(f"{directory}/{name}")
            _remove_if_empty(store, directory)


def residue(store: Store, before_ms: int, dedupe_window_ms: int) -> Iterator[str]:
    """The paths of expired hints, old audit logs and parcels, and long-gone sessions' records."""
    limits = {STAMPS: before_ms, DAILY_RUNS: before_ms}
    for top, lifetime_ms in ((REPEATS, dedupe_window_ms), (HOPS, DAY)):
        limits[top] = max(before_ms, store.clock.now_ms() - lifetime_ms)
    directories = {store.path(top): limit_ms for top, limit_ms in limits.items()}
    directories.update(dict.fromkeys(_directories(store, OPEN), before_ms))
    directories.update(dict.fromkeys(_directories(store, BRIDGE, RECEIVED), before_ms))
    for directory, limit_ms in directories.items():
        paths = (f"{directory}/{name}" for name in store.disk.names(directory))
        yield from _older(store, paths, limit_ms)
    yield from _older(store, audit.rotated(store), before_ms)
    yield from _older(store, clients.unused_paths(store), before_ms)


def _older(store: Store, paths: Iterable[str], limit_ms: int) -> Iterator[str]:
    for path in paths:
        try:
            if store.disk.time_of(path) < limit_ms * 1_000_000:
                yield path
        except FileNotFoundError:
            continue


def _directories(store: Store, top: str, only: str = "") -> Iterator[str]:
    """Subdirectories, skipping links: deleting through a link would reach outside the mailbox."""
    for name in [only] if only else store.disk.names(store.path(top)):
        try:
            store.disk.require_directory(store.path(top, name))
        except (FileNotFoundError, NotADirectoryError):
            continue
        yield store.path(top, name)


def _remove_if_empty(store: Store, directory: str) -> None:
    try:
        store.disk.remove_directory(directory)
    except OSError:
        pass
