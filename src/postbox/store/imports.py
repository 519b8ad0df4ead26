"""Import an envelope exactly once, under a key that remains after the envelope is deleted."""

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
    """Whether the process that took the key has not published the envelope, as after a crash."""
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
    """The second half, in bulk and into any state. Returns the keys that this call published."""
    if not key_hashes:
        return set()
    store.sync(store.path(KEYS))
    published = {key: directory for key in key_hashes if (directory := _publish(store, key))}
    for directory in (*set(published.values()), *(store.path(KEYS, key) for key in published)):
        store.sync(directory)
    return set(published)


def _publish(store: Store, key_hash: str) -> str | None:
    """Returns the directory that the envelope went to, or None if it was already published."""
    winner = id_under(store, key_hash) or ""
    waiting = store.path(KEYS, key_hash, f"{winner}.md")
    try:
        # The stored envelope decides the state, as the source may have changed since it was read.
        envelope = parse_envelope(store.disk.read(waiting, MAX_FILE_BYTES))
        status = envelope.fields.get("status")
        location = Location(status if status in STATES else MESSAGES, winner)
        directory = store.directory(location.state)
        task = Task(envelope, location, store.path_of(location))
        change = stamps.Change(store, location.state)
        store.disk.rename(waiting, task.path)
    except FileNotFoundError:
        commit.require_unmoved(store, store.path(KEYS, key_hash, winner))
        return None
    change.announce(stamps.concerned(task))
    return directory


def recall(store: Store, name: str) -> str | None:
    """The text that `remember`, or the Node tool, stored under this name."""
    text = store.read_small_file(MIGRATED, name)
    return text and text.strip()


def remember(store: Store, name: str, text: str) -> None:
    store.write_small_file(text, MIGRATED, name)
