"""Give a verdict on reported work, move a task to another lane, or reassign it."""

from __future__ import annotations

from postbox.errors import Blocked, Command, Fix, Flag, UsageError
from postbox.model import lanes, lifecycle
from postbox.model.change import is_unlanded
from postbox.model.lifecycle import Move
from postbox.model.location import DEAD, DOING, DONE, LANES, REVIEW, TODO
from postbox.model.matching import Audience
from postbox.model.names import address_key, short_id
from postbox.model.summary import summary_of
from postbox.model.task import Task, location_of
from postbox.model.text import listed, one_line, require_text
from postbox.tasks import addressing, moves
from postbox.tasks.delivery import record_seen
from postbox.tasks.obstacles import Obstacles, finished_blockers, whole_id
from postbox.tasks.posting import accepted_text
from postbox.tasks.sending import task_address

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from postbox.context.context import Context
    from postbox.context.reader import Reader


def judge(
    context: Context,
    reader: Reader,
    task_id: str,
    reason: str,
    typed: str | None,
    *,
    force: bool,
    revision: str | None,
) -> Task:
    note = accepted_text(context, typed or "")

    def plan(task: Task) -> Move | None:
        may_judge = force or _may_judge(reader, task)
        return lanes.verdict(task, context.actor(reader.owner), reason, note, may_judge)

    return _change(context, reader, task_id, revision, plan)


def move(
    context: Context,
    reader: Reader,
    task_id: str,
    typed_lane: str | None,
    to: str | None,
    *,
    force: bool,
    revision: str | None,
) -> Task:
    if typed_lane is None and to is None:
        fix = Fix(f"Name one of {listed([*LANES], 'or')}, or add ", Flag("to", "TARGET"), ".")
        raise UsageError("move needs a lane or a new target", fix)
    lane = None if typed_lane is None else _lane_named(typed_lane)
    target = None if to is None else task_address(context, to, force=force)

    def plan(task: Task) -> Move | None:
        addressing.refuse_forwarding(context.store, task, target)
        actor = context.actor(reader.owner)
        starts = task.lane in (TODO, DEAD) and lane not in (None, TODO)
        fields = _cleared_to_start(context, task, force=force) if starts else {}
        if force and lane == task.lane == TODO:
            fields = _freed_of_unlanded(context, task)
        if lane == DOING and task.lane in (TODO, DOING) and _should_claim(reader, task, target):
            cleared = Task(task.envelope.updated(fields), location_of(task), task.path)
            return lifecycle.claim(cleared, actor, context.config.lease_ms)
        may_judge = force or _may_judge(reader, task)
        return lanes.move(
            task, actor, lane, target, force=force, may_judge=may_judge, fields=fields
        )

    return _change(context, reader, task_id, revision, plan)


def _change(
    context: Context,
    reader: Reader,
    task_id: str,
    revision: str | None,
    plan: Callable[[Task], Move | None],
) -> Task:
    def checked(task: Task) -> Move | None:
        moves.require_revision(task, revision)
        return plan(task)

    task = moves.change(context, task_id, checked)
    if task.state in (REVIEW, DONE) and not task.repeated:
        record_seen(context.store, reader, [task])
    return task


def _lane_named(typed: str) -> str:
    lane = require_text(typed, "a lane").strip().lower()
    if lane not in LANES:
        other = Fix(Flag("to"), " names a target")
        if lane == DEAD:
            other = Fix(Command("cancel"), " withdraws a task")
        cause = f'"{one_line(typed, 40)}" is not a lane'
        raise UsageError(cause, Fix(f"Use {listed([*LANES], 'or')}; ", *other.parts, "."))
    return lane


def _is_boss(reader: Reader) -> bool:
    return address_key(reader.address) == lanes.BOSS


def _may_judge(reader: Reader, task: Task) -> bool:
    return not task.source or _is_boss(reader) or reader.sent(summary_of(task))


def _should_claim(reader: Reader, task: Task, target: str | None) -> bool:
    """An agent that starts its own task claims it. The boss has no hooks to renew a lease."""
    if _is_boss(reader) or (target and address_key(target) != address_key(task.target)):
        return False
    return Audience(reader.message_keys, reader.audience.folder).accepts(task.target)


def _freed_of_unlanded(context: Context, task: Task) -> dict[str, Any]:
    """Return fields with which a landing worker takes the task, though a blocker has not landed."""
    waived = [each.id for each in finished_blockers(context.store, task) if is_unlanded(each)]
    kept = [name for name in task.blocked_by if whole_id(context.store, name) not in waived]
    related = [*(task.envelope.fields.get("related") or ()), *waived]
    return {"blocked_by": kept, "related": related} if waived else {}


def _cleared_to_start(context: Context, task: Task, *, force: bool) -> dict[str, Any]:
    """Return fields that unblock the task so that it can be claimed. Unblocking needs `force`."""
    if not (obstacle := Obstacles(context.store).before(task)):
        return {}
    if not force:
        cause = f"{short_id(task.id)} {obstacle.text}"
        fix = Fix("To go ahead without waiting, add ", Flag("force"), ".")
        raise Blocked(cause, fix, id=task.id)
    done = [each.id for each in finished_blockers(context.store, task) if each.state == DONE]
    related = task.envelope.fields.get("related") or ()
    waived = [name for name in task.blocked_by if name not in done]
    return {"not_before": None, "blocked_by": done, "related": [*related, *waived]}
