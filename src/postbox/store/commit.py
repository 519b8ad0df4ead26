"""The commit protocol: the order of the calls that change a task. SPEC.md says why it is safe.

A rename fails when its source is gone, so each step tries one, and a failure means a lost race.
"""

from __future__ import annotations

import errno

from postbox.errors import MalformedEnvelope, TooLarge
from postbox.model.envelope import MAX_FILE_BYTES, parse_envelope, serialize_envelope
from postbox.model.location import (
    CLAIMED,
    DONE,
    MESSAGES,
    READY,
    Location,
    PendingMove,
    is_token,
    pending_move_named,
)
from postbox.model.names import is_id, short_id
from postbox.model.task import Task, location_of
from postbox.model.times import HOUR, SECOND
from postbox.store import audit, copies, journal, stamps
from postbox.store.layout import KEYS, MOVING, STAGING, Store
from postbox.store.sites import outbound

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.model.lifecycle import Move

MAX_MOVE_MS = 30 * SECOND
ATTEMPTS = 10


class Moved(Exception):
    """Another process moved the task first, and this change had no effect. Read the task again."""


def send(store: Store, task: Task, data: bytes) -> None:
    store.prepare()
    for attempt in reversed(range(ATTEMPTS)):
        staged = stage(store, store.disk.new_token(), data)
        change, line = stamps.Change(store, task.state), journal.JournalLine(store, task.state)
        try:
            rename(store, staged, task.path)
            break
        except OSError as error:
            store.disk.unlink(staged)
            # ENOENT means that this process stalled until a sweep removed the staged file.
            if error.errno != errno.ENOENT or not attempt:
                raise
    change.announce(stamps.concerned(task))
    line.write(location_of(task).name)
    _sync(store, task.id, task.state)
    audit.record_sent(store, sending_event(task), task)


def sending_event(task: Task) -> str:
    if task.state == READY:
        return "send"
    return "reply" if task.envelope.fields.get("in_reply_to") else "tell"


def send_once(store: Store, task: Task, data: bytes, key_hash: str) -> str:
    """Send unless the key is taken. Returns the id of the one task that has the key."""
    key = f"{store.directory(KEYS)}/{key_hash}"
    offers = 0
    # The last offer may be the one that wins, so the key is read again after every offer.
    while not (task_id := next(filter(is_id, store.disk.names(key)), None)):
        if offers == ATTEMPTS:
            raise OSError(errno.ENOTEMPTY, "a stray file holds this key", key)
        offer(store, key, task.id, data)
        offers += 1
    # The winner may have died before publishing its task, so every sender tries to.
    store.sync(store.path(KEYS))
    change = stamps.Change(store, READY)
    try:
        rename(store, f"{key}/{task_id}.md", store.path_of(Location(READY, task_id)))
    except FileNotFoundError:
        require_unmoved(store, f"{key}/{task_id}")
    else:
        change.announce(stamps.concerned(task) if task_id == task.id else [stamps.EVERYONE])
    _sync(store, task_id, READY, f"{KEYS}/{key_hash}")
    if task_id == task.id:
        audit.record_sent(store, "send", task)
    return task_id


def require_unmoved(store: Store, neighbour: str) -> None:
    """A file that is gone was published by another, unless the one beside it is gone too."""
    if not store.disk.exists(neighbour):
        raise FileNotFoundError(errno.ENOENT, "it was moved or deleted meanwhile", store.root)


def offer(store: Store, key: str, task_id: str, data: bytes) -> None:
    """Try to take the key. A rename onto a non-empty directory fails, so only one offer wins."""
    disk, staged = store.disk, store.path(STAGING, store.disk.new_token())
    try:
        disk.make_directory(staged)
        disk.create(f"{staged}/{task_id}.md", data, sync=store.durable)
        disk.create(f"{staged}/{task_id}")
        store.sync(staged)
        disk.rename(staged, key)
    except OSError as error:
        discard_directory(store, staged)
        if error.errno == errno.ENOENT:
            store.create_missing()
            store.directory(KEYS)
        elif error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise


def move(store: Store, task: Task, as_read: bytes, planned: Move) -> Task:
    """Rewrite a task and move it, as one step. Raises Moved if it is no longer as it was read."""
    store.prepare()
    disk, source, destination = store.disk, location_of(task), planned.destination
    token = disk.new_token()
    moved = Task(planned.envelope.updated({"rev": token}), destination, store.path_of(destination))
    moved.envelope.spell_out()
    data = serialize_envelope(moved.envelope).encode()
    if len(data) > MAX_FILE_BYTES:
        raise TooLarge(f"{short_id(task.id)} has no room for more text", "Use a shorter text.")
    staged = stage(store, token, data)

    entry = _entry(store, source, destination, token)
    taken = store.path_of_pending(entry)
    change = stamps.Change(store, destination.state, source.state)
    has_copies = False
    try:
        outbound.mark_if_remote(store, task, moved, token=token)
        rename(store, store.path_of(source), taken)  # the lock
        is_elsewhere = _is_elsewhere(store, entry)
        if disk.read(taken, MAX_FILE_BYTES) != as_read:
            raise Moved  # The task was moved away and back since it was read.
        if has_copies := is_elsewhere:  # The entry is still there, so the other file is a copy.
            raise Moved
        disk.rename(staged, taken)  # the commit
    except (Moved, FileNotFoundError):
        recover(store, entry)
        if has_copies:
            settle(store, task.id)
        raise Moved from None
    except OSError:
        recover(store, entry)
        raise

    line = journal.JournalLine(store, destination.state)
    try:
        _publish(store, taken, moved.path)
    except OSError as error:
        store.warn(
            f"{short_id(task.id)} is recorded as {destination.state} but could not be put there "
            f"({error.strerror}); postbox sweep will finish the move"
        )
        _sync(store, task.id, MOVING, source.state)
    else:
        change.announce(stamps.concerned(moved, task.holder))
        line.write(destination.name)
        _sync(store, task.id, destination.state, source.state)
    audit.record_move(store, task, moved)
    return moved


def _entry(store: Store, source: Location, destination: Location, token: str) -> PendingMove:
    deadline_ms = store.clock.now_ms() + min(store.lease_ms, MAX_MOVE_MS)
    return PendingMove(source, destination, deadline_ms, token)


def _is_elsewhere(store: Store, entry: PendingMove) -> bool:
    """`.moving/` is listed twice, since a copy may be taken just before its place is looked at.

    If that copy has left `.moving/` again by then, its recovery has fenced this move.
    """
    task_id = entry.source.task_id
    return bool(
        entries(store, task_id)[1:] or copies.places(store, task_id) or entries(store, task_id)[1:]
    )


def settle(store: Store, task_id: str) -> None:
    """Of several files with this id, keep the one that has come furthest. Safe at any time."""
    for entry in entries(store, task_id):
        recover(store, entry)
    found = copies.read(store, copies.places(store, task_id))
    for outdated, as_read in found[1:]:
        if outdated.state == DONE:
            continue  # One of the two is archived, and neither will move again.
        location = location_of(outdated)
        entry = _entry(store, location, location, store.disk.new_token())
        taken = store.path_of_pending(entry)
        try:
            rename(store, outdated.path, taken)
            # While this one is held, any other file is a second one, and not this one moved on.
            is_copy = store.disk.exists(found[0][0].path)
            if is_copy and store.disk.read(taken, MAX_FILE_BYTES) == as_read:
                copies.set_aside(store, taken, outdated, found[0][0])
        except FileNotFoundError:
            pass
        finally:
            recover(store, entry)


def _publish(store: Store, taken: str, destination: str) -> None:
    try:
        rename(store, taken, destination)
    except FileNotFoundError:
        pass  # Recovery published it for us.


def renew(store: Store, location: Location, expires_ms: int) -> Location:
    """Renew by a rename alone, because the lease's expiry is in the file's name."""
    renewed = Location(CLAIMED, location.task_id, location.session, expires_ms)
    change = stamps.Change(store, CLAIMED)
    try:
        store.disk.rename(store.path_of(location), store.path_of(renewed))
    except FileNotFoundError:
        raise Moved from None
    # Readers plan to check at the old expiry, which is too late only if the lease got shorter.
    change.announce([stamps.EVERYONE] if expires_ms < location.expires_ms else [])
    _sync(store, location.task_id, CLAIMED)
    return renewed


def make_durable(store: Store, task: Task) -> None:
    _sync(store, task.id, task.state)


def entries(store: Store, task_id: str = "") -> list[PendingMove]:
    names = store.disk.names(store.path(MOVING))
    return [
        entry for name in names if name.startswith(task_id) and (entry := pending_move_named(name))
    ]


def is_stale(entry: PendingMove, now_ms: int) -> bool:
    """A deadline too far ahead means that the clock was set back."""
    return not now_ms < entry.deadline_ms <= now_ms + MAX_MOVE_MS


def is_decided(store: Store, entry: PendingMove) -> bool:
    """Whether the move is committed or fenced, so that to recover it takes nothing from a mover."""
    return not store.disk.exists(store.path(STAGING, entry.token))


def recover(store: Store, entry: PendingMove) -> None:
    """Finish or undo a move. Safe at any time, by any number of processes."""
    disk, taken = store.disk, store.path_of_pending(entry)
    try:
        location = _fence(store, entry)
        path, pending = store.path_of(location), entries(store, location.task_id)
        if pending[1:] or disk.exists(path):
            _keep_furthest(store, taken, location, pending)
        change = stamps.Change(store, location.state)
        rename(store, taken, path)
    except FileNotFoundError:
        return
    change.announce([stamps.EVERYONE])
    _sync(store, location.task_id, location.state, MOVING)


def _fence(store: Store, entry: PendingMove) -> Location:
    """Stop the mover from committing, and say where its file now belongs."""
    store.disk.unlink(store.path(STAGING, entry.token))
    return resting_location(entry, store.disk.read(store.path_of_pending(entry), MAX_FILE_BYTES))


def _keep_furthest(
    store: Store, taken: str, location: Location, pending: list[PendingMove]
) -> None:
    """Set aside each outdated copy that belongs at this place. `taken` may be one of them."""
    disk, place, paths = store.disk, store.path_of(location), []
    for entry in pending:
        try:
            if store.path_of(_fence(store, entry)) == place:
                paths.append(store.path_of_pending(entry))
        except FileNotFoundError:
            continue
    found = copies.read(store, [(location, path) for path in (*paths, place)])
    if not (found and disk.exists(taken)):
        return  # What was read may be this one file, since moved on.
    holder, furthest = found[0]
    for outdated, data in found:
        if data == furthest:
            continue
        # Another process may put the holder in the place at any moment, so nothing is renamed out
        # of it. What lies there is saved, and then overwritten.
        path = stage(store, disk.new_token(), data) if outdated.path == place else outdated.path
        copies.set_aside(store, path, outdated, holder)


def resting_location(entry: PendingMove, data: bytes) -> Location:
    try:
        committed = parse_envelope(data).fields.get("rev") == entry.token
    except MalformedEnvelope:
        committed = False
    return entry.destination if committed else entry.source


def clear_staging(store: Store) -> None:
    """Remove what dead processes staged over an hour ago."""
    disk, oldest_ns = store.disk, (store.clock.now_ms() - HOUR) * 1_000_000
    for name in filter(is_token, disk.names(store.path(STAGING))):
        path = store.path(STAGING, name)
        try:
            if disk.time_of(path) >= oldest_ns:
                continue
            disk.require_directory(path)
        except FileNotFoundError:
            continue
        except NotADirectoryError:
            disk.unlink(path)
        else:
            discard_directory(store, path)


def discard_directory(store: Store, path: str) -> None:
    # Rename it first. If it were emptied in place, a stalled owner could still take a key with it.
    disk, doomed = store.disk, store.path(STAGING, store.disk.new_token())
    try:
        disk.rename(path, doomed)
        for name in disk.names(doomed):
            disk.unlink(f"{doomed}/{name}")
        disk.remove_directory(doomed)
    except FileNotFoundError:
        pass


def stage(store: Store, token: str, data: bytes) -> str:
    staged = f"{store.root}/{STAGING}/{token}"
    try:
        try:
            store.disk.create(staged, data, sync=store.durable)
        except FileNotFoundError:
            store.create_missing()
            store.disk.create(staged, data, sync=store.durable)
    except OSError:
        store.disk.unlink(staged)
        raise
    return staged


def rename(store: Store, source: str, destination: str) -> None:
    """Recreates missing directories, so that ENOENT always means that the source is gone."""
    try:
        store.disk.rename(source, destination)
    except FileNotFoundError:
        if not store.disk.exists(source):
            raise
        store.create_missing()
        if destination.startswith(store.path(MESSAGES, "")):
            store.directory(MESSAGES)
        store.disk.rename(source, destination)


def _sync(store: Store, task_id: str, *directories: str) -> None:
    """The change is already made, so a failure here is a warning and not an error."""
    if not store.durable:
        return
    try:
        for directory in dict.fromkeys(directories):
            store.sync(store.path(directory))
    except OSError as error:
        store.warn(
            f"the change to {short_id(task_id)} was made, but may not survive a power loss "
            f"({error.strerror}); check the disk"
        )
