"""Claim a task, either by its id or as the next in the queue."""

from __future__ import annotations

from postbox.errors import AlreadyClaimed, Blocked, Command, Fix, NotAddressed
from postbox.model import lifecycle
from postbox.model.location import READY, Location
from postbox.model.names import display, short_id
from postbox.model.refusals import OTHER_WORK
from postbox.model.task import Claim, Task, location_of
from postbox.store import commit, reading
from postbox.tasks import moves
from postbox.tasks.obstacles import Obstacles, finished_blockers
from postbox.tasks.sweeping import sweep_in_passing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.context.context import Context
    from postbox.model.matching import Audience
    from postbox.pulse import Pulse
    from postbox.tasks.active_pauses import ActivePauses
    from postbox.tasks.shortlist import Shortlist


def claim(
    context: Context, task_id: str, owner: str, ttl_ms: int, audience: Audience | None
) -> Claim:
    """If `audience` is None, the task is claimed whatever its target is."""

    def plan(task: Task) -> lifecycle.Move | None:
        if task.state == READY:
            is_returning = lifecycle.returns_to(task, owner)
            require_claimable(context, task, None if is_returning else audience)
        return lifecycle.claim(task, context.actor(owner), ttl_ms)

    try:
        task = moves.change(context, task_id, plan, AlreadyClaimed, Location(READY, task_id))
    except AlreadyClaimed:
        # There is no daemon, so the caller must sweep a lapsed claim before it can take the task.
        if all(c.expires_ms > context.now_ms() for c in reading.claims(context.store, task_id)):
            raise
        sweep_in_passing(context.store)
        task = moves.change(context, task_id, plan, AlreadyClaimed)
    if task.repeated and location_of(task).expires_ms <= context.now_ms():
        from postbox.tasks.leases import renew

        task = renew(context, task_id, owner, ttl_ms)
        task.repeated = True
    return Claim(task, finished_blockers(context.store, task))


def enforced_audience(context: Context, owner: str) -> Audience | None:
    return context.audience(owner) if context.is_limited_to_own_tasks() else None


def claim_next(
    context: Context, owner: str, ttl_ms: int, audience: Audience, pulse: Pulse | None = None
) -> Claim | None:
    """Claim the most urgent task; among equally urgent ones, the oldest. Paused ones wait."""
    from postbox.tasks.active_pauses import ActivePauses
    from postbox.tasks.shortlist import Shortlist

    kept, paused = context.shortlist, ActivePauses(context, owner, audience)

    def first_of(task_ids: Iterable[str]) -> Claim | None:
        return _first_of(context, task_ids, owner, ttl_ms, audience, paused)

    if isinstance(kept, Shortlist) and kept.serves(audience, paused):
        if found := first_of(_in_turn(context, kept)):
            return found
    sweep_in_passing(context.store, pulse)
    context.shortlist = Shortlist(context, audience, paused, pulse)
    paused = ActivePauses(context, owner, audience)  # A long queue takes a while to list.
    return first_of(_in_turn(context, context.shortlist)) or first_of(context.claims_last)


def _first_of(
    context: Context,
    task_ids: Iterable[str],
    owner: str,
    ttl_ms: int,
    audience: Audience,
    active_pauses: ActivePauses,
) -> Claim | None:
    store = context.store
    for task_id in task_ids:
        read = reading.read_at(store, Location(READY, task_id))
        if not read or not context.sees(read[0].tenant):
            continue
        try:
            require_claimable(context, read[0], audience)
            if active_pauses.keeps(read[0].tenant, read[0].target) or context.passes_over(read[0]):
                continue
            actor = context.actor(owner)
            if context.claims_as_target:
                actor.address = read[0].target
            if move := lifecycle.claim(read[0], actor, ttl_ms, supervised=context.supervises):
                task = moves.remember(context, commit.move(store, *read, move))
                return Claim(task, finished_blockers(store, task))
        except (commit.Moved, AlreadyClaimed, Blocked, NotAddressed):
            continue
    return None


def _in_turn(context: Context, shortlist: Shortlist) -> Iterator[str]:
    while task_id := shortlist.pop():
        if task_id not in context.claims_last:
            yield task_id


def require_claimable(context: Context, task: Task, audience: Audience | None) -> None:
    if "@" in task.target:
        from postbox.tasks.addressing import require_here

        require_here(context.store, task)
    require_addressed(context, task, audience)
    require_unblocked(context, task)


def require_addressed(
    context: Context, task: Task, audience: Audience | None, *, take_over: bool = False
) -> None:
    if audience and not audience.accepts(task.target):
        short, flags = short_id(task.id), {"take-over": True} if take_over else {}
        cause = f"{short} is for {display(task.target)}, and you are {display(context.address)}"
        own = Fix("For your own work: ", Command("claim", next=True))
        anyway = Command("claim", short, **flags, force=True)
        fix = Fix("To take it anyway: ", anyway, otherwise=own)
        raise NotAddressed(cause, fix, id=task.id)


def require_unblocked(context: Context, task: Task, *, ignore_start_time: bool = False) -> None:
    obstacle = Obstacles(context.store, for_landing=context.lands).before(task)
    if obstacle and not (ignore_start_time and obstacle.is_start_time):
        fix = OTHER_WORK
        if obstacle.stuck and obstacle.blocker:
            fix = Fix("To queue that again: ", Command("retry", short_id(obstacle.blocker)))
        raise Blocked(f"{short_id(task.id)} {obstacle.text}", fix, id=task.id)
