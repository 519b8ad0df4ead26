"""Keep tasks from waiting for each other."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter

from postbox.errors import UsageError
from postbox.model.location import DONE
from postbox.model.names import short_id
from postbox.model.text import one_line
from postbox.store import finding, turns
from postbox.tasks.obstacles import whole_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from contextlib import AbstractContextManager

    from postbox.context.context import Context


def turn(context: Context) -> AbstractContextManager[None]:
    """Hold this from `refuse` until the change is made: two changes may make a cycle together."""
    return turns.turn(context.store, "blockers")


def refuse(context: Context, blockers: Mapping[str, list[str]]) -> None:
    """Raise UsageError if these tasks, given these blockers, would wait in a cycle."""
    store, unread = context.store, list(blockers)
    graph: dict[str, list[str]] = {}
    while unread:
        if (task_id := unread.pop()) in graph:
            continue
        names = blockers.get(task_id)
        if names is None:
            found = finding.find(store, task_id)
            names = found.task.blocked_by if found and found.task.state != DONE else []
        graph[task_id] = [whole for name in names if (whole := whole_id(store, name))]
        unread += graph[task_id]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = one_line(" waits for ".join(map(short_id, reversed(error.args[1]))), 300)
        raise UsageError(f"that would make a cycle: {cycle}", "Nothing was changed.") from None
