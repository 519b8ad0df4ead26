"""Which workers and rosters still run, since one that is killed cannot say that it has gone.

Each keeps a file locked, which the system frees when it dies. Its records name that file.
"""

from __future__ import annotations

import os

from postbox.model.names import file_key
from postbox.store.layout import SERVICES, STAGING, Store

_SUFFIX = ".alive"


def begin(store: Store, process: str) -> None:
    """For as long as this process lives. The files of those that have ended are removed."""
    import fcntl

    directory = store.directory(SERVICES)
    for name in store.disk.names(directory):
        if name.endswith(_SUFFIX) and not store.disk.is_locked(f"{directory}/{name}"):
            store.disk.unlink(f"{directory}/{name}")
    if not store.disk.exists(_path(store, process)):
        descriptor = store.disk.open_lock(staged := store.path(STAGING, store.disk.new_token()))
        try:
            os.fchmod(descriptor, 0o644)  # Whoever shares the mailbox may ask.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            store.disk.rename(staged, _path(store, process))
        except OSError:
            os.close(descriptor)
            raise


def has_ended(store: Store, record: dict[str, str]) -> bool:
    """False for a record that names no process."""
    return "process" in record and not store.disk.is_locked(_path(store, record["process"]))


def _path(store: Store, process: str) -> str:
    return store.path(SERVICES, file_key(process) + _SUFFIX)
