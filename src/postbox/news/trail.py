"""Read the audit trail, and follow it."""

from __future__ import annotations

from postbox.store.audit import Tail

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from postbox.context.context import Context

_POLL_S = 0.1


def events(context: Context, item_id: str | None, *, follow: bool) -> Iterator[dict[str, Any]]:
    tail = Tail(context.store)
    while True:
        for event in tail.events():
            if isinstance(event, dict) and context.sees(str(event.get("tenant"))):
                if item_id in (None, event.get("id")):
                    yield event
        if not follow:
            return
        context.start_due_work()
        context.store.clock.sleep(_POLL_S)
