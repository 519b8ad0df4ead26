"""The health of services, such as links and workers. Each records a line that `status` shows."""

from __future__ import annotations

from postbox.model.names import file_key
from postbox.model.text import one_line
from postbox.store import processes
from postbox.store.layout import SERVICES, Store

_MAX_TEXT_LENGTH = 400


class Service:
    """`kind` is the type, such as webhook, and `name` the instance. `text` is for display."""

    __slots__ = ("at_ms", "kind", "name", "ok", "text")

    def __init__(self, kind: str, name: str, ok: bool, text: str, at_ms: int) -> None:
        self.kind = kind
        self.name = name
        self.ok = ok
        self.text = text
        self.at_ms = at_ms


def record(store: Store, kind: str, name: str, ok: bool, text: str, process: str = "") -> None:
    """With `process`, the line belongs to that process, and is shown only while it runs."""
    if process:
        _forget_ended(store)
    shown_name, text = one_line(name, _MAX_TEXT_LENGTH), one_line(text, _MAX_TEXT_LENGTH)
    fields = {"kind": kind, "name": shown_name, "text": text}
    state = {"state": "ok" if ok else "trouble", "at": store.clock.now_ms(), "process": process}
    store.write_record({**fields, **state}, SERVICES, _file_name(store, kind, process or name))


def forget(store: Store, kind: str, name: str) -> None:
    """For a line that belongs to a process, `name` is the process's name."""
    store.disk.unlink(store.path(SERVICES, _file_name(store, kind, name)))


def known(store: Store) -> list[Service]:
    """Every service, the failing ones first."""
    found = []
    for key in store.own_names(SERVICES):
        fields = store.read_record(SERVICES, store.scoped(key))
        if fields.get("at", "").isdecimal() and not processes.has_ended(store, fields):
            kind, name, text = (fields.get(key, "") for key in ("kind", "name", "text"))
            found.append(Service(kind, name, fields.get("state") == "ok", text, int(fields["at"])))
    return sorted(found, key=lambda service: (service.ok, service.kind, service.name))


def _forget_ended(store: Store) -> None:
    for name in map(store.scoped, store.own_names(SERVICES)):
        if processes.has_ended(store, store.read_record(SERVICES, name)):
            store.disk.unlink(store.path(SERVICES, name))


def _file_name(store: Store, kind: str, name: str) -> str:
    return store.scoped(file_key(f"{kind}-{name}"))
