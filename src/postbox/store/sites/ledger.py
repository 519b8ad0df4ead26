"""The ids exchanged with other sites. Cleanup keeps them, so a late replay recreates nothing.

Each file holds the ids with one prefix, which were all created within a few hours. It is
append-only, and an id's last line wins. Only the holder of the bridge's lock may write it.
"""

from __future__ import annotations

import json

from postbox.model.names import ID_LENGTH
from postbox.store.layout import BRIDGE, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


LEDGER = "ledger"
_PREFIX = 6
_MAX_OPEN = 32


class SiteLedger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pages: dict[str, tuple[dict[str, int], dict[bytes, bytes]]] = {}
        self._unwritten: dict[str, dict[str, Any]] = {}

    def get(self, item_id: str) -> dict[str, Any]:
        if item_id in self._unwritten:
            return self._unwritten[item_id]
        line = self._page(item_id[:_PREFIX]).get(item_id.encode())
        return json.loads(line) if line else {}

    def put(self, item_id: str, entry: dict[str, Any]) -> None:
        self._unwritten[item_id] = entry

    def discard_unwritten(self) -> None:
        self._unwritten = {}

    def forget_read(self) -> None:
        """A restore may have put shorter files in the place of those that were read."""
        self._pages = {}

    def write(self, *, sync: bool) -> None:
        store, pages = self._store, dict[str, list[str]]()
        for item_id, entry in self._unwritten.items():
            pages.setdefault(item_id[:_PREFIX], []).append(f"{item_id} {json.dumps(entry)} .\n")
        for prefix, lines in pages.items():
            directory = store.directory(BRIDGE, LEDGER)
            # The first line break ends a line that a full disk cut short.
            path, data = f"{directory}/{prefix}", "".join(["\n", *lines]).encode()
            is_new = not store.disk.exists(path)
            store.disk.append(path, data, sync=sync and store.durable)
            if is_new:
                store.sync(directory)
        self._unwritten = {}

    def _page(self, prefix: str) -> dict[bytes, bytes]:
        if prefix not in self._pages and len(self._pages) >= _MAX_OPEN:
            del self._pages[next(iter(self._pages))]
        read, entries = self._pages.setdefault(prefix, ({}, {}))
        try:
            for line in self._store.disk.new_lines(self._store.path(BRIDGE, LEDGER, prefix), read):
                if line.endswith(b"} .\n"):
                    entries[line[:ID_LENGTH]] = line[ID_LENGTH:-2]
        except FileNotFoundError:
            pass
        return entries
