"""The audit trail: a line of JSON per event, appended after the event and never synced."""

from __future__ import annotations

import time

from postbox.model.history import (
    ACCEPTED,
    CANCELLED,
    EDITED,
    LAPSED,
    MOVED,
    REJECTED,
    RELEASED,
    RETRIED,
    SUPERSEDED,
    TAKEN_OVER,
)
from postbox.model.location import CLAIMED, DONE, REVIEW
from postbox.model.task import Task, field_text
from postbox.model.times import iso
from postbox.runtime.packages import dump_json
from postbox.store.layout import AUDIT, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any


CURRENT = "log.jsonl"
ROTATE_AT = 10_000_000
_EVENTS = {
    CLAIMED: "claim",
    TAKEN_OVER: "release",
    REVIEW: "report",
    DONE: "report",
    ACCEPTED: "accept",
    REJECTED: "reject",
    MOVED: "move",
    EDITED: "edit",
    RELEASED: "release",
    LAPSED: "lapse",
    CANCELLED: "cancel",
    SUPERSEDED: "supersede",
    RETRIED: "retry",
}


def record(store: Store, event: str, session: str, address: str | None, **facts: object) -> None:
    """The event has happened, so a log that cannot be written is only a warning."""
    line = {"at": iso(store.clock.now_ms()), "event": event, "tenant": store.tenant}
    text = dump_json({**line, "session": session, "address": address, **facts})
    data = text.encode(errors="replace") + b"\n"
    path = f"{store.root}/{AUDIT}/{CURRENT}"
    try:
        if not store.has_audit:
            store.directory(AUDIT)
            store.has_audit = True
        if store.disk.append(path, data) >= ROTATE_AT:
            _rotate(store, path)
    except OSError as error:
        store.has_audit = False
        store.warn(f"that {event} is missing from the audit log ({error.strerror})")


def record_sent(store: Store, event: str, sent: Task) -> None:
    facts = {"id": sent.id, "tenant": sent.tenant, "target": sent.target, "subject": sent.subject}
    record(store, event, field_text(sent, "source_session"), sent.source, **facts)


def record_move(store: Store, before: Task, after: Task) -> None:
    fields = after.envelope.fields
    if len(before.history) == len(after.history):
        if before.notes == after.notes:
            return  # Only its usage or its start time was set.
        event, last = "note", fields["notes"][-1]
    else:
        last = fields["status_history"][-1]
        reason = None if after.state == CLAIMED else last.get("reason")
        event = _EVENTS.get(reason or after.state, "fail")
    facts = {"id": after.id, "tenant": after.tenant, "state": after.state}
    if "lane" in last:
        facts["lane"] = after.lane
    if "target" in last:
        facts.update(target=after.target, subject=after.subject)
    record(store, event, last["by"], last.get("address"), **facts)


def position(store: Store) -> int:
    """A number that changes with every event."""
    try:
        time_ns, size = store.disk.extent_of(f"{store.root}/{AUDIT}/{CURRENT}")
    except FileNotFoundError:
        return len(rotated(store))
    return time_ns << 32 | size


def rotated(store: Store) -> list[str]:
    """The paths of the rotated logs, oldest first."""
    names = sorted(store.disk.names(store.path(AUDIT)))
    return [store.path(AUDIT, n) for n in names if n.endswith(".jsonl") and n[:1].isdigit()]


def events_in(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    import json

    for line in lines:
        # A line that a full disk cut short runs into the next one.
        try:
            yield json.loads(line[max(0, line.rfind(b'{"at": "')) :])
        except (ValueError, RecursionError):
            continue


class Tail:
    """Reads new events, across rotations. `read` holds its offsets, which the caller may save."""

    def __init__(self, store: Store, read: dict[str, int] | None = None) -> None:
        self._store = store
        self.read = {} if read is None else read

    def events(self) -> Iterator[dict[str, Any]]:
        return events_in(self._lines())

    def skip_to_end(self) -> None:
        for _ in self._lines():
            pass

    def _lines(self) -> Iterator[bytes]:
        store = self._store
        for path in (*rotated(store), store.path(AUDIT, CURRENT)):
            try:
                yield from store.disk.new_lines(path, self.read)
            except FileNotFoundError:
                continue


def _rotate(store: Store, path: str) -> None:
    name = f"{time.time_ns()}.{store.disk.new_token()}.jsonl"
    try:
        store.disk.rename(path, store.path(AUDIT, name))
    except FileNotFoundError:
        pass  # Another writer rotated it at the same moment.
