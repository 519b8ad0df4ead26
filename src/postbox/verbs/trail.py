"""The `log` verb, which prints the audit trail."""

from __future__ import annotations

from postbox.model.names import display, short_id
from postbox.model.text import one_line
from postbox.model.times import clock_time, read_time
from postbox.verbs.spec import Call, Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def log(call: Call, *, item_id: str | None, follow: bool) -> Result:
    events = call.box.log(item_id, follow=follow)

    def line(event: dict[str, Any]) -> str:
        field = {key: one_line(str(value)) for key, value in event.items() if value}.get
        when = clock_time(read_time(field("at")) or 0, call.box.now_ms())
        what = short_id(field("id", "")) or field("name") or field("topic", "")
        to = field("target") and f"to {display(field('target'))}: {field('subject')}"
        to = to or (field("event") == "move" and f"to {field('lane')}") or None
        who = display(field("address") or field("session"))
        return f"{when}  {field('event', ''):<10} {what}  {who} {to or ''}".rstrip()

    result = Result(lambda: {"events": events}, lambda: map(line, events))
    result.feed = events if follow else None
    return result
