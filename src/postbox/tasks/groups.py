"""Groups: tasks that were sent under one group name."""

from __future__ import annotations

from collections import deque

from postbox.context.context import Context
from postbox.context.reader import needles
from postbox.errors import Command, Fix, NoSuchTask, UsageError
from postbox.model.history import SUPERSEDED
from postbox.model.location import CLAIMED, DEAD, DONE, READY, REVIEW, STATES
from postbox.model.names import address_key, check_name, is_id_ending
from postbox.model.progress import SETTLED, UNLANDED
from postbox.model.summary import Summary, summary_of
from postbox.store import commit, finding, plans
from postbox.tasks import listing
from postbox.tasks.obstacles import Obstacles, state_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from postbox.model.task import Task


def looks_like_an_id(name: str) -> bool:
    return len(name) >= 8 and is_id_ending(name.lower())


def check_group(name: str) -> str:
    name = check_name(name, "a group", 200)
    if looks_like_an_id(name) or "," in name or "/" in name:
        raise UsageError(f'"{name}" cannot be a group', "Use no comma or slash, and no id.")
    return name


def summaries(context: Context, name: str) -> dict[str, Summary]:
    """The group's tasks by id, the oldest first."""
    context.open()
    key, found = address_key(check_name(name, "a group")), {}
    try:
        plans.finish(context.store, name)  # Half of a plan must not pass for all of it.
    except PermissionError:
        pass  # A sandboxed reader cannot write.
    # Scan twice: a member that is missed while it moves would count as finished.
    for state in STATES * 2:
        for summary in listing.summaries(context, state, needles([key])):
            if summary.group == key:
                found[summary.location.task_id] = summary
        for entry in commit.entries(context.store):
            if moving := finding.find(context.store, entry.source.task_id):
                if context.sees(moving.task.tenant) and address_key(moving.task.group or "") == key:
                    found[moving.task.id] = summary_of(moving.task)
    return dict(sorted(found.items()))


def members(context: Context, name: str) -> list[str]:
    return list(summaries(context, name))


def require_members(context: Context, name: str, *, superseded: bool = True) -> list[str]:
    """Without `superseded`, it leaves out the tasks whose place another has taken."""
    if found := summaries(context, name):
        return [i for i, summary in found.items() if superseded or summary.standing != SUPERSEDED]
    fix = Fix(Command("status"), " lists the tasks.")
    raise NoSuchTask(f'no task is in the group "{name}"', fix)


def current(context: Context, task: Task) -> Task:
    """The task itself, or the one that has taken its place."""
    seen = {task.id}
    while task.dead_reason == SUPERSEDED:
        from postbox.model.lifecycle import successor_of

        successor = successor_of(task)
        if (
            not successor
            or successor in seen
            or not (found := finding.find(context.store, successor))
        ):
            break
        task = found.task
        seen.add(task.id)
    return task


class GroupProgress:
    """Tells whether a group can still move without a person. It is cheap enough to ask often.

    `will_be_taken` says whether some worker can be expected to take a task that is free.
    """

    def __init__(self, context: Context, name: str, will_be_taken: Callable[[Task], bool]) -> None:
        self._context, self._name, self._will_be_taken = context, name, will_be_taken
        self._will_be_judged: Callable[[Task], bool] = lambda task: False
        self._for_landing = context.lands
        self._unfinished = deque(require_members(context, name, superseded=False))

    @classmethod
    def for_sender(
        cls, context: Context, name: str, will_be_judged: Callable[[Task], bool] = bool
    ) -> GroupProgress:
        """A sender expects that someone will take any free task, and judge any report."""
        progress = cls(context, name, bool)
        progress._will_be_judged, progress._for_landing = will_be_judged, True
        return progress

    @property
    def is_done(self) -> bool:
        """Whether every task was done, with its change landed, when `can_go_on` was last called."""
        if self._unfinished:
            return False
        return all(s.standing != UNLANDED for s in summaries(self._context, self._name).values())

    @property
    def is_over(self) -> bool:
        """Whether each of its tasks is done or withdrawn, so that none needs a person."""
        found = summaries(self._context, self._name).values()
        return all(summary.standing in SETTLED for summary in found)

    def can_go_on(self) -> bool:
        if self._any_can_move():
            return True
        found = summaries(self._context, self._name)  # It may have grown.
        self._unfinished = deque(i for i in found if found[i].standing != SUPERSEDED)
        return self._any_can_move()

    def _any_can_move(self) -> bool:
        """It goes on from the task that last could, and leaves those that cannot for the end."""
        store, unfinished = self._context.store, self._unfinished
        checked: set[str] = set()
        obstacles = Obstacles(store, for_landing=self._for_landing)
        for _ in range(len(unfinished)):
            if state_of(store, unfinished[0]) == DONE:
                unfinished.popleft()
            elif self._can_move(unfinished[0], checked, obstacles):
                return True
            else:
                unfinished.rotate(-1)
        return False

    def _can_move(self, member: str, checked: set[str], obstacles: Obstacles) -> bool:
        """Whether the task, or one that it waits for, is claimed or waits only for a worker."""
        store, task_id = self._context.store, member
        while task_id not in checked:
            checked.add(task_id)
            found = finding.find(store, task_id)
            if found and found.task.state == REVIEW:
                return self._will_be_judged(found.task)
            if not found or found.task.state != READY:
                # A blocker that is done has ended since it was found to be in the way.
                state = found.task.state if found else DEAD
                if state == DONE:
                    checked.remove(task_id)  # `obstacles` may still have it in another's way.
                return state == CLAIMED or (state == DONE and task_id != member)
            obstacle = obstacles.before(found.task)
            if not obstacle or obstacle.is_start_time:
                return self._will_be_taken(found.task)
            if obstacle.stuck:
                return False
            task_id = obstacle.blocker
        return False
