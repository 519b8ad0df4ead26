"""Bring an envelope in exactly once, under a key that outlives it."""

from __future__ import annotations

import errno

from postbox.model.envelope import MAX_FILE_BYTES, parse_envelope
from postbox.model.location import MESSAGES, STATES, Location
from postbox.model.names import is_id
from postbox.model.task import Task
from postbox.store import commit, stamps
from postbox.store.layout import KEYS, MIGRATED, Store


def id_under(store: Store, key_hash: str) -> str | None:
    return next(filter(is_id, store.disk.names(store.path(KEYS, key_hash))), None)


def is_stranded(store: Store, key_hash: str, item_id: str) -> bool:
    """Whoever took the key died before publishing."""
    return store.disk.exists(store.path(KEYS, key_hash, f"{item_id}.md"))


def take_key(store: Store, key_hash: str, item_id: str, data: bytes) -> None:
    """The first half of `commit.send_once`. The envelope then waits under its key."""
    key = f"{store.directory(KEYS)}/{key_hash}"
    for _ in range(commit.ATTEMPTS):
        if id_under(store, key_hash):
            return
        commit.offer(store, key, item_id, data)
    raise OSError(errno.ENOTEMPTY, "a stray file holds this key", key)


def publish(store: Store, key_hashes: list[str]) -> set[str]:
    """The second half, into any state, for many at once. Gives those that nobody else had done."""
    if not key_hashes:
        return set()
    store.sync(store.path(KEYS))
    homes = {key: home for key in key_hashes if (home := _publish(store, key))}
    for directory in (*set(homes.values()), *(store.path(KEYS, key) for key in homes)):
        store.sync(directory)
    return set(homes)


def _publish(store: Store, key_hash: str) -> str | None:
    """Gives the directory that it went to."""
    winner = id_under(store, key_hash) or ""
    waiting = store.path(KEYS, key_hash, f"{winner}.md")
    try:
        # The winner's bytes say where they go: the source may have changed since it read them.
        envelope = parse_envelope(store.disk.read(waiting, MAX_FILE_BYTES))
        status = envelope.fields.get("status")
        location = Location(status if status in STATES else MESSAGES, winner)
        directory, task = (
            store.directory(location.state),
            Task(envelope, location, store.path_of(location)),
        )
        change = stamps.Change(store, location.state)
        store.disk.rename(waiting, task.path)
    except FileNotFoundError:
        return None
    change.announce(stamps.concerned(task))
    return directory


def recall(store: Store, name: str) -> str | None:
    """What was noted under this name, also by the Node tool."""
    note = store.read_small_file(MIGRATED, name)
    return note and note.strip()


def remember(store: Store, name: str, text: str) -> None:
    store.write_small_file(text, MIGRATED, name)
