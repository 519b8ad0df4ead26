"""Tell readers whom a change concerns, so that all other readers can skip scanning.

A writer touches the stamps of those concerned, then seals each directory that it changed, by giving
it a recognisable mtime. Any other change (by a person, another tool or a writer that died) leaves a
directory unsealed, so that everyone scans. Stamps are hints: no error here may fail a verb.
"""

from __future__ import annotations

import time

from postbox.model.history import last_record
from postbox.model.location import MESSAGES, READY, STATES
from postbox.model.message import recipients
from postbox.model.names import address_key, file_key
from postbox.model.task import rank
from postbox.pulse import SEAL, Pulse, is_sealed
from postbox.store.layout import STAMPS, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.model.task import Task

EVERYONE, BROADCAST, LOCKS, ACKS = "everyone", "broadcast", "locks", "acks"
# Past this many recipients, one stamp that all readers watch is cheaper than one for each.
_MAX_NAMED = 16
ARRIVALS = ("arrived.0", "arrived.1", "arrived.2")  # by rank


def of_address(key: str) -> str:
    return f"address.{file_key(key)}"


def of_session(session: str) -> str:
    return f"session.{file_key(session)}"


def concerned(task: Task, former_holder: str | None = None) -> Iterator[str]:
    """The stamps to touch after the task has arrived in its current state."""
    if task.state == MESSAGES:
        keys = recipients(task)
        yield from map(of_address, keys) if len(keys) <= _MAX_NAMED else [BROADCAST]
        return
    for address in filter(None, (task.target, task.source, last_record(task).text("assignee"))):
        yield of_address(address_key(address))
    sessions = (task.holder or former_holder, task.envelope.fields.get("source_session"))
    yield from map(of_session, filter(None, sessions))
    if task.state == READY:
        yield ARRIVALS[rank(task)]


class Change:
    """Create this just before renaming in these directories, and call `announce` just after."""

    __slots__ = ("_directories", "_store", "_unexplained")

    def __init__(self, store: Store, *states: str) -> None:
        self._store = store
        # If no reader has ever watched this mailbox, sealing would save nobody a scan.
        watched = store.disk.exists(f"{store.root}/{STAMPS}")
        self._directories = [f"{store.root}/{state}" for state in states] if watched else []
        try:
            self._unexplained = not all(map(is_sealed, map(store.disk.time_of, self._directories)))
        except OSError:
            self._unexplained = True

    def announce(self, names: Iterable[str]) -> None:
        if not self._directories:
            return
        store, now_ns = self._store, time.time_ns()
        try:
            for name in (EVERYONE, *names) if self._unexplained else names:
                try:
                    store.disk.set_time(path_to(store, name), now_ns)
                except FileNotFoundError:
                    pass  # Readers make the stamps that they watch.
            for directory in self._directories:
                store.disk.set_time(directory, now_ns - now_ns % 1_000_000 + SEAL)
        except OSError:
            pass  # Left unsealed, so every reader scans.


def touch(store: Store, names: Iterable[str]) -> None:
    """Announce a change outside the directories that are sealed."""
    for name in names:
        try:
            store.disk.set_time(path_to(store, name), time.time_ns())
        except OSError:
            continue


def watch(store: Store, pulse: Pulse, names: Iterable[str]) -> None:
    """Record in `pulse` the mtimes that reveal a change. Call it before reading the directories."""
    trust_seals = "/"
    for name in (EVERYONE, *names):
        if not make(store, name):
            trust_seals = ""
        pulse.watch(path_to(store, name))
    for state in (*STATES, MESSAGES):
        pulse.watch(store.path(state) + trust_seals)


def path_to(store: Store, name: str) -> str:
    return f"{store.root}/{STAMPS}/{name}"


def make(store: Store, name: str) -> bool:
    """Writers touch only the stamps that exist. False if this one cannot be made."""
    path = path_to(store, name)
    try:
        if not store.disk.exists(path):
            store.directory(STAMPS)
            store.disk.append(path, b"")
            # Backdated so that it counts as settled, but unlike any mtime that a reader saw before.
            store.disk.set_time(path, time.time_ns() - 3_000_000_000)
    except OSError:
        return False
    return True
