"""Groups: tasks that were sent under one group name."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import needles
from postbox.errors import Command, Fix, NoSuchTask, UsageError
from postbox.model.change import is_unlanded
from postbox.model.location import CLAIMED, DEAD, DONE, READY, STATES, Location
from postbox.model.names import address_key, check_name, is_id_ending
from postbox.store import commit, finding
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


def members(context: Context, name: str) -> list[str]:
    """Return the ids of the group's tasks, the oldest first."""
    context.open()
    key, found = address_key(check_name(name, "a group")), set()
    # Scan twice: a member that is missed while it moves would count as finished.
    for state in STATES * 2:
        for summary in listing.summaries(context, state, needles([key])):
            if summary.group == key:
                found.add(summary.location.task_id)
        for entry in commit.entries(context.store):
            if moving := finding.find(context.store, entry.source.task_id):
                if context.sees(moving.task.tenant) and address_key(moving.task.group or "") == key:
                    found.add(moving.task.id)
    return sorted(found)


def require_members(context: Context, name: str) -> list[str]:
    if found := members(context, name):
        return found
    fix = Fix(Command("status"), " lists the tasks.")
    raise NoSuchTask(f'no task is in the group "{name}"', fix)


class GroupProgress:
    """Tells whether a group can still move without a person. It is cheap enough to ask often.

    `will_be_taken` says whether some worker can be expected to take a task that is free.
    """

    def __init__(self, context: Context, name: str, will_be_taken: Callable[[Task], bool]) -> None:
        self._context, self._name, self._will_be_taken = context, name, will_be_taken
        self._unfinished = require_members(context, name)[::-1]

    @property
    def is_done(self) -> bool:
        """Whether every task was done, with its change landed, when `can_go_on` was last called."""
        if self._unfinished:
            return False
        store, ids = self._context.store, members(self._context, self._name)
        found = (finding.find(store, task_id, Location(DONE, task_id)) for task_id in ids)
        return not any(each and is_unlanded(each.task) for each in found)

    def can_go_on(self) -> bool:
        if self._any_can_move():
            return True
        self._unfinished = members(self._context, self._name)[::-1]  # It may have grown.
        return self._any_can_move()

    def _any_can_move(self) -> bool:
        store = self._context.store
        while self._unfinished and state_of(store, self._unfinished[-1]) == DONE:
            self._unfinished.pop()
        checked: set[str] = set()
        return any(self._can_move(task_id, checked) for task_id in reversed(self._unfinished))

    def _can_move(self, member: str, checked: set[str]) -> bool:
        """Whether the task, or one that it waits for, is claimed or waits only for a worker."""
        store, task_id = self._context.store, member
        while task_id not in checked:
            checked.add(task_id)
            found = finding.find(store, task_id)
            if not found or found.task.state != READY:
                # A blocker that is done has ended since it was found to be in the way.
                state = found.task.state if found else DEAD
                return state == CLAIMED or (state == DONE and task_id != member)
            obstacle = Obstacles(store, for_landing=self._context.lands).before(found.task)
            if not obstacle or obstacle.is_start_time:
                return self._will_be_taken(found.task)
            if obstacle.stuck:
                return False
            task_id = obstacle.blocker
        return False
