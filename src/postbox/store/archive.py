"""Old finished work. It moves by one rename, as its bytes do not change."""

from __future__ import annotations

from postbox.errors import MalformedEnvelope
from postbox.model.envelope import LARGEST_FILE
from postbox.model.location import location_named
from postbox.store import reading, stamps
from postbox.store.layout import ARCHIVE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.model.location import Location
    from postbox.model.task import Task
    from postbox.store.layout import Store


def path_of(store: Store, place: Location) -> str:
    return store.path(ARCHIVE, place.state, place.name)


def put(store: Store, state: str, places: Iterable[Location]) -> int:
    """Gives how many were still there to be moved."""
    moved, directory = 0, ""
    for place in places:
        directory = directory or store.directory(ARCHIVE, state)
        change = stamps.Change(store, state)
        try:
            store.disk.rename(store.path_of(place), path_of(store, place))
        except FileNotFoundError:
            continue
        change.announce([])
        moved += 1
    if directory:
        store.sync(directory)
        store.sync(store.path(state))
    return moved


def restore(store: Store, place: Location) -> None:
    store.prepare()
    try:
        store.disk.rename(path_of(store, place), store.path_of(place))
    except FileNotFoundError:
        return  # Someone else did.
    store.sync(store.path(place.state))
    store.sync(store.path(ARCHIVE, place.state))


def tasks(store: Store, state: str) -> Iterator[Task]:
    for name in store.disk.names(store.path(ARCHIVE, state)):
        if (place := location_named(state, name)) and (task := read(store, place)):
            yield task


def read(store: Store, place: Location) -> Task | None:
    path = path_of(store, place)
    try:
        return reading.task_from(store, place, path, store.disk.read(path, LARGEST_FILE))
    except FileNotFoundError:
        return None
    except (MalformedEnvelope, OSError) as error:
        store.warn(f"{path} is left out: {error}")
        return None
