"""Send unless the same is still open, so that of many identical sends at once, one lands.

`.repeats/<checksum>` is a second name for the bytes of the latest send with that checksum. `link`
cannot overwrite, so one sender makes it. It is only a hint: without it, a repeat is sent again.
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
    """Gives the task that was sent, or the earlier one. Raises Moved if nothing was sent."""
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
    # A repeat may have published it for us; or we were paused until a sweep cleared it.
    if not published and not finding.find(store, task.id, location_of(task)):
        raise commit.Moved
    commit.make_durable(store, task)
    audit.record_sent(store, commit.sending_event(task), task)
    return task


def _take_marker(
    store: Store, task: Task, staged: str, is_open: Callable[[Task], bool]
) -> Task | None:
    """None once the marker is ours, or cannot be had."""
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
            disk.unlink(offer)  # Another sender replaced it, and was gone before we came.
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
            # Those who would replace a spent marker race for a name made from it.
            offer = f"{marker}.{other_id}" if other_id else marker
        except FileNotFoundError:
            store.directory(REPEATS)
            offer = marker
        except OSError:
            break  # No hard links here, or no room for one.
    return None


def _read(store: Store, marker: str) -> tuple[str, str]:
    """Its id and essence. The id is empty if it has gone."""
    try:
        envelope = parse_envelope(store.disk.read(marker, MAX_FILE_BYTES))
    except FileNotFoundError:
        return "", ""
    except (MalformedEnvelope, OSError):
        return "damaged", ""
    task_id = envelope.fields.get("id") or ""
    return (task_id, comparison_key(envelope)) if is_id(task_id) else ("damaged", "")


def _sent(store: Store, location: Location) -> Task | None:
    """Its sender may be paused or dead before the rename, so every repeat tries it."""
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
