"""Turns an event in the audit trail into the body of a post."""

from __future__ import annotations

from typing import Any

from postbox.desk import Desk
from postbox.model.location import REPORTED
from postbox.model.message import Message
from postbox.model.names import address_key, is_id
from postbox.model.task import Task, is_scheduled
from postbox.model.text import one_line
from postbox.model.times import iso
from postbox.news import unread
from postbox.runtime.packages import new_id

_FOR_TARGET = (
    *("send", "tell", "reply", "cancel", "supersede"),
    *("retry", "accept", "reject", "move", "edit"),
)
# These happen to a session, and are not its own doing.
_UNASKED = ("lapse", "dialog", "idle", "working")
_FOR_SENDER = ("claim", "renew", "note", "report", "release", "fail", "ack", *_UNASKED)
_FOR_NOBODY = ("lock", "unlock", "register", "unregister", "join", "leave", "pause", "resume")
EVENTS = (*_FOR_TARGET, *_FOR_SENDER, *_FOR_NOBODY)

_FACTS = (
    *("id", "tenant", "session", "address", "state", "target", "subject", "name", "topic"),
    *("folder", "pane", "terminal"),
)
_MAX_FACT_LENGTH, _MAX_TEXT_LENGTH, _MAX_COUNTED = 1024, 100_000, 16


class Payloads:
    """Builds one link's payloads during one read of the log. Empty filters match everything."""

    def __init__(self, box: Desk, addressees: list[str], events: list[str]) -> None:
        self._box, self._addressees, self._events = box, addressees, events
        self._unread: dict[str, int] = {}

    def of(self, event: object) -> dict[str, Any] | None:
        """Returns None if the event is filtered out or malformed: anyone can write to the log."""
        tenant = self._box.config.tenant
        if not isinstance(event, dict) or tenant not in (None, event.get("tenant")):
            return None
        kind = str(event.get("event"))
        is_word = kind.isascii() and kind.isidentifier() and len(kind) <= 40
        if not is_word or (self._events and kind not in self._events):
            return None
        data: dict[str, Any] = {
            key: one_line(str(event[key]), _MAX_FACT_LENGTH) for key in _FACTS if event.get(key)
        }
        item = _item_of(self._box, data)
        if item:
            data = {"source": item.source, "target": item.target, "subject": item.subject, **data}
        own = _own_address(kind, item, data.get("session")) if item else ""
        others = (key for key in _addressees_of(kind, item, data) if key != own)
        to = [key for key in others if key in (self._addressees or [key])]
        if self._addressees and not to:
            return None
        data.update(to=to, unread={key: self._count(key) for key in to[:_MAX_COUNTED]})
        return _payload(kind, one_line(str(event.get("at")), 40), data)

    def _count(self, key: str) -> int:
        if key not in self._unread:
            self._unread[key] = unread.count(self._box.context, key)
        return self._unread[key]


def with_texts(box: Desk, payload: dict[str, Any]) -> dict[str, Any]:
    """The texts are added as a post leaves, so that a long backlog stays a small file."""
    if not (item := _item_of(box, payload["data"])):
        return payload
    texts = {"body": item.body}
    if isinstance(item, Task) and item.state in REPORTED:
        texts["outcome"] = item.outcome or ""
    data = {**payload["data"], **{key: text[:_MAX_TEXT_LENGTH] for key, text in texts.items()}}
    if any(len(text) > _MAX_TEXT_LENGTH for text in texts.values()):
        data["cut"] = True
    return {**payload, "data": data}


def ping(now_ms: int) -> dict[str, Any]:
    return _payload("ping", iso(now_ms), {"to": [], "unread": {}})


def _payload(kind: str, timestamp: str, data: dict[str, Any]) -> dict[str, Any]:
    return {"id": new_id(), "type": kind, "timestamp": timestamp, "data": data}


def _item_of(box: Desk, data: dict[str, Any]) -> Task | Message | None:
    return box.item_if_readable(data["id"]) if is_id(data.get("id", "")) else None


def _own_address(kind: str, item: Task | Message, session: str | None) -> str:
    """The sender's address, if the event is its own doing. A post would make it wake itself."""
    sender = address_key(item.source or "")
    if kind in ("send", "tell", "reply"):
        return "" if isinstance(item, Task) and is_scheduled(item) else sender
    is_by_sender = session == item.envelope.fields.get("source_session") and kind not in _UNASKED
    return sender if is_by_sender and address_key(item.target) == sender else ""


def _addressees_of(kind: str, item: Task | Message | None, data: dict[str, Any]) -> list[str]:
    if kind in _FOR_TARGET and isinstance(item, Message):
        return item.recipients
    address = data.get("source" if kind in _FOR_SENDER else "target")
    return [address_key(address)] if address else []
