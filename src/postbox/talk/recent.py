"""A quick look at what a person may be about to name. It moves and marks nothing."""

from __future__ import annotations

from postbox.context.reader import Reader, target_needles
from postbox.model.location import CLAIMED, DEAD, MESSAGES, READY, Location, location_named
from postbox.model.names import short_id
from postbox.store import reading
from postbox.talk.message_inbox import MessageInbox
from postbox.tasks import listing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.context.context import Context
    from postbox.model.task import Task

_MAX_ITEMS = 40


def items(
    context: Context, states: Iterable[str], beginning: str, reader: Reader | None
) -> list[Task]:
    """The newest whose short ids begin so; given a reader, only those that wait for it."""
    context.open()
    locations = (p for state in states for p in _places(context, state, reader))
    fitting = [
        location for location in locations if short_id(location.task_id).startswith(beginning)
    ]
    fitting.sort(key=lambda location: location.task_id, reverse=True)
    tasks = reading.read_all(context.store, fitting)
    return [
        task for task, _ in zip((t for t in tasks if context.sees(t.tenant)), range(_MAX_ITEMS))
    ]


def open_groups(context: Context) -> list[str]:
    context.open()
    summaries = (s for st in (READY, CLAIMED, DEAD) for s in listing.summaries(context, st, None))
    return sorted({summary.group for summary in summaries} - {""})


def _places(context: Context, state: str, reader: Reader | None) -> Iterator[Location]:
    if reader is None:
        names = context.store.disk.names(context.store.path(state))
        return filter(None, (location_named(state, name) for name in names))
    if state == MESSAGES:
        return (Location(MESSAGES, waiting) for waiting in MessageInbox(context, reader).waiting())
    summaries = listing.summaries(context, state, target_needles(reader.audience))
    return (summary.location for summary in summaries if reader.audience.accepts(summary.target))
