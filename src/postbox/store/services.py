"""The health of services, such as links and workers. Each records a line that `status` shows.

A worker removes its line when it stops. So a line whose process has ended is of one that died.
"""

from __future__ import annotations

from postbox.model.names import address_key, file_key
from postbox.model.text import one_line
from postbox.model.times import DAY
from postbox.store import processes
from postbox.store.layout import SERVICES, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

# How long a dead worker is shown, from the time at which it last recorded its line.
DEATH_SHOWN_MS = DAY
_MAX_TEXT_LENGTH = 400


class Service:
    """`kind` is the type, such as webhook, and `name` the instance. `text` is for display.

    `addresses` are the keys of those that a worker serves. If it `has_died`, `at_ms` is when it
    was last known to run: nothing records the time of its death.
    """

    __slots__ = ("addresses", "at_ms", "fix", "has_died", "kind", "name", "ok", "process", "text")

    def __init__(self, kind: str, name: str, ok: bool, text: str, at_ms: int) -> None:
        self.kind = kind
        self.name = name
        self.ok = ok
        self.text = text
        self.at_ms = at_ms
        self.addresses: list[str] = []
        self.process = ""
        """A worker's name, with which the names of its sessions begin."""
        self.has_died = False
        self.fix = ""

    def advise(self, command: str) -> None:
        """End the text with the command that mends the trouble."""
        self.text, self.fix = f"{self.text}: {command}", command


def record(
    store: Store,
    kind: str,
    name: str,
    ok: bool,
    text: str,
    process: str = "",
    addresses: Iterable[str] = (),
) -> None:
    """With `process`, the line belongs to that worker, which must `forget` it when it stops."""
    file_name, keys = _file_name(store, kind, process or name), list(map(address_key, addresses))
    shown_name, text = one_line(name, _MAX_TEXT_LENGTH), one_line(text, _MAX_TEXT_LENGTH)
    # Only a start counts: a worker that was already running does not replace its dead twin.
    is_starting = process and not store.disk.exists(store.path(SERVICES, file_name))
    fields = {"kind": kind, "name": shown_name, "text": text, "addresses": _joined(keys)}
    state = {"state": "ok" if ok else "trouble", "at": store.clock.now_ms(), "process": process}
    store.write_record({**fields, **state}, SERVICES, file_name)
    if is_starting:
        _replace_dead(store, kind, shown_name, keys)


def forget(store: Store, kind: str, name: str) -> None:
    """For a line that belongs to a process, `name` is the process's name."""
    store.disk.unlink(store.path(SERVICES, _file_name(store, kind, name)))


def dismiss_dead(store: Store, kind: str, name: str) -> None:
    """Remove the lines of the dead workers with this kind and name. Running ones keep theirs."""
    for file_name, fields in _records(store):
        is_named = (fields.get("kind"), fields.get("name")) == (kind, name)
        if is_named and processes.has_ended(store, fields):
            store.disk.unlink(store.path(SERVICES, file_name))


def known(store: Store) -> list[Service]:
    """Every service, the failing ones first."""
    found = []
    for file_name, fields in _records(store):
        if not fields.get("at", "").isdecimal():
            continue
        kind, name, text = (fields.get(key, "") for key in ("kind", "name", "text"))
        service = Service(kind, name, fields.get("state") == "ok", text, int(fields["at"]))
        service.addresses, service.process = _addresses(fields), fields.get("process", "")
        if processes.has_ended(store, fields):
            # A worker may have stopped cleanly between the reading of its line and of its lock.
            if _is_outdated(store, fields) or not store.disk.exists(
                store.path(SERVICES, file_name)
            ):
                continue
            service.has_died, service.ok = True, False
            if not text.startswith("stopped"):
                service.text = f"died without a clean stop. Its last status was: {text}"
        found.append(service)
    return sorted(found, key=lambda service: (service.ok, service.kind, service.name))


def _replace_dead(store: Store, kind: str, name: str, addresses: list[str]) -> None:
    """A dead worker's line stays for as long as one of its addresses has got no new worker."""
    for file_name, fields in _records(store):
        if not processes.has_ended(store, fields):
            continue
        left = served = _addresses(fields)
        is_replaced = False
        if fields.get("kind") == kind:
            left = [address for address in served if address not in addresses]
            # The line of an earlier release lists no addresses.
            is_replaced = not left if served else fields.get("name") == name
        if is_replaced or _is_outdated(store, fields):
            store.disk.unlink(store.path(SERVICES, file_name))
        elif left != served and store.disk.exists(store.path(SERVICES, file_name)):
            store.write_record({**fields, "addresses": _joined(left)}, SERVICES, file_name)


def _records(store: Store) -> Iterator[tuple[str, dict[str, str]]]:
    for file_name in map(store.scoped, store.own_names(SERVICES)):
        yield file_name, store.read_record(SERVICES, file_name)


def _is_outdated(store: Store, fields: dict[str, str]) -> bool:
    at = fields.get("at", "")
    return not at.isdecimal() or int(at) + DEATH_SHOWN_MS <= store.clock.now_ms()


def _joined(addresses: list[str]) -> str:
    """A folder's name, and so its address, may hold a comma."""
    return ",".join(key.replace("%", "%25").replace(",", "%2C") for key in addresses)


def _addresses(fields: dict[str, str]) -> list[str]:
    escaped = fields.get("addresses", "").split(",")
    return [key.replace("%2C", ",").replace("%25", "%") for key in escaped if key]


def _file_name(store: Store, kind: str, name: str) -> str:
    return store.scoped(file_key(f"{kind}-{name}"))
