"""List the summaries of the tasks in one state."""

from __future__ import annotations

from postbox.model.location import CLAIMED, READY
from postbox.store import catalog, reading
from postbox.store.bookmarks import Bookmark
from postbox.tasks.obstacles import Obstacles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from postbox.context.context import Context
    from postbox.model.summary import Summary
    from postbox.model.task import Task
    from postbox.pulse import Pulse


def summaries(
    context: Context,
    state: str,
    wanted: list[str] | None,
    deadline: float | None = None,
    bookmark: Bookmark | None = None,
) -> Iterator[Summary]:
    found = catalog.scan(context.store, state, wanted, deadline, bookmark)
    tenant = context.config.tenant
    return found if tenant is None else (summary for summary in found if summary.tenant == tenant)


def bookmark_for(context: Context, *question: object) -> Bookmark:
    return Bookmark(context.store, context.config.tenant, *question)


def outstanding(
    context: Context,
    state: str,
    wanted: list[str],
    is_outstanding: Callable[[Summary], bool],
    question: object,
    deadline: float | None = None,
) -> Iterator[Summary]:
    """The summaries that pass the test, at a cost that follows what is new.

    A done task or a message that has once failed it is not tried again. So `question` and `wanted`
    together must name all that the test depends on, apart from receipts and the passing of time.
    """
    bookmark = bookmark_for(context, question, state, sorted(wanted))
    for summary in summaries(context, state, wanted, deadline, bookmark):
        if is_outstanding(summary):
            bookmark.hold()
            yield summary
    bookmark.save()


def watch_due_times(context: Context, pulse: Pulse) -> None:
    """No file changes when a task becomes overdue, so the pulse must wake for that."""
    for state in (READY, CLAIMED):
        for summary in summaries(context, state, None):
            if summary.due_ms > pulse.taken_ms:
                pulse.wake_at(summary.due_ms)


def freed_by(context: Context, task_id: str) -> list[Task]:
    """The tasks that waited for this one and can be claimed now."""
    obstacles = Obstacles(context.store)
    locations = [
        summary.location
        for summary in summaries(context, READY, [task_id])
        if task_id in summary.blocked_by and not obstacles.before(summary)
    ]
    return sorted(reading.read_all(context.store, locations), key=lambda task: task.id)
