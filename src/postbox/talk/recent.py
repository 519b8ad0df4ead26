"""List recent ids and groups for completion. Nothing is moved or marked."""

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
    """Return the newest items with this short id prefix; with `reader`, only those for it."""
    context.open()
    locations = (each for state in states for each in _locations(context, state, reader))
    matches = [each for each in locations if short_id(each.task_id).startswith(beginning)]
    matches.sort(key=lambda location: location.task_id, reverse=True)
    tasks = (task for task in reading.read_all(context.store, matches) if context.sees(task.tenant))
    return [task for task, _ in zip(tasks, range(_MAX_ITEMS))]


def open_groups(context: Context) -> list[str]:
    context.open()
    summaries = (s for st in (READY, CLAIMED, DEAD) for s in listing.summaries(context, st, None))
    return sorted({summary.group for summary in summaries} - {""})


def _locations(context: Context, state: str, reader: Reader | None) -> Iterator[Location]:
    if reader is None:
        names = context.store.disk.names(context.store.path(state))
        return filter(None, (location_named(state, name) for name in names))
    if state == MESSAGES:
        return (Location(MESSAGES, waiting) for waiting in MessageInbox(context, reader).waiting())
    summaries = listing.summaries(context, state, target_needles(reader.audience))
    return (summary.location for summary in summaries if reader.audience.accepts(summary.target))
