"""Find a task by its id, in any state, even while other processes are moving it."""

from __future__ import annotations

from postbox.model.envelope import MAX_FILE_BYTES
from postbox.model.location import (
    CLAIMED,
    DEAD,
    DONE,
    MESSAGES,
    READY,
    REVIEW,
    Location,
    PendingMove,
    location_named,
    pending_move_named,
)
from postbox.model.names import ID_LENGTH
from postbox.model.task import Task
from postbox.store import commit, copies, reading
from postbox.store.layout import ARCHIVE, MOVING, Store

# This order cannot miss a task that moves forward. One that moves back can evade a whole pass.
_ORDER = (READY, MOVING, CLAIMED, MOVING, REVIEW, MOVING, DONE, DEAD)
_HISTORY = (DONE, MESSAGES, f"{ARCHIVE}/{DONE}", f"{ARCHIVE}/{DEAD}")
# A directory of this size has, or once had, some thousands of names.
_WORTH_AN_INDEX = 128 << 10
_PASSES = 3
_MAX_PASSES = 30


class Found:
    __slots__ = ("archived", "data", "entry", "task")

    def __init__(
        self, task: Task, data: bytes, entry: PendingMove | None = None, *, archived: bool = False
    ) -> None:
        self.task = task
        self.data = data
        self.entry = entry
        """Set during a move. `task` then has the state that recovery would put it in."""
        self.archived = archived


def find(store: Store, task_id: str, hint: Location | None = None) -> Found | None:
    if hint and (read := reading.read_at(store, hint)):
        return Found(*read)
    passes = 0
    for _ in range(_MAX_PASSES):
        try:
            if found := _look_everywhere(store, task_id):
                return _latest(store, found)
            passes += 1
        except FileNotFoundError:
            passes = 0  # It was seen, and then it moved.
        if passes == _PASSES:
            break
    return None


def _latest(store: Store, found: Found) -> Found:
    """A backup may have brought back an earlier copy, in a place that is searched first."""
    if found.entry or found.task.state == DONE:
        return found
    places = copies.places(store, found.task.id)
    if places[1:]:
        for task, data in copies.read(store, places)[:1]:
            return Found(task, data, archived=copies.is_archived(store, task))
    return found


def ids_ending(store: Store, ending: str) -> list[str]:
    start, found = ID_LENGTH - len(ending), set()
    for _ in range(_PASSES):
        for directory in (*_ORDER, *_HISTORY[1:]):
            for name in _names(store, directory, ending):
                if name.startswith(ending, start) and _names_a_task(directory, name):
                    found.add(name[:ID_LENGTH])
        if found:
            break
    return sorted(found)


def _names(store: Store, directory: str, ending: str) -> list[str]:
    """Those that lack the ending may be left out."""
    disk, path = store.disk, store.path(directory)
    if directory in _HISTORY and disk.exists(path) and disk.extent_of(path)[1] > _WORTH_AN_INDEX:
        from postbox.store.index import Index

        lines = Index(store, directory, "names.1", 0, lambda _: []).lines([f"{ending}.md"])
        return [line.partition("\t")[0] for line in lines]
    return disk.names(path)


def _names_a_task(directory: str, name: str) -> bool:
    parsed = pending_move_named(name) if directory == MOVING else location_named(directory, name)
    return parsed is not None


def _look_everywhere(store: Store, task_id: str) -> Found | None:
    for directory in _ORDER:
        if directory == MOVING:
            for entry in commit.entries(store, task_id):
                path = store.path_of_pending(entry)
                data = store.disk.read(path, MAX_FILE_BYTES)
                location = commit.resting_location(entry, data)
                return Found(reading.task_from(store, location, path, data), data, entry)
        elif directory == CLAIMED:
            for location in reading.claims(store, task_id):
                if read := reading.read_at(store, location):
                    return Found(*read)
                raise FileNotFoundError
        elif read := reading.read_at(store, Location(directory, task_id)):
            return Found(*read)
    for state in (DONE, DEAD):
        location = Location(state, task_id)
        path = store.path(ARCHIVE, state, location.name)
        if store.disk.exists(path):
            data = store.disk.read(path, MAX_FILE_BYTES)
            return Found(reading.task_from(store, location, path, data), data, archived=True)
    return None
