"""Read the task at a known location. A file that is not a valid envelope is quarantined."""

from __future__ import annotations

import errno

from postbox.errors import MalformedEnvelope
from postbox.model.envelope import MAX_FILE_BYTES, parse_envelope
from postbox.model.location import CLAIMED, MESSAGES, READY, Location, location_named
from postbox.model.names import ID_LENGTH, is_id
from postbox.model.task import Task, check_schedule
from postbox.model.text import one_line
from postbox.model.times import SECOND

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.store.layout import Store

_UNREADABLE = {
    errno.ELOOP: "it is a link, which postbox does not follow",
    errno.EINVAL: "it is not a regular file",
    errno.ENXIO: "it is not a regular file",
    errno.EFBIG: f"it is larger than {MAX_FILE_BYTES} bytes",
}


def read_at(store: Store, location: Location) -> tuple[Task, bytes] | None:
    """The task and its bytes. None if it is not there, or has just been quarantined."""
    path = store.path_of(location)
    try:
        try:
            return _read(store, location, path)
        except MalformedEnvelope:
            if abs(store.clock.now_ms() - store.disk.time_of(path) // 1_000_000) > SECOND:
                raise
            store.clock.sleep(0.05)  # An editor or `cp` may be in the middle of writing it.
            return _read(store, location, path)
    except FileNotFoundError:
        return None
    except MalformedEnvelope as error:
        from postbox.store import quarantine

        quarantine.move_aside(store, location.state, location.name, error.cause)
        return None


def read_listed(store: Store, location: Location) -> Task | None:
    """Like `read_at`, but a file without read permission is skipped, so that a listing goes on."""
    try:
        found = read_at(store, location)
    except PermissionError:
        store.warn(f"{store.path_of(location)} is left out: no permission to read it")
        return None
    return found[0] if found else None


def read_abridged(store: Store, location: Location) -> tuple[Task, bytes] | None:
    """Like `read_at`, but with only the task's latest notes. None if it needs a whole reading."""
    from postbox.model import abridged

    path = store.path_of(location)
    try:
        text, earlier = abridged.cut((data := store.disk.read(path, MAX_FILE_BYTES)).decode())
        if not earlier:
            return None
        abridged.put_back(task := task_from(store, location, path, text.encode()), earlier)
    except (OSError, ValueError, LookupError, MalformedEnvelope):
        return None
    return task, data


def read_all(store: Store, locations: Iterable[Location]) -> Iterator[Task]:
    """Lazily read the tasks that are still at these locations."""
    return filter(None, (read_listed(store, location) for location in locations))


def claims(store: Store, task_id: str = "") -> list[Location]:
    names = store.disk.names(store.path(CLAIMED))
    found = (location_named(CLAIMED, name) for name in names if name.startswith(task_id))
    return list(filter(None, found))


def task_from(store: Store, location: Location, path: str, data: bytes) -> Task:
    envelope = parse_envelope(data)
    fields = envelope.fields
    if (fields.get("id") or location.task_id).lower() != location.task_id:
        raise MalformedEnvelope(f"its id, {one_line(fields['id'], 40)}, is not its file's name")
    # Honour the sender's limit, and exempt a task that has moved: postbox itself made it grow.
    limit = max(store.max_bytes, fields.get("max_bytes") or 0)
    if len(data) > limit and not fields.get("status_history"):
        raise MalformedEnvelope(f"it is larger than max_envelope_bytes ({limit})")
    task = Task(envelope, location, path)
    if location.state == READY:
        check_schedule(task)
    return task


def notice_stray(store: Store, state: str, name: str) -> None:
    """Quarantine a misnamed file such as `ready/todo.md`, so its author learns it is not a task."""
    ignored = name.startswith((".", "#", "~")) or not name.lower().endswith(".md")
    if state in (READY, MESSAGES) and not ignored and not is_copy(name):
        from postbox.store import quarantine

        problem = "its name is not <id>.md; postbox send --body-file makes a task of a file"
        quarantine.move_aside(store, state, name, problem)


def is_copy(name: str) -> bool:
    """Whether it is a sync tool's copy of a task: `<id> 2.md`, `<id>.sync-conflict-….md`."""
    return is_id(name[:ID_LENGTH]) and name.endswith(".md") and name[ID_LENGTH:] != ".md"


def _read(store: Store, location: Location, path: str) -> tuple[Task, bytes]:
    try:
        data = store.disk.read(path, MAX_FILE_BYTES)
    except OSError as error:
        if error.errno in _UNREADABLE:
            raise MalformedEnvelope(_UNREADABLE[error.errno]) from None
        raise
    return task_from(store, location, path, data), data
