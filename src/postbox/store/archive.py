"""The archive of old finished tasks. Their bytes do not change, so one rename moves each."""

from __future__ import annotations

from postbox.errors import MalformedEnvelope
from postbox.model.envelope import MAX_FILE_BYTES
from postbox.model.location import Location, location_named
from postbox.store import reading, stamps
from postbox.store.layout import ARCHIVE, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.model.task import Task


def path_of(store: Store, location: Location) -> str:
    return store.path(ARCHIVE, location.state, location.name)


def put(store: Store, state: str, locations: Iterable[Location]) -> int:
    """Archive these tasks. Returns how many were still there to be moved."""
    moved, directory = 0, ""
    for location in locations:
        directory = directory or store.directory(ARCHIVE, state)
        change = stamps.Change(store, state)
        try:
            store.disk.rename(store.path_of(location), path_of(store, location))
        except FileNotFoundError:
            continue
        change.announce([])
        moved += 1
    if directory:
        store.sync(directory)
        store.sync(store.path(state))
    return moved


def restore(store: Store, location: Location) -> None:
    store.prepare()
    try:
        store.disk.rename(path_of(store, location), store.path_of(location))
    except FileNotFoundError:
        return  # Another process restored it.
    store.sync(store.path(location.state))
    store.sync(store.path(ARCHIVE, location.state))


def tasks(store: Store, state: str) -> Iterator[Task]:
    for name in store.disk.names(store.path(ARCHIVE, state)):
        if (location := location_named(state, name)) and (task := read(store, location)):
            yield task


def read(store: Store, location: Location) -> Task | None:
    path = path_of(store, location)
    try:
        return reading.task_from(store, location, path, store.disk.read(path, MAX_FILE_BYTES))
    except FileNotFoundError:
        return None
    except (MalformedEnvelope, OSError) as error:
        store.warn(f"{path} is left out: {error}")
        return None
