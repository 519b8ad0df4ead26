"""Read nestwork: a git repository with an outbox per agent, and a Markdown file per message."""

from __future__ import annotations

import re

from postbox.migrate.import_set import ImportedAgent, ImportSet, address, without
from postbox.model.envelope import split_envelope
from postbox.model.history import CANCELLED
from postbox.model.imported import ACKNOWLEDGED, SENT, ImportedItem
from postbox.model.location import DONE, MESSAGES, TODO
from postbox.model.message import ALL
from postbox.model.text import trim, unix_lines

TOOL = "nestwork"
# The first file is not committed, so a checkout has it only for its own machine's agents.
_SEEN = ("local/comms/seen.txt", "comms/seen.txt")
_COMPACT_TIME = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"


def is_in(imports: ImportSet) -> bool:
    is_nest = imports.has("agents") and imports.has("queen")
    return is_nest or any(imports.has(f"{home}/outbox") for home in _homes(imports))


def read(imports: ImportSet) -> None:
    seen: dict[str, set[str]] = {}
    for home in _homes(imports):
        name = address(home.partition("/")[2])
        imports.members[name] = ImportedAgent()
        if path := next(filter(imports.has, (f"{home}/{file}" for file in _SEEN)), ""):
            with imports.reading(path):
                seen[name] = set(imports.text(path).split())
    for home in _homes(imports):
        archive = f"{home}/outbox/archive"
        for path in (*imports.paths(f"{home}/outbox"), *imports.paths(archive)):
            if path != archive:
                with imports.reading(path):
                    imports.add(_item(imports, path, path.startswith(f"{archive}/"), seen))
    for reply in sorted(imports.items.values(), key=lambda item: item.created_ms):
        if asked := imports.items.get(reply.parent):
            _answer(asked, reply)
    remark = "only the outboxes are imported; memory and rules stay in the nest"
    imports.remarks.append((".", remark))


def _homes(imports: ImportSet) -> list[str]:
    homes = (home for host in imports.paths("agents") for home in imports.paths(host))
    return [home for home in homes if imports.has(f"{home}/.")]


def _item(imports: ImportSet, path: str, archived: bool, seen: dict[str, set[str]]) -> ImportedItem:
    header, _, body = split_envelope(unix_lines(imports.text(path)))
    # The header looks like YAML, but its values are never quoted.
    pairs = (line.partition(":") for line in reversed(header.split("\n")))
    fields = {key.strip().lower(): value.strip() for key, _, value in pairs if value.strip()}
    name, source, to = fields["id"], address(fields["from"]), fields["to"]
    created_ms = imports.time(re.sub(_COMPACT_TIME, r"\1-\2-\3T\4:\5:\6", fields["created"]), path)
    readers = [member for member in imports.members if member != source]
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
        # nestwork's agents mark a task as seen once they have acted on it.
        if name in seen.get(item.target, ()):
            item.stage = DONE
        elif archived:
            item.stage, item.outcome = CANCELLED, "Archived in nestwork without a reply."
        else:
            item.stage = TODO
        return item
    for reader in readers or [source] if to == ALL else [item.target]:
        unseen = SENT if reader in seen else imports.guess_receipt(created_ms)
        item.receipts[reader] = ACKNOWLEDGED if archived or name in seen.get(reader, ()) else unseen
    return item


def _answer(asked: ImportedItem, reply: ImportedItem) -> None:
    """The reply to a task carries its result."""
    if reply.source in asked.receipts:
        asked.receipts[reply.source] = ACKNOWLEDGED
    elif asked.stage != MESSAGES and reply.source == asked.target:
        asked.stage, asked.changed_ms = DONE, reply.created_ms
        asked.outcome = trim(reply.body) or reply.subject
