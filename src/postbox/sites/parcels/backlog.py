"""Tracks the parcels that a link has not sent, so that a pass need not list the whole outbox."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from postbox.runtime.packages import new_id
from postbox.sites.parcels.carrier import POOL
from postbox.store.sites.parcels import ParcelDir, ParcelDirs


class UnsentParcels:
    """Every writer to the outbox first replaces the token in `packed`, so others know to relist."""

    def __init__(self, dirs: ParcelDirs, sent: ParcelDir) -> None:
        self._outbox, self._packed, self._sent = dirs.outbox, dirs.packed, sent
        self._tokens: set[str] | None = None
        self._unsent: set[str] = set()
        self._offers: dict[str, str] = {}
        self.listed = 0

    def put(self, parcels: dict[str, bytes]) -> None:
        if not parcels:
            return
        self._catch_up()
        self._packed.stamp(token := new_id())
        for earlier in self._tokens or ():
            self._packed.remove(earlier)
        self._tokens = {token}
        self._unsent |= parcels.keys()
        self._offers |= _offers(parcels)
        self._outbox.put(parcels)

    def end_offers(self, names: list[str]) -> None:
        if names:
            self._catch_up()
        for name in self._offers.keys() & names:
            self._outbox.remove(self._offers[name])
            del self._offers[name]

    def unsent(self, is_ours: Callable[[str], bool]) -> set[str]:
        """Returns the unsent files that `is_ours` accepts. Forgets the rest until a relisting."""
        self._catch_up()
        ours = filter(is_ours, self._unsent)
        self._unsent = {file for file in ours if file not in self._sent and file in self._outbox}
        return self._unsent

    def list_anew(self) -> set[str]:
        """Lists the outbox again, and returns the files that the link has already sent."""
        tokens, files, sent = self._packed.names(), self._outbox.names(), self._sent.names()
        self._tokens, self._unsent, self._offers = tokens, files - sent, _offers(files)
        self.listed = len(files)
        return files & sent

    def _catch_up(self) -> None:
        if self._packed.names() != self._tokens:
            self.list_anew()


def _offers(files: Iterable[str]) -> dict[str, str]:
    """The files for the pool, by their parcels' names."""
    return {file.split("+")[1]: file for file in files if file.startswith(f"{POOL}+")}
