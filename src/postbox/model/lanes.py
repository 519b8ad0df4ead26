"""Plan review verdicts and moves between lanes. A move that was already made returns None."""

from __future__ import annotations

from postbox.model import lifecycle, refusals
from postbox.model.change import APPROVED, commit_to_approve
from postbox.model.history import ACCEPTED, MOVED, REJECTED
from postbox.model.lifecycle import Actor, Move
from postbox.model.location import DEAD, DOING, DONE, LANES, READY, REPORTED, REVIEW, TODO, Location
from postbox.model.names import address_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.model.task import Task

# The address of the person at the board, who may give a verdict on anyone's task.
BOSS = "boss"
# `dead` comes first, because a dead task returns by way of `todo`.
_ORDER = (DEAD, *LANES)


def verdict(task: Task, actor: Actor, reason: str, note: str, may_judge: bool) -> Move | None:
    if lifecycle.just_did(task, actor, reason, note):
        return None
    if task.state != REVIEW:
        raise refusals.not_in_review(task)
    if not may_judge:
        raise refusals.not_sender(task)
    lane = DONE if reason == ACCEPTED else DOING
    return _to_lane(task, actor, lane, None, lifecycle.why(reason, note), {})


def move(
    task: Task,
    actor: Actor,
    lane: str | None,
    target: str | None,
    *,
    force: bool,
    may_judge: bool,
    fields: dict[str, Any],
) -> Move | None:
    """With no `lane`, the task stays in its current one. The move also sets `fields`."""
    lane = lane or task.lane
    if target and address_key(target) == address_key(task.target):
        target = None
    if lane == task.lane and not (target or fields):
        return None
    if task.state == DONE:
        raise refusals.final(task)
    lifecycle.refuse_if_landing(task, "move")
    if target and lane not in (TODO, DOING):
        raise refusals.not_reassignable(task, lane)
    start, end = _ORDER.index(task.lane), _ORDER.index(lane)
    if abs(end - start) > 1 and not force:
        raise refusals.skips(task, lane, _ORDER[start + 1 if end > start else start - 1])
    reason = MOVED
    if task.state == REVIEW:
        if not may_judge:
            raise refusals.not_sender(task)
        reason = ACCEPTED if lane == DONE else REJECTED
    return _to_lane(task, actor, lane, target, {"reason": reason}, fields)


def _to_lane(
    task: Task,
    actor: Actor,
    lane: str,
    target: str | None,
    why: dict[str, Any],
    fields: dict[str, Any],
) -> Move:
    """A move to `doing` makes no claim: nobody would renew its lease, so it would lapse."""
    if lane == DONE and (commit := commit_to_approve(task)):
        lane, why = TODO, {**why, APPROVED: commit}  # It is done only once a worker has landed it.
    reassigned = {"target": target} if target else {}
    details = {**why, "lane": lane, "assignee": lifecycle.assignee(task), **reassigned}
    fields = {**fields, **reassigned, "lease_exp": None}
    if target and task.envelope.fields.get("pooled"):
        fields["pooled"] = None
    if task.state == DEAD:
        fields.update(attempts=0, dead_reason=None)
    if lane == REVIEW:
        fields["review"] = True  # So that the report after a rejection is reviewed too.
    location = Location(lane if lane in REPORTED else READY, task.id)
    return lifecycle.make_move(task, location, actor, details, fields)
