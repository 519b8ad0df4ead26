"""The pauses that are in force, in `.pauses/`. A file's name alone says what it pauses."""

from __future__ import annotations

from postbox.model.front_matter.writer import write_field
from postbox.model.names import address_key, file_key, from_file_key
from postbox.store import stamps
from postbox.store.layout import PAUSES, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# No address has this file key, because `=` is followed only by a hash.
_EVERY_ADDRESS = "=all"
# Two keys share a file's name, which may have 255 bytes.
_MAX_KEY_LENGTH = 120


class Pause:
    """`target` is None for a pause of every address. With `now`, running work must stop too."""

    __slots__ = ("at_ms", "by", "name", "now", "target")

    def __init__(self, name: str, target: str | None, by: str, at_ms: int, now: bool) -> None:
        self.name = name
        self.target = target
        self.by = by
        self.at_ms = at_ms
        self.now = now


def name_of(tenant: str, target: str | None) -> str:
    key = _EVERY_ADDRESS if target is None else file_key(address_key(target), _MAX_KEY_LENGTH)
    return f"{file_key(tenant, _MAX_KEY_LENGTH)}.{key}"


def names(store: Store) -> frozenset[str]:
    """Those of every tenant. If nothing was ever paused, this costs one system call."""
    directory = store.path(PAUSES)
    return frozenset(store.disk.names(directory) if store.disk.exists(directory) else ())


def own(store: Store, among: Iterable[str] | None = None) -> list[Pause]:
    """This tenant's pauses. That of every address comes first."""
    prefix = f"{file_key(store.tenant, _MAX_KEY_LENGTH)}."
    ours = [name for name in (names(store) if among is None else among) if name.startswith(prefix)]
    found = filter(None, (read(store, name) for name in ours))
    return sorted(found, key=lambda pause: (pause.target is not None, pause.name))


def read(store: Store, name: str) -> Pause | None:
    """A damaged file still pauses, since to let work start is the greater harm."""
    key = name.partition(".")[2]
    address = key if key.startswith("=") else from_file_key(key)
    if not address:
        return None
    fields = store.read_record(PAUSES, name)
    try:
        at_ms = store.disk.time_of(store.path(PAUSES, name)) // 1_000_000
    except FileNotFoundError:
        return None
    if (at := fields.get("at", "")).isdecimal() and len(at) < 15:
        at_ms = int(at)
    target = None if key == _EVERY_ADDRESS else fields.get("target", address)
    return Pause(name, target, fields.get("by", ""), at_ms, fields.get("now", "").lower() == "true")


def write(store: Store, pause: Pause) -> None:
    fields = {"target": pause.target, "by": pause.by, "at": pause.at_ms, "now": pause.now}
    text = "".join(write_field(key, value) for key, value in fields.items() if value)
    store.write_small_file(text, PAUSES, pause.name, sync=True)


def remove(store: Store, pauses: list[Pause]) -> None:
    for pause in pauses:
        store.disk.unlink(store.path(PAUSES, pause.name))
    if pauses:
        store.sync(store.path(PAUSES))


def announce(store: Store) -> None:
    """Every reader watches this stamp already, so a pause adds nothing to what they must check."""
    stamps.touch(store, [stamps.EVERYONE])
