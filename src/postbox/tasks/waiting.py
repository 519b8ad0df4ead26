"""Wait for outcomes, or for a task to claim."""

from __future__ import annotations

from itertools import chain

from postbox.context.reader import Reader, audience_stamps
from postbox.errors import Command, Fix, WaitTimeout
from postbox.model.history import SUPERSEDED
from postbox.model.location import DEAD, DONE, MESSAGES, READY, REVIEW, STATES
from postbox.model.names import short_id
from postbox.model.summary import summary_of
from postbox.model.text import listed
from postbox.model.times import SECOND, span
from postbox.pulse import Pulse
from postbox.runtime import cancelling
from postbox.runtime.packages import changes
from postbox.store import stamps
from postbox.store.sites.free_slots import FreeSlots
from postbox.tasks import claiming, moves
from postbox.tasks.active_pauses import ActivePauses
from postbox.tasks.delivery import record_seen
from postbox.tasks.group_endings import record_ending_seen
from postbox.tasks.groups import GroupProgress, require_members, summaries
from postbox.tasks.obstacles import Obstacles, blockers_in_review, state_of
from postbox.tasks.sweeping import sweep_in_passing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from postbox.context.context import Context
    from postbox.model.matching import Audience
    from postbox.model.task import Claim, Task

# How late a time-out, a lapsed lease or a start time may be noticed.
_TICK_S = 0.25
# While so many tasks still move, a look at them all is followed by a pause this many times as long.
_MANY, _PAUSE_FACTOR = 50, 50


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
            cancelling.check()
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


class Awaited:
    """What a wait is for: some tasks, and whichever tasks are in some groups."""

    def __init__(self, context: Context, ids: Iterable[str], groups: Iterable[str] = ()) -> None:
        self._context, self.named, self.groups = context, list(ids), list(groups)
        self.ids: list[str] = []
        self.is_stuck = False
        """Set if the wait ended because the groups cannot finish."""
        self.refresh()

    def refresh(self) -> bool:
        """Returns whether a group has gained a task, or had one replaced."""
        members = (require_members(self._context, name, superseded=False) for name in self.groups)
        before, self.ids = self.ids, [*dict.fromkeys(chain(self.named, *members))]
        self._id_set = set(self.ids)
        return self.ids != before

    def __contains__(self, task_id: str) -> bool:
        return task_id in self._id_set


def for_tasks(
    context: Context,
    reader: Reader,
    awaited: Awaited,
    timeout_ms: int | None,
    *,
    first: bool,
    interrupt: Callable[[Pulse], bool] | None = None,
) -> list[Task]:
    """Wait for the tasks to end. If `interrupt` returns True, return those that have ended.

    For its sender, a task in review counts as ended. The wait also ends if such a task blocks one
    that is awaited, and once no awaited group can go on.
    """
    store, tracker = context.store, _Tracker(context, reader, awaited)
    progress = [
        GroupProgress.for_sender(context, name, lambda task: not tracker.has_ended(task))
        for name in awaited.groups
    ]
    for pulse in polls(context, timeout_ms):
        for state in STATES:
            pulse.watch(store.path(state))
        sweep_in_passing(store, pulse)
        # Ask this before the tasks are read, so that none is missed that ends in between.
        is_halted = bool(progress) and not any(each.can_go_on() for each in progress)
        if progress and not (is_halted or first) and context.now_ms() < tracker.next_update_ms:
            # Nothing has ended the wait, and to read a large group at every move is quadratic.
            pulse.wake_at(tracker.next_update_ms)
            if not (interrupt and interrupt(pulse)):
                continue
        tracker.update()
        if (is_halted or tracker.is_over(first) or tracker.has_replaced()) and awaited.refresh():
            tracker.update()
        ended, is_over = tracker.ended, tracker.is_over(first)
        holding_up = [t for t in blockers_in_review(store, tracker.blocked) if tracker.has_ended(t)]
        is_stuck = is_halted and all(task_id in ended for task_id in awaited.named)
        if (interrupt and interrupt(pulse)) or is_over or holding_up or is_stuck:
            results = [ended[task_id] for task_id in awaited.ids if task_id in ended]
            results += [task for task in holding_up if task.id not in ended]
            needs_verdict = any(task.state == REVIEW for task in results)
            awaited.is_stuck = is_stuck and not (is_over or needs_verdict)
            record_seen(store, reader, results)
            for name in awaited.groups if is_halted else ():
                record_ending_seen(context, reader, summaries(context, name).values())
            return results
        tracker.warn_of_stuck()
    pending = [task_id for task_id in awaited.ids if task_id not in tracker.ended]
    names = listed([short_id(task_id) for task_id in pending[:10]])
    finished = list(tracker.ended)
    raise timed_out(f"{names} did not finish", timeout_ms, pending=pending, finished=finished)


class _Tracker:
    """Which of the awaited tasks have ended, and which are blocked."""

    def __init__(self, context: Context, reader: Reader, awaited: Awaited) -> None:
        self._context, self._reader, self._awaited = context, reader, awaited
        self.ended: dict[str, Task] = {}
        self.blocked: list[Task] = []
        self._as_last_read: dict[str, Task] = {}
        self._stuck: dict[str, str] = {}
        self._warned: set[str] = set()
        self.next_update_ms = 0

    def has_ended(self, task: Task) -> bool:
        awaits_verdict = task.state == REVIEW and self._reader.sent(summary_of(task))
        return awaits_verdict or task.state in (DONE, DEAD)

    def is_over(self, first: bool) -> bool:
        return len(self.ended) == len(self._awaited.ids) or bool(first and self.ended)

    def has_replaced(self) -> bool:
        """Whether a task that is awaited only as a group's member was superseded."""
        members = self.ended.keys() - self._awaited.named
        return any(self.ended[task_id].dead_reason == SUPERSEDED for task_id in members)

    def update(self) -> None:
        store, ids = self._context.store, self._awaited.ids
        started = store.clock.elapsed()
        obstacles, self.blocked, self._stuck = Obstacles(store), [], {}
        # Someone else may have given the verdict since, or retried or replaced a group's task.
        may_change = (REVIEW, DEAD) if self._awaited.groups else (REVIEW,)
        known = ((task_id, self.ended.get(task_id)) for task_id in ids)
        self.ended = {i: task for i, task in known if task and task.state not in may_change}
        for task_id in [task_id for task_id in ids if task_id not in self.ended]:
            earlier = self._as_last_read.get(task_id) or self._read(task_id)
            state_now = state_of(store, task_id)
            if state_now in (REVIEW, DONE, DEAD, None):
                if self.has_ended(task := self._read(task_id)):
                    self.ended[task_id] = task
            elif state_now == READY and obstacles.before(earlier):
                self.blocked.append(task := self._read(task_id))  # An edit may have freed it.
                if (obstacle := obstacles.before(task)) and obstacle.stuck:
                    self._stuck[task_id] = obstacle.text
        if len(ids) >= _MANY:
            pause_s = (store.clock.elapsed() - started) * _PAUSE_FACTOR
            self.next_update_ms = self._context.now_ms() + int(pause_s * SECOND)

    def warn_of_stuck(self) -> None:
        for task_id, obstacle in self._stuck.items():
            if task_id not in self._warned:
                self._warned.add(task_id)
                self._context.store.warn(f"{short_id(task_id)} {obstacle}; still waiting")

    def _read(self, task_id: str) -> Task:
        self._as_last_read[task_id] = task = moves.locate(self._context, task_id).task
        return task


def for_claim(
    context: Context, owner: str, ttl_ms: int, audience: Audience, timeout_ms: int | None
) -> Claim:
    slots = FreeSlots(context.store)
    try:
        for pulse in polls(context, timeout_ms):
            slots.withdraw()
            stamps.watch(context.store, pulse, audience_stamps(audience))
            if claim := claiming.claim_next(context, owner, ttl_ms, audience, pulse):
                return claim
            active_pauses, tenant = ActivePauses(context, owner, audience), context.store.tenant
            wanted = [key for key in audience.keys or () if not active_pauses.keeps(tenant, key)]
            slots.post(context.free_slots(), wanted, pulse)
    finally:
        slots.withdraw()
    raise timed_out("no task came", timeout_ms)


def timed_out(what: str, timeout_ms: int | None, **details: object) -> WaitTimeout:
    fix = Fix("Nothing was changed; wait again, or see ", Command("status"), ".")
    length = span(timeout_ms or 0) if (timeout_ms or 0) >= SECOND else f"{timeout_ms}ms"
    return WaitTimeout(f"{what} within {length}", fix, **details)
