"""Which sessions are open at an address, and when it was last seen."""

from __future__ import annotations

from postbox.model.names import address_key, file_key, from_file_key
from postbox.model.times import HOUR
from postbox.store import clients, processes
from postbox.store.layout import OPEN, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.model.activity import Activity

# A killed session cannot record its end, so unless its process can be looked up, one that is
# silent this long counts as closed.
_PRESUMED_OPEN_MS = 12 * HOUR


class Session:
    """One open session. `folder` distinguishes a worktree from its main checkout.

    `activity` says what an interactive session is doing, and is None for any other.
    """

    __slots__ = ("activity", "address", "folder", "harness", "id", "last_seen_ms", "since_ms")

    def __init__(self, fields: dict[str, str], last_seen_ms: int) -> None:
        self.id = fields["session"]
        self.address = fields.get("address") or None
        self.activity: Activity | None = None
        self.harness = fields.get("harness") or None
        self.folder = fields.get("folder") or None
        since = fields.get("since", "")
        self.since_ms = int(since) if since.isdecimal() and len(since) < 15 else last_seen_ms
        self.last_seen_ms = last_seen_ms

    def __repr__(self) -> str:
        return f"<Session {self.id}>"


def record_seen(store: Store, address: str) -> None:
    store.disk.set_time(store.directory(OPEN, _name(store, address)), _now_ns(store))


def record_open(
    store: Store, address: str, session: str, harness: str | None, folder: str, process: str = ""
) -> None:
    names = (OPEN, _name(store, address), file_key(session))
    if not store.disk.exists(store.path(*names)):
        since = str(store.clock.now_ms())
        fields = {"session": session, "harness": harness, "folder": folder, "since": since}
        store.write_record({**fields, "address": address, "process": process}, *names)
    store.disk.set_time(store.path(*names), _now_ns(store))
    record_seen(store, address)


def record_closed(store: Store, address: str, session: str) -> None:
    store.disk.unlink(store.path(OPEN, _name(store, address), file_key(session)))


def last_seen_ms(store: Store, address: str) -> int | None:
    names, session = [_name(store, address)], address.removeprefix("session:")
    if session != address and (there := address_key_of(store, session)):
        names = [_name(store, there), file_key(session)]
    try:
        return store.disk.time_of(store.path(OPEN, *names)) // 1_000_000
    except FileNotFoundError:
        return None


def open_at(store: Store, address: str) -> list[Session]:
    return _open_in(store, _name(store, address))


def open_anywhere(store: Store) -> list[Session]:
    return [s for name in store.own_names(OPEN) for s in _open_in(store, store.scoped(name))]


def address_key_of(store: Store, session: str) -> str | None:
    """The key of the address at which a session is open, if any."""
    names, wanted = store.own_names(OPEN), file_key(session)
    there = (n for n in names if store.disk.exists(store.path(OPEN, store.scoped(n), wanted)))
    return next(map(from_file_key, there), None)


def _open_in(store: Store, directory: str) -> list[Session]:
    found, oldest_ms = [], store.clock.now_ms() - _PRESUMED_OPEN_MS
    for name in store.disk.names(store.path(OPEN, directory)):
        try:
            seen_ms = store.disk.time_of(store.path(OPEN, directory, name)) // 1_000_000
        except FileNotFoundError:
            continue
        client = clients.read_named(store, name)
        is_open = (client and client.row()) or (
            seen_ms > oldest_ms and not (client and client.has_ended())
        )
        fields = store.read_record(OPEN, directory, name) if is_open else {}
        if file_key(fields.get("session", "")) == name and not processes.has_ended(store, fields):
            key = from_file_key(directory.partition("@")[0]) or ""
            found.append(Session({"address": key, **fields}, seen_ms))
    return sorted(found, key=lambda session: session.since_ms)


def _name(store: Store, address: str) -> str:
    return store.scoped(file_key(address_key(address)))


def _now_ns(store: Store) -> int:
    return store.clock.now_ms() * 1_000_000
