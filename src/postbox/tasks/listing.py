"""List the summaries of the tasks in one state."""

from __future__ import annotations

from postbox.model.location import CLAIMED, READY
from postbox.store import catalog, reading
from postbox.tasks.obstacles import Obstacles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.context.context import Context
    from postbox.model.summary import Summary
    from postbox.model.task import Task
    from postbox.pulse import Pulse


def summaries(
    context: Context, state: str, wanted: list[str] | None, deadline: float | None = None
) -> Iterator[Summary]:
    found = catalog.scan(context.store, state, wanted, deadline)
    tenant = context.config.tenant
    return found if tenant is None else (summary for summary in found if summary.tenant == tenant)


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
