"""A task or message imported from another tool, and its conversion to an envelope."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from postbox.model.envelope import SCHEMA_VERSION, Envelope
from postbox.model.history import CANCELLED, FAILED, MOVED
from postbox.model.location import (
    CLAIMED,
    DEAD,
    DOING,
    DONE,
    MESSAGES,
    READY,
    REPORTED,
    REVIEW,
    TODO,
)
from postbox.model.names import address_key, check_name
from postbox.model.task import PRIORITIES, outcome_section
from postbox.model.text import one_line, stored
from postbox.model.times import iso

SENT, READ, ACKNOWLEDGED = "sent", "read", "acknowledged"
# The session id in imported history, so that no real session mistakes that history for its own.
MIGRATE = "migrate"
_STATES = {TODO: READY, DOING: READY, FAILED: DEAD, CANCELLED: DEAD}
_MAX_SUBJECT_LENGTH = 1000


@dataclass
class ImportedItem:
    """`name` is the item's id in the other tool. Other items refer to it by that id."""

    tool: str
    name: str
    where: str
    """The file or row that the item was read from, for display."""
    stage: str
    """A lane, `failed`, `cancelled` or `messages`."""
    source: str
    target: str
    subject: str
    body: str
    created_ms: int
    changed_ms: int = 0
    outcome: str = ""
    """The report, or the reason why the task is dead."""
    priority: str = ""
    due_ms: int | None = None
    group: str = ""
    notes: list[tuple[int, str, str]] = field(default_factory=list)
    """The time, author and text of each note."""
    receipts: dict[str, str] = field(default_factory=dict)
    """For each recipient of a message: SENT, READ or ACKNOWLEDGED."""
    parent: str = ""
    conversation: str = ""
    links: dict[str, list[str]] = field(default_factory=dict)
    """`blocked_by`, `supersedes` and `related`."""
    files: dict[str, str] = field(default_factory=dict)
    rest: dict[str, Any] = field(default_factory=dict)
    """The other tool's fields that have no equivalent in postbox."""
    is_brief: bool = False

    @property
    def state(self) -> str:
        return _STATES.get(self.stage, self.stage)


def envelope_of(item: ImportedItem, item_id: str, tenant: str, ties: dict[str, Any]) -> Envelope:
    """`ties` are the fields that refer to other envelopes and to attachments."""
    kind, body = "message" if item.state == MESSAGES else "brief", stored(item.body)
    subject, rest = one_line(item.subject, _MAX_SUBJECT_LENGTH), dict(item.rest)
    if subject != item.subject:
        rest["subject"] = item.subject
    fields: dict[str, Any] = {
        "schema_version": SCHEMA_VERSION,
        "id": item_id,
        "event_type": f"handoff.{kind}.created",
        "type": kind,
        "tenant_id": tenant,
        "created": iso(item.created_ms),
        "source_role": check_name(item.source, "a source"),
        "target": check_name(item.target, "a target"),
        **({"subject": subject} if subject else {}),
        **({"priority": item.priority} if item.priority in PRIORITIES else {}),
    }
    if item.state == MESSAGES:
        fields["recipients"] = ",".join(map(address_key, item.receipts))
    else:
        fields.update(_task_fields(item))
    if item.state in REPORTED:
        body = f"{body}\n\n{outcome_section(fields['outcome_ref'] or '(none)')}".lstrip("\n")
    imported = {"tool": item.tool, "id": item.name}
    return Envelope({**fields, **ties, "imported": {**imported, **rest, **imported}}, body)


def _task_fields(item: ImportedItem) -> dict[str, Any]:
    notes = [_note(at_ms, who, "addition", text) for at_ms, who, text in item.notes]
    changed_ms = item.changed_ms or item.created_ms
    if item.stage == DOING:
        notes.append(_note(changed_ms, item.target, "progress", f"Begun in {item.tool}."))
    optional = {
        "due": item.due_ms and iso(item.due_ms),
        "group": item.group,
        "notes": notes,
        "review": item.stage == REVIEW,
        "dead_reason": item.state == DEAD and item.stage,
    }
    return {
        **{key: value for key, value in optional.items() if value},
        "status": item.state,
        "lease_exp": None,
        **{key: [] for key in ("blocked_by", "supersedes", "related")},
        "outcome_ref": stored(item.outcome) or None if item.state in REPORTED else None,
        "status_history": [] if item.stage == TODO else [_last_move(item, changed_ms)],
    }


def _last_move(item: ImportedItem, at_ms: int) -> dict[str, Any]:
    """Work in progress is imported unclaimed, because no session exists to renew a lease."""
    worked = item.stage in (REVIEW, DONE, FAILED)
    move = {"at": iso(at_ms), "from": CLAIMED if worked else READY, "to": item.state, "by": MIGRATE}
    move["address"] = item.source if item.stage == CANCELLED else item.target
    if item.stage == DOING:
        return {**move, "reason": MOVED, "lane": DOING}
    if item.state == DEAD:
        return {**move, "reason": item.stage, "note": stored(item.outcome)}
    return {**move, "outcome_ref": stored(item.outcome) or None}


def _note(at_ms: int, who: str, kind: str, text: str) -> dict[str, str]:
    return {"at": iso(at_ms), "by": MIGRATE, "address": who, "kind": kind, "text": stored(text)}
