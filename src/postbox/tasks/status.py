"""An overview of the whole queue, starting with what needs the caller's attention."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import Reader, needles
from postbox.model import notices
from postbox.model.change import LANDER_PREFIX, change_of
from postbox.model.history import last_record, worker_of
from postbox.model.location import CLAIMED, DEAD, DONE, READY, REVIEW, STATES, Location
from postbox.model.names import address_key
from postbox.model.notices import Notice
from postbox.model.summary import Summary
from postbox.model.task import NEEDS_PERSON_FIELD, Task, field_text
from postbox.model.times import DAY
from postbox.store import presence, quarantine, reading
from postbox.tasks import listing
from postbox.tasks.delivery import Deliveries
from postbox.tasks.groups import check_group, require_members
from postbox.tasks.obstacles import Obstacles
from postbox.tasks.sweeping import sweep_in_passing

SHOWN = {REVIEW: 50, CLAIMED: 50, READY: 50, DONE: 10, DEAD: 10}
MAX_PROBLEMS = 50
# A failed task needs its sender's attention until it was seen, and at least this long.
_FAILURE_MS = 7 * DAY


class Status:
    """`counts` covers every task, and `tasks` has the first few of each state. `attention` has the
    caller's tasks that are in review, dead, stuck or overdue, then any quarantined files."""

    __slots__ = ("attention", "counts", "tasks")

    def __init__(self, counts: dict[str, int], attention: list[Notice], tasks: list[Task]) -> None:
        self.counts = counts
        self.attention = attention
        self.tasks = tasks

    def __repr__(self) -> str:
        return f"<Status {self.counts}>"


def status(context: Context, session: str | None, group: str | None) -> Status:
    store, reader = context.store, Reader.of(context, session)
    sweep_in_passing(store)
    problems, key = _Attention(context), None if group is None else address_key(check_group(group))
    counts, locations = dict.fromkeys(STATES, 0), []
    for state, limit in SHOWN.items():
        first: list[tuple[int, str, Location]] = []
        for summary in listing.summaries(context, state, needles([key]) if key else None):
            if key and summary.group != key:
                continue
            counts[state] += 1
            order = -summary.changed_ms if state in (DONE, DEAD) else summary.rank
            first.append((order, summary.location.task_id, summary.location))
            if len(first) > 20 * limit:
                first = _least(first, limit)
            if state != DONE and (key or reader.audience.keys is None or reader.sent(summary)):
                problems.consider(summary)
            elif state == DEAD and reader.audience.accepts(summary.target):
                problems.consider_need(summary)
        locations += [location for _, _, location in _least(first, limit)]
    if group and not any(counts.values()):
        require_members(context, group)
    quarantined = [notices.of_quarantine(str(file)) for file in quarantine.contents(store)]
    tasks = list(reading.read_all(store, locations))
    since_ms = context.now_ms() - DAY  # Nobody can clear the notice of a task that is done.
    recent = (task for task in tasks if task.state != DONE or last_record(task).at_ms > since_ms)
    changed = (task for task in recent if change_of(task).onto)
    landings = (notices.of_landing(task, bool(landers_for(context, task))) for task in changed)
    attention = [*problems.found, *filter(None, landings), *quarantined[:MAX_PROBLEMS]]
    return Status(counts, attention, tasks)


def landers_for(context: Context, task: Task) -> set[str]:
    """The names of the running workers that land, and take tasks for this one's address."""
    addresses = {task.target, worker_of(task)}
    sessions = (each for name in addresses for each in presence.open_at(context.store, name))
    return {each.id for each in sessions if each.id.startswith(LANDER_PREFIX)}


def _least(rows: list[tuple[int, str, Location]], limit: int) -> list[tuple[int, str, Location]]:
    return sorted(rows, key=lambda row: row[:2])[:limit]


class _Attention:
    def __init__(self, context: Context) -> None:
        self.found: list[Notice] = []
        self._store, self._now_ms = context.store, context.now_ms()
        self._obstacles = Obstacles(context.store, for_landing=True)
        self._deliveries = Deliveries(context.store)

    def consider(self, summary: Summary) -> None:
        if len(self.found) >= MAX_PROBLEMS:
            return
        state = summary.location.state
        obstacle = self._obstacles.before(summary) if state == READY else None
        if state == REVIEW:
            if task := self._read(summary):
                self.found.append(notices.of_outcome(task))
        elif state == DEAD:
            owed = self._deliveries.is_owed(summary, summary.marker, _FAILURE_MS)
            if summary.just_lapsed_or_failed and owed and (task := self._read(summary)):
                self.found.append(notices.of_death(task))
        elif obstacle and obstacle.stuck:
            if task := self._read(summary):
                self.found.append(
                    notices.of_stuck(task, obstacle.text, obstacle.blocker, obstacle.is_unlanded)
                )
        elif 0 < summary.due_ms <= self._now_ms and (task := self._read(summary)):
            self.found.append(notices.of_overdue(task, self._now_ms))

    def consider_need(self, summary: Summary) -> None:
        """A task that needs a person is also shown where it ran, since its files are there."""
        is_recent = self._now_ms - summary.changed_ms < _FAILURE_MS
        if is_recent and summary.just_lapsed_or_failed and len(self.found) < MAX_PROBLEMS:
            if (task := self._read(summary)) and field_text(task, NEEDS_PERSON_FIELD):
                self.found.append(notices.of_death(task))

    def _read(self, summary: Summary) -> Task | None:
        return reading.read_listed(self._store, summary.location)
