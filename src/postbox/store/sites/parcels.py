"""Signed parcels on disk: awaiting a receipt, held until trusted, or kept for `link verify`."""

from __future__ import annotations

from postbox.model.names import file_key
from postbox.store import quarantine
from postbox.store.layout import BRIDGE, QUARANTINE, Store

OUTBOX, HELD, RECEIVED, LINKS, SENT = "outbox", "held", "received", "links", "sent"
PACKED = "packed"
MAX_PARCEL_BYTES = 96 << 20
SUFFIX = ".parcel"


def pool_key(name: str) -> str:
    """Encode an address or a tenant for use in the name of a pool parcel."""
    return file_key(name, 64)


def count_in(file: str) -> int:
    """The number of items in an outbox parcel, read from its file name."""
    count = [*file.split("+"), "", ""][2]
    return int(count) if count.isascii() and count.isdigit() else 0


class ParcelDir:
    """A directory of parcels."""

    def __init__(self, store: Store, *names: str) -> None:
        self._store, self._names = store, names

    def path(self, name: str) -> str:
        return self._store.path(*self._names, name + SUFFIX)

    def names(self) -> set[str]:
        found = self._store.disk.names(self._store.path(*self._names))
        return {name.removesuffix(SUFFIX) for name in found if name.endswith(SUFFIX)}

    def __contains__(self, name: str) -> bool:
        return self._store.disk.exists(self.path(name))

    def read(self, name: str) -> bytes:
        """Empty if it is gone."""
        try:
            return self._store.disk.read(self.path(name), MAX_PARCEL_BYTES)
        except FileNotFoundError:
            return b""

    def time_ms(self, name: str) -> int | None:
        try:
            return self._store.disk.time_of(self.path(name)) // 1_000_000
        except FileNotFoundError:
            return None

    def put(self, parcels: dict[str, bytes], *, sync: bool = True) -> None:
        if not parcels:
            return
        store, directory = self._store, self._store.directory(*self._names)
        for name, data in parcels.items():
            store.place_file(self.path(name), data, sync=sync and store.durable)
        if sync:
            store.sync(directory)

    def stamp(self, name: str) -> None:
        """Record the current time, by this site's clock, as the mtime of an empty file."""
        self._store.directory(*self._names)
        self._store.disk.append(self.path(name), b"")
        self._store.disk.set_time(self.path(name), self._store.clock.now_ms() * 1_000_000)

    def remove(self, name: str) -> None:
        self._store.disk.unlink(self.path(name))

    def clear(self) -> None:
        for name in self.names():
            self.remove(name)


class ParcelDirs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.own = ParcelDir(store, BRIDGE)
        self.outbox = ParcelDir(store, BRIDGE, OUTBOX)
        self.packed = ParcelDir(store, BRIDGE, PACKED)
        self.held = ParcelDir(store, BRIDGE, HELD)
        self.received = ParcelDir(store, BRIDGE, RECEIVED)
        self.aside = ParcelDir(store, QUARANTINE)

    def sent(self, link: str) -> ParcelDir:
        """When each parcel in the outbox was last handed to that link."""
        return ParcelDir(self._store, BRIDGE, LINKS, link, SENT)

    def times(self, link: str) -> ParcelDir:
        """That link's site roster, and the times of its latest events."""
        return ParcelDir(self._store, BRIDGE, LINKS, link)

    def set_aside(self, name: str, data: bytes, problem: str) -> None:
        """Quarantine a parcel by way of `held`, so that moving it back there retries it."""
        self.held.put({name: data})
        quarantine.move_aside(self._store, f"{BRIDGE}/{HELD}", name + SUFFIX, problem)

    def take_back(self, name: str) -> None:
        self.held.put({name: self.aside.read(name)})
        self.aside.remove(name)
        self._store.disk.unlink(self._store.path(QUARANTINE, f".{name}{SUFFIX}.why"))
