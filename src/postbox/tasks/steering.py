"""Cancel or retry a task. Neither needs a claim on it."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.model import lifecycle
from postbox.model.names import short_id
from postbox.model.task import Task
from postbox.tasks import moves
from postbox.tasks.posting import accepted_text


def cancel(
    context: Context,
    task_id: str,
    owner: str,
    note: str,
    revision: str | None = None,
    *,
    also_failed: bool = False,
) -> Task:
    """With `also_failed`, a task that has failed is cancelled too, and no longer needs a person."""
    text = accepted_text(context, note)

    def plan(task: Task) -> lifecycle.Move | None:
        moves.require_revision(task, revision)
        end = lifecycle.waive if also_failed and task.dead_reason else lifecycle.cancel
        return end(task, context.actor(owner), text)

    return moves.change(context, task_id, plan)


def retry(context: Context, task_id: str, owner: str, revision: str | None = None) -> Task:
    successors: list[str] = []

    def plan(task: Task) -> lifecycle.Move | None:
        moves.require_revision(task, revision)
        successors[:] = filter(None, [lifecycle.successor_of(task)])
        return lifecycle.retry(task, context.actor(owner))

    task = moves.change(context, task_id, plan)
    for successor in map(short_id, successors):
        context.store.warn(f"{successor} had replaced {short_id(task_id)}, and is not withdrawn")
    return task
