"""Take a task from whoever holds it, or out of `dead/`, and stop its run."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import Reader
from postbox.errors import AlreadyClaimed
from postbox.model import lifecycle
from postbox.model.location import REPORTED
from postbox.model.names import short_id
from postbox.model.summary import summary_of
from postbox.model.task import Claim, Task
from postbox.store import commit
from postbox.tasks import addressing, claiming, moves, runs
from postbox.tasks.obstacles import finished_blockers


def take_over(context: Context, task_id: str, reader: Reader, ttl_ms: int, force: bool) -> Claim:
    """The task's sender may do this, as may a reader of its target."""
    # The task moves first, so that its worker cannot count the stopped run as a failure.
    for _ in range(commit.ATTEMPTS):
        if (task := make_next_move(context, task_id, reader, ttl_ms, force)).holder:
            break
    else:
        raise moves.kept_moving(task_id, AlreadyClaimed)
    if not runs.end_leftover_runs(context, task_id):
        context.store.warn(f"a process of the last run of {short_id(task_id)} could not be ended")
    return Claim(task, finished_blockers(context.store, task))


def make_next_move(
    context: Context, task_id: str, reader: Reader, ttl_ms: int, force: bool
) -> Task:
    def plan(task: Task) -> lifecycle.Move | None:
        if task.state not in REPORTED and task.holder != reader.owner:
            is_free = force or reader.sent(summary_of(task))
            audience = None if is_free else claiming.enforced_audience(context, reader.owner)
            addressing.require_here(context.store, task)
            claiming.require_addressed(context, task, audience, take_over=True)
            # A person need not sit out a worker's backoff.
            claiming.require_unblocked(context, task, ignore_start_time=True)
        return lifecycle.take_over(task, context.actor(reader.owner), ttl_ms)

    return moves.change(context, task_id, plan, AlreadyClaimed)
