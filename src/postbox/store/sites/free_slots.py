"""Record who is waiting to claim, so that a bridge takes only pool tasks that can start at once.

Each waiting reader keeps a file locked, so its offer ends when its process does. The directory
exists only in a mailbox whose link has a pool. In other mailboxes, readers write nothing.
"""

from __future__ import annotations

import os

from postbox.store.layout import BRIDGE, STAGING, VACANCIES, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from postbox.pulse import Pulse

_MAX_FILE_BYTES = 1 << 20


class FreeSlots:
    """The file holds the number of free slots, the tenant and each address, one to a line."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._posted: tuple[str, int] | None = None

    def post(self, slots: int, addresses: Iterable[str], pulse: Pulse) -> None:
        store, directory = self._store, self._store.path(BRIDGE, VACANCIES)
        if not store.disk.exists(directory):
            pulse.watch(directory)
            return
        import fcntl

        token, lines = store.disk.new_token(), [str(slots), store.tenant, *addresses]
        staged = store.path(STAGING, token)
        store.disk.create(staged, "\n".join(lines).encode(errors="replace"))
        self._posted = path, descriptor = f"{directory}/{token}", store.disk.open_lock(staged)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        try:
            store.disk.rename(staged, path)
        except FileNotFoundError:  # The link has just been removed.
            store.disk.unlink(staged)

    def withdraw(self) -> None:
        if posted := self._posted:
            self._posted = None
            os.close(posted[1])
            self._store.disk.unlink(posted[0])


def close(store: Store) -> None:
    directory = store.directory(BRIDGE, VACANCIES)
    for name in store.disk.names(directory):
        store.disk.unlink(f"{directory}/{name}")
    try:
        store.disk.remove_directory(directory)
    except OSError:  # A reader posted a file meanwhile, which does no harm.
        pass


def posted(store: Store) -> list[tuple[int, str, list[str]]]:
    """Each waiting reader's slots, tenant and addresses. Removes the files of killed readers."""
    import fcntl

    found = []
    for name in store.disk.names(store.path(BRIDGE, VACANCIES)):
        descriptor = store.disk.open_lock(path := store.path(BRIDGE, VACANCIES, name))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            store.disk.unlink(path)
        except BlockingIOError:
            slots, tenant, *addresses = os.read(descriptor, _MAX_FILE_BYTES).decode().split("\n")
            found.append((int(slots), tenant, addresses))
        finally:
            os.close(descriptor)
    return found
