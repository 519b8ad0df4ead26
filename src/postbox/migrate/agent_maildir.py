"""Read agent-maildir: a Maildir for each agent, holding emails whose body is JSON."""

from __future__ import annotations

import email
import json
from typing import Any

from postbox.migrate.import_set import ImportedAgent, ImportSet, address, text_of, without
from postbox.model.imported import ACKNOWLEDGED, SENT, ImportedItem
from postbox.model.location import MESSAGES
from postbox.model.message import TOPIC

TOOL = "agent-maildir"
_AGENTS, _SUBSCRIPTIONS = "registry/agents.json", "registry/subscriptions.json"
_UNDELIVERED = {"tmp": "its delivery was never finished", "bad": "its own tool could not read it"}


def is_in(imports: ImportSet) -> bool:
    return imports.has("protocol.json") and (imports.has("mailboxes") or imports.has("registry"))


def read(imports: ImportSet) -> None:
    with imports.reading(_AGENTS):
        for name, card in imports.json(_AGENTS)["agents"].items():
            agent = ImportedAgent(text_of(card["harness"]), text_of(card["role"]))
            imports.members[address(name)] = agent
    with imports.reading(_SUBSCRIPTIONS):
        for entry in imports.json(_SUBSCRIPTIONS)["subscriptions"]:
            member = imports.members.setdefault(address(entry["agent"]), ImportedAgent())
            member.topics.append(text_of(entry["pattern"]))
    for box in imports.paths("mailboxes"):
        for folder, receipt in (("new", SENT), ("cur", ACKNOWLEDGED)):
            for path in imports.paths(f"{box}/Maildir/{folder}"):
                with imports.reading(path):
                    _take_copy(imports, path, address(box.partition("/")[2]), receipt)
        for folder, why in _UNDELIVERED.items():
            imports.skipped += [(path, why) for path in imports.paths(f"{box}/Maildir/{folder}")]
    for lease in (path for path in imports.paths("leases") if path.endswith(".json")):
        remark = "not imported: its holder can take it again with postbox lock acquire"
        imports.remarks.append((lease, remark))
    read_here = ("protocol.json", "registry", "mailboxes", "leases")
    imports.skip_all_but(read_here, "not imported: the tool's own log or sessions")


def _take_copy(imports: ImportSet, path: str, recipient: str, receipt: str) -> None:
    """Each recipient has its own copy of a message. Import it once, with a receipt per copy."""
    body = email.message_from_string(imports.text(path).lstrip()).get_payload(decode=True)
    mail = json.loads(body if isinstance(body, bytes) else b"")
    if mail["version"] != 1:
        raise ValueError("its version is not 1")
    # The tool sends each acknowledgement as an email. A plain one needs no attention here.
    if mail["type"] == "ack" and without(mail["content"]) == {"status": "processed"}:
        receipt = ACKNOWLEDGED
    if mail["id"] not in imports.items:
        imports.add(_message(imports, path, mail))
    imports.items[mail["id"]].receipts[recipient] = receipt


def _message(imports: ImportSet, path: str, mail: dict[str, Any]) -> ImportedItem:
    topic, content = text_of(mail.get("topic")), without(mail["content"])
    paragraphs = [text_of(content.pop("summary", None))]
    paragraphs += [f"{key}: {text_of(value)}" for key, value in content.items()]
    names = list(map(address, mail["recipients"]))
    named = ",".join(names) if len(names) <= 10 else f"{len(names)} agents"
    return ImportedItem(
        TOOL,
        text_of(mail["id"]),
        path,
        MESSAGES,
        address(mail["sender"]),
        TOPIC + topic if topic not in ("", "all") and mail["type"] != "ack" else named,
        text_of(mail["subject"]),
        "\n\n".join(paragraphs),
        imports.time(mail["created_at"], path),
        parent=text_of(mail.get("reply_to")),
        rest=without(mail, "version", "sender", "recipients", "subject", "content"),
    )
