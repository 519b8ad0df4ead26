"""Cancel or retry a task. Neither needs a claim on it."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.model import lifecycle
from postbox.model.task import Task
from postbox.tasks import moves
from postbox.tasks.posting import accepted_text


def cancel(
    context: Context, task_id: str, owner: str, note: str, revision: str | None = None
) -> Task:
    text = accepted_text(context, note)

    def plan(task: Task) -> lifecycle.Move | None:
        moves.require_revision(task, revision)
        return lifecycle.cancel(task, context.actor(owner), text)

    return moves.change(context, task_id, plan)


def retry(context: Context, task_id: str, owner: str, revision: str | None = None) -> Task:
    def plan(task: Task) -> lifecycle.Move | None:
        moves.require_revision(task, revision)
        return lifecycle.retry(task, context.actor(owner))

    return moves.change(context, task_id, plan)
