"""`.id`: the token by which a user's private settings know this mailbox from any other."""

from __future__ import annotations

from postbox.store.layout import MAILBOX_ID, STAGING, Store


def read(store: Store) -> str:
    """Empty if nobody has needed one yet."""
    return (store.read_small_file(MAILBOX_ID) or "").strip()


def make(store: Store) -> str:
    """Of several processes the first wins, and all return its token."""
    token = store.disk.new_token()
    staged = f"{store.directory(STAGING)}/{token}"
    try:
        store.disk.create(staged, f"{token}\n".encode(), sync=store.durable)
        store.disk.link(staged, store.path(MAILBOX_ID))
        store.sync(store.root)
    except FileExistsError:
        pass
    finally:
        store.disk.unlink(staged)
    return read(store)
