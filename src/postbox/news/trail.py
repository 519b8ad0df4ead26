"""Read the audit trail, and follow it."""

from __future__ import annotations

from postbox.store import audit_index
from postbox.store.audit import Tail

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from postbox.context.context import Context

_POLL_S = 0.1


def events(context: Context, item_id: str | None, *, follow: bool) -> Iterator[dict[str, Any]]:
    store, tail = context.store, Tail(context.store)
    while True:
        for event in audit_index.about(store, item_id) if item_id and not follow else tail.events():
            if isinstance(event, dict) and context.sees(str(event.get("tenant"))):
                if item_id in (None, event.get("id")):
                    yield event
        if not follow:
            return
        context.start_due_work()
        store.clock.sleep(_POLL_S)
