"""An overview of the whole queue, starting with what needs the caller's attention."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import Reader
from postbox.model import notices
from postbox.model.change import LANDER_PREFIX, change_of
from postbox.model.history import last_record, worker_of
from postbox.model.location import CLAIMED, DEAD, DONE, READY, REVIEW, STATES, Location
from postbox.model.notices import Notice
from postbox.model.progress import STANDINGS
from postbox.model.summary import Summary, summary_of
from postbox.model.task import NEEDS_PERSON_FIELD, Task, field_text
from postbox.model.times import DAY
from postbox.store import finding, presence, quarantine, reading
from postbox.tasks import activity, listing, tally
from postbox.tasks.delivery import Deliveries
from postbox.tasks.groups import check_group, require_members
from postbox.tasks.obstacles import obstacles_for, way_out
from postbox.tasks.sweeping import sweep_in_passing

SHOWN = {REVIEW: 50, CLAIMED: 50, READY: 50, DONE: 10, DEAD: 10}
MAX_PROBLEMS = 50
# A failed task needs its sender's attention until it was seen, and at least this long.
FAILURE_MS = 7 * DAY


class Status:
    """`counts` has the number of tasks in each state, and `progress` tells them further apart.

    `tasks` has the first few of each state, or all of a group, and `sessions` the interactive
    sessions. `attention` has the sessions that wait for a person, the caller's tasks that are in
    review, dead, stuck or overdue, then any quarantined files.
    """

    __slots__ = ("attention", "counts", "progress", "sessions", "tasks")

    def __init__(self, counts: dict[str, int], attention: list[Notice], tasks: list[Task]) -> None:
        self.counts = counts
        self.progress = dict.fromkeys(STANDINGS, 0)
        self.attention = attention
        self.tasks = tasks
        self.sessions: list[presence.Session] = []

    def __repr__(self) -> str:
        return f"<Status {self.counts}>"


def status(context: Context, session: str | None, group: str | None) -> Status:
    store, reader = context.store, Reader.of(context, session)
    sweep_in_passing(store)
    problems, found = _Attention(context), Status(dict.fromkeys(STATES, 0), [], [])

    def count(summary: Summary) -> None:
        found.counts[summary.location.state] += 1
        found.progress[problems.obstacles.standing(summary)] += 1

    if group is None:
        locations = []
        for state, limit in SHOWN.items():
            if state == DONE:
                standings, latest = tally.of_done(context, limit)
                found.counts[DONE] = sum(standings.values())
                found.progress.update(standings)
                locations += latest
                continue
            first: list[tuple[int, str, Location]] = []
            for summary in listing.summaries(context, state, None):
                count(summary)
                first.append((*_order(summary), summary.location))
                if len(first) > 20 * limit:
                    first = _least(first, limit)
                if reader.audience.keys is None or reader.sent(summary):
                    problems.consider(summary)
                elif state == DEAD and reader.audience.accepts(summary.target):
                    problems.consider_need(summary)
            locations += [location for _, _, location in _least(first, limit)]
        found.tasks = list(reading.read_all(store, locations))
    else:
        for summary, task in _members(context, check_group(group)):
            count(summary)
            found.tasks.append(task)
            if task.state != DONE:
                problems.consider(summary, is_asked_for=True)
    quarantined = [notices.of_quarantine(str(file)) for file in quarantine.contents(store)]
    # Nobody can clear the notice of a task that is done.
    since_ms = 0 if group else context.now_ms() - DAY
    recent = (t for t in found.tasks if t.state != DONE or last_record(t).at_ms > since_ms)
    changed = (task for task in recent if change_of(task).onto)
    landings = (notices.of_landing(task, bool(landers_for(context, task))) for task in changed)
    found.attention = [*problems.found, *filter(None, landings), *quarantined[:MAX_PROBLEMS]]
    found.sessions = activity.interactive_sessions(store)
    if group is not None:
        holders = {task.holder for task in found.tasks}
        found.sessions = [each for each in found.sessions if each.id in holders]
    others = [each for each in found.sessions if each.id != reader.owner]
    found.attention[:0] = activity.waiting_notices(context, others, found.tasks if group else None)
    return found


def _members(context: Context, group: str) -> list[tuple[Summary, Task]]:
    """Each task is found by its id, so that one which moves meanwhile is still counted once."""
    found = (finding.find(context.store, task_id) for task_id in require_members(context, group))
    pairs = ((summary_of(each.task), each.task) for each in found if each)
    return sorted(pairs, key=lambda pair: (list(SHOWN).index(pair[1].state), _order(pair[0])))


def _order(summary: Summary) -> tuple[int, str]:
    has_ended = summary.location.state in (DONE, DEAD)
    return -summary.changed_ms if has_ended else summary.rank, summary.location.task_id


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
        self.obstacles = obstacles_for(context)
        self._deliveries = Deliveries(context.store)

    def consider(self, summary: Summary, *, is_asked_for: bool = False) -> None:
        if len(self.found) >= MAX_PROBLEMS:
            return
        state = summary.location.state
        obstacle = self.obstacles.before(summary) if state == READY else None
        if state == REVIEW:
            if task := self._read(summary):
                self.found.append(notices.of_outcome(task))
        elif state == DEAD:
            owed = is_asked_for or self._deliveries.is_owed(summary, summary.marker, FAILURE_MS)
            if summary.just_lapsed_or_failed and owed and (task := self._read(summary)):
                self.found.append(notices.of_death(task))
        elif obstacle and obstacle.stuck:
            if task := self._read(summary):
                self.found.append(notices.of_stuck(task, obstacle.text, way_out(task, obstacle)))
        elif 0 < summary.due_ms <= self._now_ms and (task := self._read(summary)):
            self.found.append(notices.of_overdue(task, self._now_ms))

    def consider_need(self, summary: Summary) -> None:
        """A task that needs a person is also shown where it ran, since its files are there."""
        is_recent = self._now_ms - summary.changed_ms < FAILURE_MS
        if is_recent and summary.just_lapsed_or_failed and len(self.found) < MAX_PROBLEMS:
            if (task := self._read(summary)) and field_text(task, NEEDS_PERSON_FIELD):
                self.found.append(notices.of_death(task))

    def _read(self, summary: Summary) -> Task | None:
        return reading.read_listed(self._store, summary.location)
