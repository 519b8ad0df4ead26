"""Several files with one id, as when a backup is unpacked over a live mailbox, and which one holds.

A task that is moving can be seen in two places too, so only `commit.py` acts on what is found.
"""

from __future__ import annotations

from postbox.errors import MalformedEnvelope
from postbox.model.envelope import MAX_FILE_BYTES
from postbox.model.history import records
from postbox.model.location import DEAD, DONE, READY, REVIEW, Location
from postbox.model.task import Task, location_of
from postbox.store import reading
from postbox.store.layout import ARCHIVE, MOVING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.store.layout import Store

_PLACES = [(state, state) for state in (READY, REVIEW, DONE, DEAD)]
_PLACES += [(f"{ARCHIVE}/{state}", state) for state in (DONE, DEAD)]


def places(
    store: Store, task_id: str, claims: list[Location] | None = None
) -> list[tuple[Location, str]]:
    """Each location and path at which a file with this id rests. `claims` saves a listing."""
    claims = reading.claims(store, task_id) if claims is None else claims
    found = [(claim, store.path_of(claim)) for claim in claims]
    for directory, state in _PLACES:
        if store.disk.exists(path := f"{store.root}/{directory}/{task_id}.md"):
            found.append((Location(state, task_id), path))
    return found


def read(store: Store, found: list[tuple[Location, str]]) -> list[tuple[Task, bytes]]:
    """The tasks at these places and their bytes. The first holds, and the others are outdated."""
    tasks = []
    for location, path in found:
        try:
            data = store.disk.read(path, MAX_FILE_BYTES)
            tasks.append((reading.task_from(store, location, path, data), data))
        except FileNotFoundError:
            continue
        except MalformedEnvelope as error:
            if _is_moving(store, path):
                from postbox.store import quarantine

                quarantine.move_aside(store, MOVING, path.rpartition("/")[2], error.cause)
            else:
                reading.read_at(store, location)  # That quarantines it.
    # The bytes break a tie, so that two processes never set aside each other's choice.
    return sorted(tasks, key=lambda each: (_progress(store, each[0]), each[1]), reverse=True)


def _progress(store: Store, task: Task) -> tuple[int, ...]:
    """`done/` is final. Otherwise a move adds a record, a note adds a note, and a renewal time."""
    is_done = task.state == DONE
    is_final = is_done and not _is_moving(store, task.path)
    return is_final, is_done, len(task.history), len(task.notes), task.expires_ms or 0


def _is_moving(store: Store, path: str) -> bool:
    return path.startswith(store.path(MOVING, ""))


def set_aside(store: Store, path: str, outdated: Task, holder: Task) -> None:
    """`path` must be a name that no other file ever has. Raises FileNotFoundError if it is gone."""
    from postbox.store import quarantine, refused

    # After a restore the two may have gone different ways, and a report is someone's work.
    known = {record.text("outcome_ref") for record in records(holder)}
    for record in records(outdated):
        if (text := record.text("outcome_ref")) and text not in known:
            refused.keep(store, outdated, record.session, "report", text)
    quarantine.keep_outdated(store, path, location_of(outdated))


def is_archived(store: Store, task: Task) -> bool:
    return task.path.startswith(store.path(ARCHIVE, ""))
