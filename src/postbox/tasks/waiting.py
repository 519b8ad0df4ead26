"""Wait for outcomes, or for a task to claim."""

from __future__ import annotations

from postbox.context.reader import Reader, audience_stamps
from postbox.errors import Command, Fix, WaitTimeout
from postbox.model.location import DEAD, DONE, MESSAGES, READY, REVIEW, STATES
from postbox.model.names import short_id
from postbox.model.summary import summary_of
from postbox.model.text import listed
from postbox.model.times import SECOND, span
from postbox.pulse import Pulse
from postbox.runtime.packages import changes
from postbox.store import stamps
from postbox.store.sites.free_slots import FreeSlots
from postbox.tasks import claiming, moves
from postbox.tasks.delivery import record_seen
from postbox.tasks.obstacles import Obstacles, blockers_in_review, state_of
from postbox.tasks.sweeping import sweep_in_passing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from postbox.context.context import Context
    from postbox.model.matching import Audience
    from postbox.model.task import Claim, Task

# How late a time-out, a lapsed lease or a start time may be noticed.
_TICK_S = 0.25


def polls(context: Context, timeout_ms: int | None) -> Iterator[Pulse]:
    """Yield a new pulse at once, and again whenever the last one shows a change or falls due."""
    store = context.store
    started = store.clock.elapsed()
    pulse = Pulse(context.now_ms())
    yield pulse
    if timeout_ms == 0:
        return
    limit = float("inf") if timeout_ms is None else timeout_ms / SECOND
    try:
        store.directory(MESSAGES)  # Create it: a missing directory cannot be watched.
    except OSError:
        pass
    watch = changes([store.path(state) for state in (*STATES, MESSAGES)], min(_TICK_S, limit))
    try:
        for _ in watch:
            if context.ends_waits():
                return
            context.start_due_work()
            if not pulse.is_quiet(context.now_ms()):
                pulse = Pulse(context.now_ms())
                yield pulse
            if store.clock.elapsed() - started >= limit:
                return
    finally:
        watch.close()


def for_tasks(
    context: Context,
    reader: Reader,
    ids: list[str],
    timeout_ms: int | None,
    *,
    first: bool,
    interrupt: Callable[[Pulse], bool] | None = None,
) -> list[Task]:
    """Wait for the tasks to end. If `interrupt` returns True, return those that have ended.

    For its sender, a task in review counts as ended. The wait also ends if such a task blocks one
    of `ids`.
    """
    store = context.store
    tasks = {task_id: moves.locate(context, task_id).task for task_id in ids}
    ended: dict[str, Task] = {}
    stuck = set()

    def has_ended(task: Task) -> bool:
        awaits_verdict = task.state == REVIEW and reader.sent(summary_of(task))
        return awaits_verdict or task.state in (DONE, DEAD)

    for pulse in polls(context, timeout_ms):
        for state in STATES:
            pulse.watch(store.path(state))
        sweep_in_passing(store, pulse)
        obstacles, blocked = Obstacles(store), []
        # Someone else may have given the verdict since.
        ended = {task_id: task for task_id, task in ended.items() if task.state != REVIEW}
        for task_id in [task_id for task_id in tasks if task_id not in ended]:
            state_now = state_of(store, task_id)
            if state_now in (REVIEW, DONE, DEAD, None):
                if has_ended(task := moves.locate(context, task_id).task):
                    ended[task_id] = task
            elif state_now == READY and obstacles.before(tasks[task_id]):
                # Read again, as a forced move may have freed it.
                tasks[task_id] = task = moves.locate(context, task_id).task
                blocked.append(task)
                if (obstacle := obstacles.before(task)) and obstacle.stuck and task_id not in stuck:
                    stuck.add(task_id)
                    store.warn(f"{short_id(task_id)} {obstacle.text}; still waiting")
        holding_up = [task for task in blockers_in_review(store, blocked) if has_ended(task)]
        interrupted = interrupt and interrupt(pulse)
        if len(ended) == len(tasks) or (first and ended) or holding_up or interrupted:
            results = [ended[task_id] for task_id in tasks if task_id in ended]
            results += [task for task in holding_up if task.id not in ended]
            record_seen(store, reader, results)
            return results
    pending = [task_id for task_id in tasks if task_id not in ended]
    names = listed([short_id(task_id) for task_id in pending[:10]])
    raise timed_out(f"{names} did not finish", timeout_ms, pending=pending, finished=list(ended))


def for_claim(
    context: Context, owner: str, ttl_ms: int, audience: Audience, timeout_ms: int | None
) -> Claim:
    slots = FreeSlots(context.store, audience.keys or ())
    try:
        for pulse in polls(context, timeout_ms):
            slots.withdraw()
            stamps.watch(context.store, pulse, audience_stamps(audience))
            if claim := claiming.claim_next(context, owner, ttl_ms, audience, pulse):
                return claim
            slots.post(context.free_slots(), pulse)
    finally:
        slots.withdraw()
    raise timed_out("no task came", timeout_ms)


def timed_out(what: str, timeout_ms: int | None, **details: object) -> WaitTimeout:
    fix = Fix("Nothing was changed; wait again, or see ", Command("status"), ".")
    length = span(timeout_ms or 0) if (timeout_ms or 0) >= SECOND else f"{timeout_ms}ms"
    return WaitTimeout(f"{what} within {length}", fix, **details)
