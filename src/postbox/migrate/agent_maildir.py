"""agent-maildir: a Maildir for each agent, of mails whose body is JSON."""

from __future__ import annotations

import email
import json

from postbox.migrate.import_set import ImportedAgent, address, text_of, without
from postbox.model.imported import ACKNOWLEDGED, SENT, ImportedItem
from postbox.model.location import MESSAGES
from postbox.model.message import TOPIC

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.migrate.import_set import ImportSet

TOOL = "agent-maildir"
_AGENTS, _SUBSCRIPTIONS = "registry/agents.json", "registry/subscriptions.json"
_UNDELIVERED = {"tmp": "its delivery was never finished", "bad": "its own tool could not read it"}


def is_in(haul: ImportSet) -> bool:
    return haul.has("protocol.json") and (haul.has("mailboxes") or haul.has("registry"))


def read(haul: ImportSet) -> None:
    with haul.reading(_AGENTS):
        for name, card in haul.json(_AGENTS)["agents"].items():
            haul.members[address(name)] = ImportedAgent(
                text_of(card["harness"]), text_of(card["role"])
            )
    with haul.reading(_SUBSCRIPTIONS):
        for entry in haul.json(_SUBSCRIPTIONS)["subscriptions"]:
            member = haul.members.setdefault(address(entry["agent"]), ImportedAgent())
            member.topics.append(text_of(entry["pattern"]))
    for box in haul.paths("mailboxes"):
        for folder, standing in (("new", SENT), ("cur", ACKNOWLEDGED)):
            for path in haul.paths(f"{box}/Maildir/{folder}"):
                with haul.reading(path):
                    _take_copy(haul, path, address(box.partition("/")[2]), standing)
        for folder, why in _UNDELIVERED.items():
            haul.skipped += [(path, why) for path in haul.paths(f"{box}/Maildir/{folder}")]
    for lease in (path for path in haul.paths("leases") if path.endswith(".json")):
        haul.remarks.append((lease, "not imported: its holder can take it by postbox lock acquire"))
    read_here = ("protocol.json", "registry", "mailboxes", "leases")
    haul.leave_all_but(read_here, "not imported: the tool's own log or sessions")


def _take_copy(haul: ImportSet, path: str, recipient: str, standing: str) -> None:
    """Each recipient has a copy of one message."""
    body = email.message_from_string(haul.text(path).lstrip()).get_payload(decode=True)
    mail = json.loads(body if isinstance(body, bytes) else b"")
    if mail["version"] != 1:
        raise ValueError("its version is not 1")
    # The tool answers each acknowledgement with a mail. Here a plain one is only a receipt.
    if mail["type"] == "ack" and without(mail["content"]) == {"status": "processed"}:
        standing = ACKNOWLEDGED
    if mail["id"] not in haul.items:
        haul.add(_message(haul, path, mail))
    haul.items[mail["id"]].receipts[recipient] = standing


def _message(haul: ImportSet, path: str, mail: dict[str, Any]) -> ImportedItem:
    topic, content = text_of(mail.get("topic")), without(mail["content"])
    said = [text_of(content.pop("summary", None))]
    said += [f"{key}: {text_of(value)}" for key, value in content.items()]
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
        "\n\n".join(said),
        haul.time(mail["created_at"], path),
        parent=text_of(mail.get("reply_to")),
        rest=without(mail, "version", "sender", "recipients", "subject", "content"),
    )
