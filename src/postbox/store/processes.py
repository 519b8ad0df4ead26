"""Detect which workers are still running, since one that is killed cannot record its exit.

Each process keeps a file locked, and the system frees the lock when it dies. The session and
service records of that process name the file.
"""

from __future__ import annotations

import os

from postbox.model.names import file_key
from postbox.store.layout import SERVICES, STAGING, Store

_SUFFIX = ".alive"


def begin(store: Store, process: str) -> None:
    """Lock this process's file until it exits, and remove the files of processes that ended."""
    import fcntl

    directory = store.directory(SERVICES)
    for name in store.disk.names(directory):
        if name.endswith(_SUFFIX) and not store.disk.is_locked(f"{directory}/{name}"):
            store.disk.unlink(f"{directory}/{name}")
    if not store.disk.exists(_path(store, process)):
        descriptor = store.disk.open_lock(staged := store.path(STAGING, store.disk.new_token()))
        try:
            os.fchmod(descriptor, 0o644)  # Other users of the mailbox must be able to test it.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            store.disk.rename(staged, _path(store, process))
        except OSError:
            os.close(descriptor)
            raise


def has_ended(store: Store, record: dict[str, str]) -> bool:
    """False for a record that names no process."""
    return "process" in record and not store.disk.is_locked(_path(store, record["process"]))


def held_locks(store: Store) -> list[str]:
    """The paths that running workers hold, in any tenant. A death frees one and changes no file."""
    names = (name for name in store.disk.names(store.path(SERVICES)) if name.endswith(_SUFFIX))
    return list(filter(store.disk.is_locked, (store.path(SERVICES, name) for name in names)))


def _path(store: Store, process: str) -> str:
    return store.path(SERVICES, file_key(process) + _SUFFIX)
