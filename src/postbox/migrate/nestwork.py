"""nestwork: each agent's outbox in a git repository, a Markdown file for each message."""

from __future__ import annotations

import re

from postbox.migrate.import_set import ImportedAgent, address, without
from postbox.model.envelope import split_envelope
from postbox.model.history import CANCELLED
from postbox.model.imported import ACKNOWLEDGED, SENT, ImportedItem
from postbox.model.location import DONE, MESSAGES, TODO
from postbox.model.message import ALL
from postbox.model.text import trim, unix_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.migrate.import_set import ImportSet

TOOL = "nestwork"
# The first is not committed, so a checkout has it only for the agents of its own machine.
_SEEN = ("local/comms/seen.txt", "comms/seen.txt")
_COMPACT_TIME = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"


def is_in(haul: ImportSet) -> bool:
    is_nest = haul.has("agents") and haul.has("queen")
    return is_nest or any(haul.has(f"{home}/outbox") for home in _homes(haul))


def read(haul: ImportSet) -> None:
    seen: dict[str, set[str]] = {}
    for home in _homes(haul):
        name = address(home.partition("/")[2])
        haul.members[name] = ImportedAgent()
        for path in [f"{home}/{place}" for place in _SEEN if haul.has(f"{home}/{place}")][:1]:
            with haul.reading(path):
                seen[name] = set(haul.text(path).split())
    for home in _homes(haul):
        archive = f"{home}/outbox/archive"
        for path in (*haul.paths(f"{home}/outbox"), *haul.paths(archive)):
            if path != archive:
                with haul.reading(path):
                    haul.add(_item(haul, path, path.startswith(f"{archive}/"), seen))
    for reply in sorted(haul.items.values(), key=lambda item: item.created_ms):
        if asked := haul.items.get(reply.parent):
            _answer(asked, reply)
    haul.remarks.append((".", "only the outboxes are imported; memory and rules stay in the nest"))


def _homes(haul: ImportSet) -> list[str]:
    homes = (home for host in haul.paths("agents") for home in haul.paths(host))
    return [home for home in homes if haul.has(f"{home}/.")]


def _item(haul: ImportSet, path: str, archived: bool, seen: dict[str, set[str]]) -> ImportedItem:
    header, _, body = split_envelope(unix_lines(haul.text(path)))
    # It looks like YAML, but nothing in it is quoted.
    pairs = (line.partition(":") for line in reversed(header.split("\n")))
    fields = {key.strip().lower(): value.strip() for key, _, value in pairs if value.strip()}
    name, source, to = fields["id"], address(fields["from"]), fields["to"]
    created_ms = haul.time(re.sub(_COMPACT_TIME, r"\1-\2-\3T\4:\5:\6", fields["created"]), path)
    readers = [member for member in haul.members if member != source]
    item = ImportedItem(
        TOOL,
        name,
        path,
        MESSAGES,
        source,
        ALL if to == ALL else address(to),
        fields.get("subject", ""),
        body,
        created_ms,
        parent=fields.get("reply_to", ""),
        conversation=fields.get("thread", ""),
        rest=without(fields, "subject"),
    )
    if fields.get("type", "").lower() == "task" and to != ALL:
        # Its agents mark a task as seen once they have acted on it.
        if name in seen.get(item.target, ()):
            item.stage = DONE
        elif archived:
            item.stage, item.outcome = CANCELLED, "Archived in nestwork without a reply."
        else:
            item.stage = TODO
        return item
    for reader in readers or [source] if to == ALL else [item.target]:
        unseen = SENT if reader in seen else haul.in_doubt(created_ms)
        item.receipts[reader] = ACKNOWLEDGED if archived or name in seen.get(reader, ()) else unseen
    return item


def _answer(asked: ImportedItem, reply: ImportedItem) -> None:
    """The reply to a task carries its result."""
    if reply.source in asked.receipts:
        asked.receipts[reply.source] = ACKNOWLEDGED
    elif asked.stage != MESSAGES and reply.source == asked.target:
        asked.stage, asked.changed_ms = DONE, reply.created_ms
        asked.outcome = trim(reply.body) or reply.subject
