"""Find one id's events without reading the rotated logs that have none."""

from __future__ import annotations

from postbox.model.names import ID_LENGTH
from postbox.model.text import lines_with
from postbox.store import audit
from postbox.store.layout import AUDIT, CACHE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from postbox.store.layout import Store

_FIELD = b'"id": "'
# The end of an id is its random part, and a false match only costs a reading.
_ENDING = 8


def about(store: Store, item_id: str) -> Iterator[dict[str, Any]]:
    """The events that mention the id, the oldest first."""
    needle = item_id.encode()
    for path in (*audit.rotated(store), store.path(AUDIT, audit.CURRENT)):
        try:
            if path.endswith(audit.CURRENT) or needle[-_ENDING:] in _endings(store, path):
                for page in store.disk.pages(path):
                    yield from audit.events_in(lines_with(page, needle))
        except FileNotFoundError:
            continue


def _endings(store: Store, path: str) -> bytes:
    """The cache's name has the log's size, since a slow writer may add a line after a rotation."""
    disk = store.disk
    cache = store.path(CACHE, f"audit.{path.rpartition('/')[2]}.{disk.extent_of(path)[1]}")
    try:
        if (endings := disk.read(cache, audit.ROTATE_AT)).endswith(b"\n"):
            return endings
    except OSError:
        pass
    values = (value for page in disk.pages(path) for value in page.split(_FIELD)[1:])
    endings = b" ".join({value[ID_LENGTH - _ENDING : ID_LENGTH] for value in values}) + b"\n"
    try:
        store.directory(CACHE)
        store.place_file(cache, endings, sync=False)
    except OSError:
        pass
    return endings
