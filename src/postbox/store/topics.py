"""Subscriptions: an empty file per pattern and subscriber, so that joining needs no lock."""

from __future__ import annotations

from postbox.model.names import file_key, from_file_key
from postbox.store.layout import TOPICS, Store


def join(store: Store, pattern: str, key: str) -> bool:
    """False if it had joined already."""
    try:
        store.disk.create(f"{store.directory(TOPICS, _name(store, pattern))}/{file_key(key)}")
    except FileExistsError:
        return False
    return True


def leave(store: Store, pattern: str, key: str) -> bool:
    if key not in subscribers(store, pattern):
        return False
    store.disk.unlink(f"{store.directory(TOPICS, _name(store, pattern))}/{file_key(key)}")
    return True


def patterns(store: Store) -> list[str]:
    return sorted(filter(None, map(from_file_key, store.own_names(TOPICS))))


def subscribers(store: Store, pattern: str) -> list[str]:
    names = store.disk.names(store.path(TOPICS, _name(store, pattern)))
    return sorted(filter(None, map(from_file_key, names)))


def _name(store: Store, pattern: str) -> str:
    return store.scoped(file_key(pattern))
