"""Take in what another tool kept: each thing once, in its thread, and without making it news."""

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
    """Without `apply` it gives the same answers, and changes nothing."""

    def __init__(self, context: Context, *, apply: bool) -> None:
        self._store, self._apply = context.store, apply
        self._ids: dict[str, str] = {}
        self._roots: dict[str, str] = {}
        self._store.open()

    def introduce(self, name: str, harness: str, description: str, patterns: list[str]) -> None:
        """Once, so that a later run does not undo `register --remove` or `topic leave`."""
        store, key = self._store, address_key(check_agent(name))
        note = store.scoped(f".agent.{key_hash(key, '')[:32]}")
        patterns = [check_pattern(pattern) for pattern in patterns]
        noted = imports.recall(store, note)
        joined = (noted or "").split()
        if not self._apply or (noted is not None and set(patterns) <= set(joined)):
            return
        if noted is None and not agents.look_up(store, name):
            record = agents.AddressRecord(
                name, "", one_line(harness, 20), one_line(description, 300)
            )
            agents.register(store, record)
        for pattern in set(patterns) - set(joined):
            topics.join(store, pattern, key)
        imports.remember(store, note, "\n".join(sorted({*joined, *patterns})))

    def take(self, items: list[ImportedItem]) -> Iterator[tuple[ImportedItem, str, str]]:
        """Each item with what became of it, and why if it was refused. No two have one name."""
        lineage = _lineage(items)
        ids = {item.name: self._id_of(item, lineage[item.name][1]) for item in items}
        firsts: dict[str, str] = {}
        self._ids, new = ids, 0
        for item in sorted(items, key=lambda item: ids[item.name]):
            thread = item.conversation or lineage[item.name][0]
            self._roots[item.name] = ids.get(thread) or firsts.setdefault(thread, ids[item.name])
        # Finished work first, so that little is seen to wait for a task that is yet to come.
        items = sorted(items, key=lambda item: (item.state != DONE, ids[item.name]))
        for start in range(0, len(items), _BATCH):
            for item, fate, why in self._take_batch(items[start : start + _BATCH]):
                new += fate == NEW
                yield item, fate, why
        # One event for all of it, or every webhook would be sent the whole history.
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
        new = self._bring_in(fresh) if self._apply and fresh else set(fresh)
        for item in accepted:
            if self._apply and item.is_brief and not self._is_noted(item):
                imports.remember(self._store, item.name, self._ids[item.name])
            yield item, NEW if self._key(item) in new else self._fate_of_known(item), ""

    def _bring_in(self, fresh: dict[str, tuple[ImportedItem, bytes]]) -> set[str]:
        """Side by side, since a disk answers many waiting syncs with one flush."""
        store = self._store

        def offer(key: str) -> None:
            item, data = fresh[key]
            self._lay_beside(item, self._ids[item.name])
            imports.take_key(store, key, self._ids[item.name], data)

        store.directory(KEYS)
        with ThreadPoolExecutor(_WRITERS if store.durable else 1) as pool:
            list(pool.map(offer, fresh))
        return imports.publish(store, list(fresh))

    def _is_noted(self, item: ImportedItem) -> bool:
        return item.is_brief and imports.recall(self._store, item.name) is not None

    def _is_new(self, item: ImportedItem) -> bool:
        store, key = self._store, self._key(item)
        return not self._is_noted(item) and (
            not imports.id_under(store, key)
            or imports.is_stranded(store, key, self._ids[item.name])
        )

    def _fate_of_known(self, item: ImportedItem) -> str:
        """A brief is known by its file's name alone, which another folder may use too."""
        found = finding.find(self._store, self._ids[item.name]) if item.is_brief else None
        return DIFFERENT if found and found.task.body != stored(item.body) else KNOWN

    def _lay_beside(self, item: ImportedItem, item_id: str) -> None:
        """Before the envelope is there, so that it is never news for a moment."""
        store = self._store
        for name, text in item.files.items():
            store.write_small_file(text, ATTACHMENTS, self._token(item), name, sync=True)
        if item.state in (DONE, DEAD):
            Receipts.of_address(store, address_key(item.source)).write(item_id)
        for recipient, standing in item.receipts.items():
            if standing != SENT:
                kind = Receipts.acknowledged_by if standing == ACKNOWLEDGED else Receipts.read_by
                kind(store, address_key(recipient)).write(item_id)

    def _bytes_of(self, item: ImportedItem) -> bytes:
        ids = self._ids
        ties: dict[str, Any] = {
            key: [ids.get(name, name) for name in names] for key, names in item.links.items()
        }
        if item.files:
            ties["attachments"] = [f"{self._token(item)}/{name}" for name in item.files]
        if item.state == MESSAGES and self._roots[item.name] != ids[item.name]:
            ties["thread"] = self._roots[item.name]
        if item.parent in ids:
            parent = ids[item.parent]
            ties |= {"in_reply_to": parent} if item.state == MESSAGES else {"related": [parent]}
        envelope = envelope_of(item, ids[item.name], self._store.tenant, ties)
        data = serialize_envelope(envelope).encode()
        if len(data) > MAX_FILE_BYTES // 4:
            raise TooLarge(f"it is larger than {MAX_FILE_BYTES >> 22} MiB")
        if len(data) > min(DEFAULT_MAX_BYTES, self._store.max_bytes):
            # Its tool accepted it, so it carries a limit of its own.
            data = serialize_envelope(envelope.updated({"max_bytes": 2 * len(data)})).encode()
        parse_envelope(data)  # What could not be read back would be quarantined.
        return data

    def _id_of(self, item: ImportedItem, depth: int) -> str:
        """A UUIDv7 of its own time, which puts a reply after what it answers."""
        noted = imports.recall(self._store, item.name) if item.is_brief else None
        key = self._key(item)
        head = f"{item.created_ms:012x}"
        minted = f"{head[:8]}-{head[8:]}-7{min(depth, 0xFFF):03x}-8{key[:3]}-{key[3:15]}"
        return noted if noted and is_id(noted) else imports.id_under(self._store, key) or minted

    def _key(self, item: ImportedItem) -> str:
        # No key of a send has a line break.
        name = f"{item.tool}\n{item.name}".encode(errors="backslashreplace").decode()
        return key_hash(self._store.tenant, name)

    def _token(self, item: ImportedItem) -> str:
        return f"r{self._key(item)[:16]}"


def _lineage(items: list[ImportedItem]) -> dict[str, tuple[str, int]]:
    """For each name, its furthest ancestor and how far that is."""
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
