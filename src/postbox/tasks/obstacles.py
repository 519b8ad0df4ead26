"""Why a ready task cannot be claimed yet: it waits for another task, or for its start time."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.errors import MalformedEnvelope
from postbox.model.change import is_unlanded
from postbox.model.location import DEAD, DONE, READY, REVIEW, Location
from postbox.model.names import is_id, is_id_ending, short_id
from postbox.model.progress import BLOCKED, WITHDRAWN, standing_of
from postbox.model.summary import Summary
from postbox.model.task import DELEGATED_BY, Task, field_text
from postbox.model.text import one_line
from postbox.model.times import clock_time
from postbox.pulse import Pulse
from postbox.store import finding, reading
from postbox.store.layout import Store


class Obstacle:
    __slots__ = ("blocker", "exempt_id", "is_unlanded", "stuck", "text", "withdrawn")

    def __init__(self, text: str, blocker: str = "", *, stuck: bool = False) -> None:
        self.text = text
        self.blocker = blocker
        self.stuck = stuck
        """True if the obstacle will not clear by itself."""
        self.exempt_id = ""
        """The id of a dead subtask's parent, which stays claimable so that it learns of that."""
        self.is_unlanded = False
        self.withdrawn: Task | None = None
        """The blocker, if it was cancelled or superseded."""

    @property
    def is_start_time(self) -> bool:
        return not (self.blocker or self.stuck)


class Obstacles:
    """Caches the state of each blocker, so use a new instance for each listing.

    With `for_landing`, a blocker that is done but has not landed is an obstacle too.
    """

    def __init__(
        self, store: Store, pulse: Pulse | None = None, *, for_landing: bool = False
    ) -> None:
        self._store = store
        self._for_landing = for_landing
        self._pulse = pulse
        self._known: dict[str, Obstacle | None] = {}

    def before(self, task: Task | Summary) -> Obstacle | None:
        found = [obstacle for name in task.blocked_by if (obstacle := self._blocker(name))]
        if found := [o for o in found if not (o.exempt_id and o.exempt_id == _id_of(task))]:
            return max(found, key=lambda obstacle: obstacle.stuck)
        start_ms = task.not_before_ms
        if start_ms and start_ms > (now_ms := self._store.clock.now_ms()):
            if self._pulse:
                self._pulse.wake_at(start_ms)
            return Obstacle(f"waits until {clock_time(start_ms, now_ms)}")
        return None

    def standing(self, task: Task | Summary) -> str:
        standing = standing_of(task) if isinstance(task, Task) else task.standing
        return BLOCKED if standing == READY and self.before(task) else standing

    def _blocker(self, name: str) -> Obstacle | None:
        if name not in self._known:
            self._known[name] = self._look_up(name)
        return self._known[name]

    def _look_up(self, name: str) -> Obstacle | None:
        task_id = whole_id(self._store, name)
        state = task_id and state_of(self._store, task_id)
        if task_id and self._pulse and state != DONE:
            for end in (DONE, DEAD):
                self._pulse.watch(self._store.path_of(Location(end, task_id)))
            state = state_of(self._store, task_id)  # It may have ended before it was watched.
        if not (task_id and state):
            # An unknown blocker never counts as done.
            return Obstacle(f"waits for {one_line(name, 40)}, which cannot be found", stuck=True)
        if state == DEAD:
            dead = Obstacle(f"waits for {short_id(task_id)}, which is dead", task_id, stuck=True)
            if blocker := reading.read_listed(self._store, Location(DEAD, task_id)):
                dead.exempt_id = field_text(blocker, DELEGATED_BY)
                if blocker.dead_reason in WITHDRAWN:
                    dead.text = f"waits for {short_id(task_id)}, which was {blocker.dead_reason}"
                    dead.withdrawn = blocker
            return dead
        if state == REVIEW:
            return Obstacle(f"waits for {short_id(task_id)}, which is in review", task_id)
        if state != DONE:
            return Obstacle(f"waits for {short_id(task_id)}", task_id)
        if self._for_landing:
            found = finding.find(self._store, task_id, Location(DONE, task_id))
            if found and is_unlanded(found.task):
                unlanded = Obstacle(f"waits for {short_id(task_id)}, which is done, not landed")
                unlanded.stuck = unlanded.is_unlanded = True
                return unlanded
        return None


def way_out(task: Task, obstacle: Obstacle) -> str:
    """The command that frees a task that is stuck. A retry would revive what was withdrawn."""
    short = short_id(task.id)
    if obstacle.is_unlanded:
        return f"to go on without it, postbox move {short} todo --force"
    if obstacle.blocker and not obstacle.withdrawn:
        return f"postbox retry {short_id(obstacle.blocker)}"
    names = dict.fromkeys(map(short_id, task.blocked_by))
    if gone := obstacle.withdrawn:
        from postbox.model.lifecycle import successor_of

        # It must still come after whatever the withdrawn task came after.
        instead = [successor] if (successor := successor_of(gone)) else gone.blocked_by
        names |= dict.fromkeys(map(short_id, instead))
        names.pop(short_id(gone.id), None)
    elif len(names) == 1:
        names.clear()
    is_listable = len(names) <= 10 and (gone or not names) and all(map(is_id_ending, names))
    kept = ",".join(names) or "none" if is_listable else "IDS"
    return f"to go on without it, postbox edit {short} --after {kept}"


def _id_of(task: Task | Summary) -> str:
    return task.id if isinstance(task, Task) else task.location.task_id


def whole_id(store: Store, name: str) -> str | None:
    """Expand a short id, which a person who edits `blocked_by` by hand is likely to write."""
    name = name.strip().lower()
    if is_id(name):
        return name
    matches = finding.ids_ending(store, name) if len(name) >= 8 and is_id_ending(name) else []
    return matches[0] if len(matches) == 1 else None


def state_of(store: Store, task_id: str) -> str | None:
    for state in (DONE, READY, DEAD, REVIEW):
        if store.disk.exists(store.path_of(Location(state, task_id))):
            return state
    try:
        found = finding.find(store, task_id)
    except MalformedEnvelope:
        return None
    return found.task.state if found else None


def finished_blockers(store: Store, task: Task) -> list[Task]:
    ids = filter(None, (whole_id(store, name) for name in task.blocked_by))
    return [f.task for i in ids if (f := finding.find(store, i, Location(DONE, i)))]


def blockers_in_review(store: Store, tasks: list[Task]) -> list[Task]:
    """Return the tasks in review that block these tasks, directly or indirectly."""
    if not (tasks and store.disk.names(store.path(REVIEW))):
        return []
    found, seen = [], set()
    names = [name for task in tasks for name in task.blocked_by]
    while names:
        if (task_id := whole_id(store, names.pop())) and task_id not in seen:
            seen.add(task_id)
            if blocker := reading.read_listed(store, Location(READY, task_id)):
                names += blocker.blocked_by
            elif blocker := reading.read_listed(store, Location(REVIEW, task_id)):
                found.append(blocker)
    return sorted(found, key=lambda task: task.id)


def obstacles_for(context: Context) -> Obstacles:
    """The obstacles as a person is shown them."""
    return Obstacles(context.store, for_landing=True)


def obstacle_of(context: Context, task: Task) -> Obstacle | None:
    return obstacles_for(context).before(task) if task.state == READY else None
