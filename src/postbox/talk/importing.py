"""Import another tool's items: each only once, in its thread, and without raising notices."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from postbox.config.settings import DEFAULT_MAX_BYTES
from postbox.context.context import Context
from postbox.errors import PostboxError, TooLarge
from postbox.model.envelope import MAX_FILE_BYTES, parse_envelope, serialize_envelope
from postbox.model.imported import ACKNOWLEDGED, MIGRATE, SENT, ImportedItem, envelope_of
from postbox.model.location import DEAD, DONE, MESSAGES
from postbox.model.names import address_key, is_id, key_hash
from postbox.model.text import one_line, stored
from postbox.store import agents, audit, finding, imports, topics
from postbox.store.layout import ATTACHMENTS, KEYS
from postbox.store.receipts import Receipts
from postbox.talk.topics import check_pattern
from postbox.talk.who import check_agent

NEW, KNOWN, DIFFERENT, REFUSED = "new", "known", "different", "refused"
_BATCH, _WRITERS = 200, 16


class Importer:
    """Without `apply` it is a dry run, which returns the same results and changes nothing."""

    def __init__(self, context: Context, *, apply: bool) -> None:
        self._store, self._apply = context.store, apply
        self._ids: dict[str, str] = {}
        self._roots: dict[str, str] = {}
        self._store.open()

    def introduce(self, name: str, harness: str, description: str, patterns: list[str]) -> None:
        """Register an agent once, so a rerun never undoes `register --remove` or `topic leave`."""
        store, key = self._store, address_key(check_agent(name))
        marker = store.scoped(f".agent.{key_hash(key, '')[:32]}")
        patterns = [check_pattern(pattern) for pattern in patterns]
        recorded = imports.recall(store, marker)
        joined = (recorded or "").split()
        if not self._apply or (recorded is not None and set(patterns) <= set(joined)):
            return
        if recorded is None and not agents.look_up(store, name):
            harness, description = one_line(harness, 20), one_line(description, 300)
            agents.register(store, agents.AddressRecord(name, "", harness, description))
        for pattern in set(patterns) - set(joined):
            topics.join(store, pattern, key)
        imports.remember(store, marker, "\n".join(sorted({*joined, *patterns})))

    def take(self, items: list[ImportedItem]) -> Iterator[tuple[ImportedItem, str, str]]:
        """Yield each item, its result, and the reason if it was refused. Names must be unique."""
        lineage = _lineage(items)
        ids = {item.name: self._id_of(item, lineage[item.name][1]) for item in items}
        firsts: dict[str, str] = {}
        self._ids, new = ids, 0
        for item in sorted(items, key=lambda item: ids[item.name]):
            thread = item.conversation or lineage[item.name][0]
            self._roots[item.name] = ids.get(thread) or firsts.setdefault(thread, ids[item.name])
        # Import finished tasks first, so that few tasks appear to wait for a missing blocker.
        items = sorted(items, key=lambda item: (item.state != DONE, ids[item.name]))
        for start in range(0, len(items), _BATCH):
            for item, result, why in self._take_batch(items[start : start + _BATCH]):
                new += result == NEW
                yield item, result, why
        # Log one event for the whole import, or every webhook would be sent the whole history.
        if new and self._apply:
            audit.record(self._store, "import", MIGRATE, None, name=items[0].tool, count=new)

    def _take_batch(self, items: list[ImportedItem]) -> Iterator[tuple[ImportedItem, str, str]]:
        fresh: dict[str, tuple[ImportedItem, bytes]] = {}
        accepted = []
        for item in items:
            try:
                data = self._bytes_of(item)
            except (PostboxError, ValueError, TypeError) as error:
                yield item, REFUSED, error.cause if isinstance(error, PostboxError) else str(error)
                continue
            accepted.append(item)
            if self._is_new(item):
                fresh[self._key(item)] = item, data
        new = self._write_all(fresh) if self._apply and fresh else set(fresh)
        for item in accepted:
            if self._apply and item.is_brief and not self._is_recorded(item):
                imports.remember(self._store, item.name, self._ids[item.name])
            yield item, NEW if self._key(item) in new else self._result_of_known(item), ""

    def _write_all(self, fresh: dict[str, tuple[ImportedItem, bytes]]) -> set[str]:
        """Write in parallel, since a disk serves many pending syncs with one flush."""
        store = self._store

        def offer(key: str) -> None:
            item, data = fresh[key]
            self._write_side_files(item, self._ids[item.name])
            imports.take_key(store, key, self._ids[item.name], data)

        store.directory(KEYS)
        with ThreadPoolExecutor(_WRITERS if store.durable else 1) as pool:
            list(pool.map(offer, fresh))
        return imports.publish(store, list(fresh))

    def _is_recorded(self, item: ImportedItem) -> bool:
        return item.is_brief and imports.recall(self._store, item.name) is not None

    def _is_new(self, item: ImportedItem) -> bool:
        store, key = self._store, self._key(item)
        return not self._is_recorded(item) and (
            not imports.id_under(store, key)
            or imports.is_stranded(store, key, self._ids[item.name])
        )

    def _result_of_known(self, item: ImportedItem) -> str:
        """A brief is identified only by its file name, which another folder may use too."""
        found = finding.find(self._store, self._ids[item.name]) if item.is_brief else None
        return DIFFERENT if found and found.task.body != stored(item.body) else KNOWN

    def _write_side_files(self, item: ImportedItem, item_id: str) -> None:
        """Write attachments and receipts before the envelope, so that it never appears as news."""
        store = self._store
        for name, text in item.files.items():
            store.write_small_file(text, ATTACHMENTS, self._token(item), name, sync=True)
        if item.state in (DONE, DEAD):
            Receipts.of_address(store, address_key(item.source)).write(item_id)
        for recipient, status in item.receipts.items():
            if status != SENT:
                kind = Receipts.acknowledged_by if status == ACKNOWLEDGED else Receipts.read_by
                kind(store, address_key(recipient)).write(item_id)

    def _bytes_of(self, item: ImportedItem) -> bytes:
        ids = self._ids
        links: dict[str, Any] = {
            key: [ids.get(name, name) for name in names] for key, names in item.links.items()
        }
        if item.files:
            links["attachments"] = [f"{self._token(item)}/{name}" for name in item.files]
        if item.state == MESSAGES and self._roots[item.name] != ids[item.name]:
            links["thread"] = self._roots[item.name]
        if item.parent in ids:
            parent = ids[item.parent]
            links |= {"in_reply_to": parent} if item.state == MESSAGES else {"related": [parent]}
        envelope = envelope_of(item, ids[item.name], self._store.tenant, links)
        data = serialize_envelope(envelope).encode()
        if len(data) > MAX_FILE_BYTES // 4:
            raise TooLarge(f"it is larger than {MAX_FILE_BYTES >> 22} MiB")
        if len(data) > min(DEFAULT_MAX_BYTES, self._store.max_bytes):
            # The other tool accepted this size, so the envelope gets a limit of its own.
            data = serialize_envelope(envelope.updated({"max_bytes": 2 * len(data)})).encode()
        parse_envelope(data)  # Refuse now what a reader would have to quarantine.
        return data

    def _id_of(self, item: ImportedItem, depth: int) -> str:
        """A UUIDv7 from the item's time and depth, so that a reply sorts after its parent."""
        recorded = imports.recall(self._store, item.name) if item.is_brief else None
        if recorded and is_id(recorded):
            return recorded
        key = self._key(item)
        head = f"{item.created_ms:012x}"
        minted = f"{head[:8]}-{head[8:]}-7{min(depth, 0xFFF):03x}-8{key[:3]}-{key[3:15]}"
        return imports.id_under(self._store, key) or minted

    def _key(self, item: ImportedItem) -> str:
        # A send's key cannot contain a line break, so this never collides with one.
        name = f"{item.tool}\n{item.name}".encode(errors="backslashreplace").decode()
        return key_hash(self._store.tenant, name)

    def _token(self, item: ImportedItem) -> str:
        return f"r{self._key(item)[:16]}"


def _lineage(items: list[ImportedItem]) -> dict[str, tuple[str, int]]:
    """Map each name to its root ancestor and its depth below that root."""
    parents = {item.name: item.parent for item in items}
    found: dict[str, tuple[str, int]] = {}
    for name in parents:
        chain: dict[str, None] = {}
        while name in parents and name not in found and name not in chain:
            chain[name], name = None, parents[name]
        top, above = found.get(name) or (next(reversed(chain)), -1)
        for depth, link in enumerate(reversed(chain), above + 1):
            found[link] = top, depth
    return found
