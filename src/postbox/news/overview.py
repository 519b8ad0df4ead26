"""A view of every task for a long-running reader. After a change it rereads only what changed.

It belongs to no session, and writes no receipts.
"""

from __future__ import annotations

from postbox.model.location import (
    CLAIMED,
    DEAD,
    DONE,
    LANES,
    MESSAGES,
    READY,
    STATES,
    location_named,
)
from postbox.model.names import ID_LENGTH, short_id
from postbox.model.summary import Summary, summary_of
from postbox.model.times import SECOND
from postbox.pulse import Pulse, time_of
from postbox.store import archive, catalog, commit, finding, quarantine, reading, stamps
from postbox.store.layout import AGENTS, ARCHIVE, OPEN, OPEN_RUNS, PAUSES, SERVICES
from postbox.store.receipts import Receipts
from postbox.tasks import activity
from postbox.tasks.obstacles import obstacles_for, whole_id
from postbox.tasks.searching import has_all, searched_text
from postbox.tasks.sweeping import sweep_in_passing
from postbox.tasks.waiting import polls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.context.context import Context
    from postbox.model.task import Task

# Editing a file in place does not change its directory's time, so relist this often anyway.
_RELIST_MS = 10 * SECOND
# With more new files than this, scanning the catalog is faster than reading each one.
_MAX_DIRECT_READS = 200
_MAX_KEPT_TEXT_LENGTH = 8192


class Row:
    """One version of a task's file."""

    __slots__ = ("id", "is_archived", "is_read", "lane", "summary", "text", "urgency")

    def __init__(self, summary: Summary, *, is_archived: bool = False) -> None:
        self.is_archived = is_archived
        self.id = summary.location.task_id
        self.lane = summary.lane
        self.summary = summary
        self.urgency = (summary.rank, self.id)
        """The order in which tasks are claimed."""
        self.text: str | None = None
        self.is_read = False
        """True once a search has read the file. `text` stays None if it is too long to cache."""

    @property
    def recency(self) -> tuple[int, str]:
        """The order in which tasks last changed. Several can change in one millisecond."""
        return self.summary.changed_ms, self.id


class Overview:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._rows: dict[str, dict[str, Row]] = {state: {} for state in STATES}
        self._other_tenants: dict[str, set[str]] = {state: set() for state in STATES}
        self._pulses: dict[str, Pulse] = {}
        self._archived: dict[str, dict[str, Row | None]] = {DONE: {}, DEAD: {}}

    def rows(self) -> dict[str, list[Row]]:
        """The tasks in each lane as they are now, in no order. The archive is left out."""
        store = self._store
        for _ in range(3):
            if commit.entries(store):
                store.clock.sleep(0.005)  # A moving task is in no state, and would flicker.
        for state in STATES:
            now_ms = self._context.now_ms()
            if state not in self._pulses or not self._pulses[state].is_quiet(now_ms):
                pulse = Pulse(now_ms)
                pulse.watch(store.path(state))
                pulse.wake_at(now_ms + _RELIST_MS)
                self._update(state)
                self._pulses[state] = pulse
        lanes: dict[str, list[Row]] = {lane: [] for lane in (*LANES, DEAD)}
        for rows in self._rows.values():
            for row in rows.values():
                lanes[row.lane].append(row)
        return lanes

    def read(self, row: Row) -> Task | None:
        """Return None if the task has moved since the row was made."""
        read = archive.read if row.is_archived else reading.read_listed
        return read(self._store, row.summary.location)

    def archived(self, state: str, max_age_ms: int) -> list[Row]:
        """The archived tasks whose files were written that recently. Always pass the same age."""
        store, known = self._store, self._archived[state]
        since_ns = (self._context.now_ms() - max_age_ms) * 1_000_000

        def row_of(name: str) -> Row | None:
            location = location_named(state, name)
            if not location or time_of(archive.path_of(store, location)) < since_ns:
                return None
            task = archive.read(store, location)
            is_own = task and self._context.sees(task.tenant)
            return Row(summary_of(task), is_archived=True) if task and is_own else None

        names = store.disk.names(store.path(ARCHIVE, state))
        self._archived[state] = {n: known[n] if n in known else row_of(n) for n in names}
        return list(filter(None, self._archived[state].values()))

    def stuck_ids(self, rows: list[Row]) -> set[str]:
        """Of these, the tasks that cannot start without a person, however far back the cause is."""
        alive = {row.id for row in rows if row.lane != DEAD}
        obstacles, stuck = obstacles_for(self._context), []
        dependents: dict[str, list[str]] = {}
        for row in rows:
            if row.summary.location.state == READY and (names := row.summary.blocked_by):
                for name in names:
                    dependents.setdefault(short_id(name.lower()), []).append(row.id)
                # Most blockers are in plain sight, and asking about one costs a system call.
                obstacle = None if alive.issuperset(names) else obstacles.before(row.summary)
                if obstacle and obstacle.stuck:
                    stuck.append(row.id)
        for task_id in stuck:  # The list grows as it is read.
            stuck += dependents.pop(short_id(task_id), ())
        return set(stuck)

    def contains(self, row: Row, words: list[str], thread_text: str = "") -> bool:
        """Whether each of `words` is in the task or its thread, by the same rule as `search`."""
        text = row.text
        if text is None:
            row.is_read = True
            if not (task := self.read(row)):
                return False
            if len(text := searched_text(task)) <= _MAX_KEPT_TEXT_LENGTH:
                row.text = text
        return has_all(f"{text}\n{thread_text}" if thread_text else text, words)

    def blocker(self, name: str) -> Task | None:
        task_id = whole_id(self._store, name)
        found = finding.find(self._store, task_id) if task_id else None
        return found.task if found and self._context.sees(found.task.tenant) else None

    def quarantined(self) -> list[str]:
        return [str(file) for file in quarantine.contents(self._store)]

    def _update(self, state: str) -> None:
        store, rows, hidden = self._store, self._rows[state], self._other_tenants[state]
        try:
            listed = set(store.disk.versions(store.path(state), edited=state != DONE))
        except FileNotFoundError:
            listed = set()
        for version in rows.keys() - listed:
            del rows[version]
        new = listed.difference(rows, hidden)
        # Read after the listing, so a row is never older than the version that it is kept under.
        many = (
            catalog.scan(store, state) if len(new) > _MAX_DIRECT_READS and state != CLAIMED else ()
        )
        known = {summary.location.task_id: summary for summary in many}
        for version in new:
            location = location_named(state, version.rpartition("\t")[0])
            summary = location and known.get(version[:ID_LENGTH])
            if location and not summary and (task := reading.read_listed(store, location)):
                summary = summary_of(task)
            if summary and self._context.sees(summary.tenant):
                rows[version] = Row(summary)
            elif summary:
                hidden.add(version)


def changes(context: Context) -> Iterator[None]:
    """Yield at once, and whenever anything may have changed. Lapsed leases are swept on time."""
    store = context.store
    for pulse in polls(context, None):
        for name in (stamps.LOCKS, stamps.ACKS):
            stamps.make(store, name)
            pulse.watch(stamps.path_to(store, name))
        for name in (*STATES, MESSAGES, AGENTS, OPEN, OPEN_RUNS, PAUSES, SERVICES):
            pulse.watch(store.path(name))
        pulse.watch(Receipts.of_questions(store).directory)
        activity.watch(context, pulse)
        for name in store.disk.names(store.path(OPEN)):
            pulse.watch(store.path(OPEN, name))
        sweep_in_passing(store, pulse)
        yield
