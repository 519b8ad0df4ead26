"""A replacement takes its task's place: its blockers, its group and its dependents."""

from __future__ import annotations

from postbox.errors import PostboxError, UsageError
from postbox.model import lifecycle
from postbox.model.location import DEAD, DONE, READY
from postbox.model.names import short_id
from postbox.model.task import PLAN_FIELD, Task, location_of
from postbox.store import finding
from postbox.tasks import listing, moves
from postbox.tasks.obstacles import whole_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.context.context import Context


def inherited(context: Context, replaced: dict[str, Task], after: list[str]) -> dict[str, Any]:
    """The fields that a task takes from those that it replaces. Raises if it may not."""
    if replaced.keys() & after:
        raise UsageError("a task cannot wait for one that it supersedes", "Drop one of the two.")
    names: list[str] = []
    for old in replaced.values():
        lifecycle.refuse_if_landing(old, "replace")
        names += (whole_id(context.store, name) or name for name in old.blocked_by)
    blockers = [name for name in dict.fromkeys((*names, *after)) if name not in replaced]
    if after or len(replaced) > 1:
        from postbox.tasks import cycles

        # Whatever waits for the old tasks will wait for the new one, so they can stand in for it.
        cycles.refuse(context, dict.fromkeys(replaced, blockers))
    group = next((old.group for old in replaced.values() if old.group), None)
    fields: dict[str, Any] = {"blocked_by": blockers, "group": group}
    plans = [old.envelope.fields.get(PLAN_FIELD) for old in replaced.values() if old.group == group]
    if plans := [plan for plan in plans if isinstance(plan, dict)]:
        items = " ".join(str(plan.get("items")) for plan in plans if plan)
        fields[PLAN_FIELD] = {**(plans[0] or {}), "items": items}
    return fields


def replace(context: Context, old_id: str, successors: list[str], owner: str) -> None:
    """The dependents go first, so that a crash leaves none waiting for a task that is dead."""

    def plan(old: Task) -> lifecycle.Move | None:
        return lifecycle.supersede(old, context.actor(owner), successors[0])

    try:
        hand_over(context, old_id, successors)
        old = moves.change(context, old_id, plan)
    except (PostboxError, OSError) as error:
        # The new task is already queued, so warn instead of failing the send.
        context.store.warn(f"{short_id(old_id)} was not withdrawn ({error}); use postbox cancel")
        return
    if (other := lifecycle.successor_of(old)) and other != successors[0]:
        _warn_of_earlier_replacement(context, old, other, successors[0])
    if old.state == DONE:
        landed = f", and has landed as {old.landed_commit[:7]}" if old.landed_commit else ""
        context.store.warn(f"{short_id(old_id)} was already done{landed}; it keeps its outcome")


def _warn_of_earlier_replacement(context: Context, old: Task, earlier: str, new: str) -> None:
    first, second = (finding.find(context.store, task_id) for task_id in (earlier, new))
    # One send to several targets replaces a task with several of the same text.
    if first and second and first.task.body != second.task.body:
        short = short_id(earlier)
        context.store.warn(
            f"{short} had already replaced {short_id(old.id)}, and is left as it is; to replace "
            f"that one, cancel {short_id(new)} and send it with --supersedes {short}"
        )


def hand_over(context: Context, old_id: str, successors: list[str]) -> None:
    """Make the tasks that wait for one task, or would after a retry, wait for others instead."""

    def is_old(name: str) -> bool:
        return len(name) >= 8 and old_id.endswith(name.lower())

    def plan(task: Task) -> lifecycle.Move | None:
        if task.state not in (READY, DEAD) or not any(map(is_old, task.blocked_by)):
            return None
        names = (
            new for name in task.blocked_by for new in (successors if is_old(name) else [name])
        )
        blockers = [name for name in dict.fromkeys(names) if name != task.id]
        return lifecycle.Move(location_of(task), task.envelope.updated({"blocked_by": blockers}))

    for state in (READY, DEAD):
        for summary in list(listing.summaries(context, state, [short_id(old_id)])):
            if any(map(is_old, summary.blocked_by)):
                moves.change(context, summary.location.task_id, plan)
