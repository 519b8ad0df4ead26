"""Give a task back, to be claimed again no sooner than a given time."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.model import lifecycle
from postbox.model.lifecycle import Actor, Move
from postbox.model.location import READY
from postbox.model.task import Task
from postbox.model.times import iso
from postbox.tasks import finishing


def postpone(
    context: Context, task_id: str, owner: str, note: str, delay_ms: int, failed: bool
) -> Task:
    """With `failed`, an attempt is counted, and the task dies if that was its last."""

    def plan(task: Task, actor: Actor, text: str) -> Move | None:
        if failed:
            move = lifecycle.fail(task, actor, text, True)
        else:
            move = lifecycle.release(task, actor, text)
        if move and move.destination.state == READY:
            move.envelope = move.envelope.updated({"not_before": iso(actor.now_ms + delay_ms)})
        return move

    return finishing.finish(context, task_id, owner, note, "fail" if failed else "release", plan)
