"""Send unless an identical send is still open. Of many simultaneous ones, only one is stored.

The marker `.repeats/<checksum>` is a hard link to the latest send with that checksum. `link` cannot
overwrite, so only one sender creates it. It is only a hint: without it, a repeat is sent again.
"""

from __future__ import annotations

import zlib

from postbox.errors import MalformedEnvelope
from postbox.model.envelope import MAX_FILE_BYTES, parse_envelope
from postbox.model.location import Location
from postbox.model.names import is_id
from postbox.model.repeats import comparison_key
from postbox.model.task import Task, location_of
from postbox.store import audit, commit, finding, stamps
from postbox.store.layout import REPEATS, STAGING, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def send(store: Store, task: Task, data: bytes, is_open: Callable[[Task], bool]) -> Task:
    """Returns the task that was sent, or the earlier one. Raises Moved if nothing was sent."""
    store.prepare()
    staged = commit.stage(store, _token(task.id), data)
    try:
        if earlier := _take_marker(store, task, staged, is_open):
            store.disk.unlink(staged)
            commit.make_durable(store, earlier)
            earlier.repeated = True
            return earlier
        published = _publish(store, location_of(task), task)
    except OSError:
        store.disk.unlink(staged)
        raise
    # Either a repeat published it for us, or we stalled until a sweep removed the staged file.
    if not published and not finding.find(store, task.id, location_of(task)):
        raise commit.Moved
    commit.make_durable(store, task)
    audit.record_sent(store, commit.sending_event(task), task)
    return task


def _take_marker(
    store: Store, task: Task, staged: str, is_open: Callable[[Task], bool]
) -> Task | None:
    """Returns the open task that this one repeats. None if we took the marker, or cannot."""
    disk, same = store.disk, comparison_key(task.envelope)
    marker = offer = f"{store.root}/{REPEATS}/{zlib.crc32(same.encode()):08x}"
    replaced = ""
    for _ in range(commit.ATTEMPTS):
        try:
            disk.link(staged, offer)
            if offer == marker:
                return None
            if _read(store, marker)[0] == replaced:
                disk.rename(offer, marker)
                return None
            disk.unlink(offer)  # Another sender had already replaced the marker.
            offer = marker
        except FileExistsError:
            other_id, other = _read(store, offer)
            if offer == marker:
                replaced = other_id
            elif _read(store, marker)[0] != replaced:
                offer = marker  # That offer may have come too late, and must not be published.
                continue
            if other == same and (earlier := _sent(store, Location(task.state, other_id))):
                if earlier.id != task.id and is_open(earlier):
                    return earlier
            # Senders that want to replace an outdated marker race for a name derived from its id.
            offer = f"{marker}.{other_id}" if other_id else marker
        except FileNotFoundError:
            store.directory(REPEATS)
            offer = marker
        except OSError:
            break  # No hard links here, or no space for one.
    return None


def _read(store: Store, marker: str) -> tuple[str, str]:
    """The marker's task id and comparison key. The id is empty if the marker is gone."""
    try:
        envelope = parse_envelope(store.disk.read(marker, MAX_FILE_BYTES))
    except FileNotFoundError:
        return "", ""
    except (MalformedEnvelope, OSError):
        return "damaged", ""
    task_id = envelope.fields.get("id") or ""
    return (task_id, comparison_key(envelope)) if is_id(task_id) else ("damaged", "")


def _sent(store: Store, location: Location) -> Task | None:
    """Find the earlier task, publishing it first in case its sender stalled or died."""
    _publish(store, location, None)
    try:
        found = finding.find(store, location.task_id, location)
    except MalformedEnvelope:
        return None
    return found.task if found else None


def _publish(store: Store, location: Location, task: Task | None) -> bool:
    change = stamps.Change(store, location.state)
    try:
        commit.rename(store, store.path(STAGING, _token(location.task_id)), store.path_of(location))
    except FileNotFoundError:
        return False
    change.announce(stamps.concerned(task) if task else [stamps.EVERYONE])
    return True


def _token(task_id: str) -> str:
    return f"r{task_id[19:23]}{task_id[24:]}"
