"""The records of known addresses, in `.agents/`."""

from __future__ import annotations

from postbox.model.names import address_key, file_key, from_file_key
from postbox.pulse import UNSETTLED, settled, time_of
from postbox.store.layout import AGENTS, Store

_GLOB_READER = "by.glob"


class AddressRecord:
    """`folder` is empty for a registered name that belongs to no wired folder."""

    __slots__ = ("address", "description", "folder", "harness")

    def __init__(self, address: str, folder: str, harness: str = "", description: str = "") -> None:
        self.address = address
        self.folder = folder
        self.harness = harness
        self.description = description


def register(store: Store, record: AddressRecord) -> None:
    fields = {name: getattr(record, name) for name in AddressRecord.__slots__}
    store.write_record(fields, AGENTS, _file(store, record.address))


def forget(store: Store, address: str) -> None:
    store.disk.unlink(path_of(store, address))


def look_up(store: Store, address: str) -> AddressRecord | None:
    return _read(store, _file(store, address))


def path_of(store: Store, address: str) -> str:
    return store.path(AGENTS, _file(store, address))


def known(store: Store) -> list[AddressRecord]:
    names = sorted(store.own_names(AGENTS))
    return [agent for name in names if (agent := _read(store, store.scoped(name)))]


def folders(store: Store) -> list[str]:
    """The wired folders of every tenant."""
    return sorted({fields.get("folder", "") for fields in _of_every_tenant(store).values()} - {""})


def move_folders(store: Store, moved: dict[str, str]) -> None:
    """Give the records of every tenant their folders' new paths."""
    for name, fields in _of_every_tenant(store).items():
        if folder := moved.get(fields.get("folder", "")):
            store.write_record({**fields, "folder": folder}, AGENTS, name)


def _of_every_tenant(store: Store) -> dict[str, dict[str, str]]:
    names = [name for name in store.disk.names(store.path(AGENTS)) if "." not in name]
    return {name: store.read_record(AGENTS, name) for name in names}


def keys(store: Store) -> list[str]:
    """Every address key, read from file names alone so that a large broadcast stays fast."""
    changed_ns = settled(time_of(store.path(AGENTS)), store.clock.now_ms())
    if changed_ns == UNSETTLED or store.key_cache[0] != changed_ns:
        found = (from_file_key(name) or _long_key(store, name) for name in store.own_names(AGENTS))
        addresses = sorted(key for key in found if key and not key.startswith("session:"))
        store.key_cache = changed_ns, addresses
    return store.key_cache[1]


def register_glob_reader(store: Store) -> None:
    store.write_small_file("", AGENTS, _GLOB_READER)


def any_reads_globs(store: Store) -> bool:
    return store.disk.exists(store.path(AGENTS, _GLOB_READER))


def _file(store: Store, address: str) -> str:
    return store.scoped(file_key(address_key(address)))


def _long_key(store: Store, name: str) -> str:
    agent = _read(store, store.scoped(name))
    return address_key(agent.address) if agent else ""


def _read(store: Store, name: str) -> AddressRecord | None:
    fields = store.read_record(AGENTS, name)
    # A record counts only for the address in its file's name, so it cannot redirect messages.
    if not fields or _file(store, fields.get("address", "")) != name:
        return None
    return AddressRecord(**{key: fields.get(key, "") for key in AddressRecord.__slots__})
