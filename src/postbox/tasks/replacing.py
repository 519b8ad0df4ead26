"""A replacement takes its task's place: its blockers, its group and its dependents."""

from __future__ import annotations

from itertools import chain

from postbox.errors import PostboxError, UsageError
from postbox.model import lifecycle
from postbox.model.location import DEAD, DONE, READY
from postbox.model.names import short_id
from postbox.model.task import PLAN_FIELD, Task, location_of, plan_of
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
    planned = [old for old in replaced.values() if old.group == group and plan_of(old)]
    if planned:
        items = " ".join(str(plan_of(old).get("items")) for old in planned)
        merged = {"merged": True} if planned[1:] else {}
        fields[PLAN_FIELD] = {**plan_of(planned[0]), "items": items, **merged}
        fields["review"] = any(old.needs_review for old in planned)
    return fields


def replace(context: Context, old_id: str, new_id: str, owner: str) -> None:
    """The dependents go first, so that a crash leaves none waiting for a task that is dead."""
    short, warn = short_id(old_id), context.store.warn

    def plan(old: Task) -> lifecycle.Move | None:
        return lifecycle.supersede(old, context.actor(owner), new_id)

    try:
        _hand_over(context, old_id, [new_id])
        old = moves.change(context, old_id, plan)
        if (earlier := lifecycle.successor_of(old)) not in ("", new_id):
            _share_dependents(context, short, earlier, new_id)
    except (PostboxError, OSError) as error:
        # The new task is already queued, so warn instead of failing the send.
        warn(f"{short} was not withdrawn ({error}); use postbox cancel")
        return
    if old.state == DONE:
        landed = f", and has landed as {old.landed_commit[:7]}" if old.landed_commit else ""
        warn(f"{short} was already done{landed}; it keeps its outcome")


def _share_dependents(context: Context, old: str, earlier_id: str, new_id: str) -> None:
    """Several tasks replace one, so its dependents wait for them all."""
    from postbox.tasks import cycles

    earlier, new = (finding.find(context.store, task_id) for task_id in (earlier_id, new_id))
    if not (earlier and new):
        return
    if earlier.task.body != new.task.body:  # Otherwise they are one send to several targets.
        context.store.warn(
            f"{short_id(earlier_id)} had already replaced {old}, and is not withdrawn; "
            f"if you want only this task: postbox cancel {short_id(earlier_id)}"
        )
    try:
        cycles.refuse(context, {earlier_id: [n for n in new.task.blocked_by if n != earlier_id]})
    except UsageError:
        return  # The new task waits for one of those dependents.
    _hand_over(context, earlier_id, [earlier_id, new_id])


def _hand_over(context: Context, old_id: str, successors: list[str]) -> None:
    """Make the tasks that wait for one task, or would after a retry, wait for others instead."""

    def is_old(name: str) -> bool:
        return len(name) >= 8 and old_id.endswith(name.lower())

    def plan(task: Task) -> lifecycle.Move | None:
        if task.state not in (READY, DEAD) or not any(map(is_old, task.blocked_by)):
            return None
        names = chain(*(successors if is_old(name) else [name] for name in task.blocked_by))
        blockers = [name for name in dict.fromkeys(names) if name != task.id]
        return lifecycle.Move(location_of(task), task.envelope.updated({"blocked_by": blockers}))

    for state in (READY, DEAD):
        for summary in list(listing.summaries(context, state, [short_id(old_id)])):
            if any(map(is_old, summary.blocked_by)):
                moves.change(context, summary.location.task_id, plan)
