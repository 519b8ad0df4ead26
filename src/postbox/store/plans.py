"""Remember which task each item of a plan became, and send a plan's new tasks as one step.

Each application is a directory, `.plans/<group>/<number>`, with its record and its new envelopes.
One rename commits it, and fails if the number is taken. Anyone may then publish the envelopes.
"""

from __future__ import annotations

import errno

from postbox.errors import MalformedEnvelope
from postbox.model.envelope import MAX_FILE_BYTES
from postbox.model.location import READY, Location, location_named
from postbox.model.names import address_key, file_key
from postbox.store import audit, commit, reading, stamps
from postbox.store.layout import PLANS, STAGING, Store
from postbox.store.sites import outbound

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.model.task import Task

_RECORD = "items.json"


def records(store: Store, group: str) -> Iterator[tuple[str, bytes]]:
    """The path and content of each application's record, the oldest first."""
    for number in range(1, _count(store, group) + 1):
        path = store.path(PLANS, _folder(store, group), str(number), _RECORD)
        yield path, store.disk.read(path, MAX_FILE_BYTES)


def add(
    store: Store, group: str, number: int, record: bytes, tasks: list[tuple[Task, bytes]]
) -> bool:
    """Commit an application and send its tasks. False if another has taken this number."""
    disk, parent = store.disk, store.directory(PLANS, _folder(store, group))
    staged = store.path(STAGING, disk.new_token())
    try:
        disk.make_directory(staged)
        disk.create(f"{staged}/{_RECORD}", record, sync=store.durable)
        for task, data in tasks:
            disk.create(f"{staged}/{task.id}.md", data, sync=store.durable)
        store.sync(staged)
        disk.rename(staged, f"{parent}/{number}")
    except OSError as error:
        commit.discard_directory(store, staged)
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    _publish(store, f"{parent}/{number}", (task for task, _ in tasks))
    return True


def finish(store: Store, group: str) -> list[str]:
    """Publish what an interrupted application has committed. Returns the ids of those tasks."""
    if not (latest := _count(store, group)):
        return []
    directory = store.path(PLANS, _folder(store, group), str(latest))
    named = (location_named(READY, name) for name in sorted(store.disk.names(directory)))
    if not (waiting := list(filter(None, named))):
        return []
    _publish(store, directory, _read(store, directory, waiting))
    return [location.task_id for location in waiting]


def _read(store: Store, directory: str, locations: list[Location]) -> Iterator[Task]:
    for location in locations:
        path = f"{directory}/{location.name}"
        try:
            data = store.disk.read(path, MAX_FILE_BYTES)
            yield reading.task_from(store, location, store.path_of(location), data)
        except FileNotFoundError:
            continue  # Another process has published it.
        except MalformedEnvelope as error:
            store.warn(f"{path} is not sent: {error}")


def _publish(store: Store, directory: str, tasks: Iterable[Task]) -> None:
    store.sync(directory.rpartition("/")[0])  # No task may outlive a power cut without its record.
    change = stamps.Change(store, READY)
    for task in tasks:
        outbound.mark_if_remote(store, task)
        try:
            commit.rename(store, f"{directory}/{task.id}.md", task.path)
        except FileNotFoundError:
            commit.require_unmoved(store, f"{directory}/{_RECORD}")
            continue
        audit.record_sent(store, "send", task)
    change.announce([stamps.EVERYONE])
    store.sync(store.path(READY))
    store.sync(directory)


def _count(store: Store, group: str) -> int:
    names = store.disk.names(store.path(PLANS, _folder(store, group)))
    numbers = [int(name) for name in names if name.isdecimal()]
    # A link would lead the renames out of the mailbox.
    for inner in ((), (str(max(numbers)),)) if numbers else ():
        store.disk.require_directory(store.path(PLANS, _folder(store, group), *inner))
    return max(numbers, default=0)


def _folder(store: Store, group: str) -> str:
    return store.scoped(file_key(address_key(group)))
