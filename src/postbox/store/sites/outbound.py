"""Mark the changed items that may concern another site, so that a sync never has to scan.

A send or a move is marked before it is made, so that a crash cannot leave a change unmarked.
"""

from __future__ import annotations

from postbox.model.names import ID_LENGTH, is_id
from postbox.model.task import Task, field_text
from postbox.store.layout import BRIDGE, STAGING, Store

CHANGED = "changed"
_ADDRESSES = ("target", "source_role", "recipients")


def mark_if_remote(store: Store, *tasks: Task, token: str = "") -> None:
    """Given a move's token, the mark stays until that move is over."""
    if any("@" in field_text(task, key) for task in tasks for key in _ADDRESSES):
        if not store.is_bridge and store.disk.exists(store.path(BRIDGE)):
            mark(store, tasks[0].id, token)


def mark(store: Store, item_id: str, token: str = "") -> None:
    name = f"{item_id}.{token or store.disk.new_token()}"
    store.disk.create(f"{store.directory(BRIDGE, CHANGED)}/{name}")


def marks(store: Store) -> dict[str, list[str]]:
    """Each id with its marks' paths, the oldest first."""
    found: dict[str, list[str]] = {}
    for name in sorted(store.disk.names(store.path(BRIDGE, CHANGED))):
        if is_id(name[:ID_LENGTH]):
            found.setdefault(name[:ID_LENGTH], []).append(store.path(BRIDGE, CHANGED, name))
    return found


def is_under_way(store: Store, mark_path: str) -> bool:
    """Whether the marked move is unfinished: its staged file exists until commit or recovery."""
    return store.disk.exists(store.path(STAGING, mark_path.rpartition(".")[2]))
