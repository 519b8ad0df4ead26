"""A view of every task for a long-running reader. After a change it rereads only what changed.

It belongs to no session, and writes no receipts.
"""

from __future__ import annotations

from postbox.model.location import CLAIMED, DEAD, DONE, LANES, MESSAGES, STATES, location_named
from postbox.model.names import ID_LENGTH
from postbox.model.summary import Summary, summary_of
from postbox.model.times import SECOND
from postbox.pulse import Pulse
from postbox.store import catalog, commit, finding, quarantine, reading, stamps
from postbox.store.layout import AGENTS, OPEN, SERVICES
from postbox.tasks.obstacles import whole_id
from postbox.tasks.searching import searched_text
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

    __slots__ = ("id", "is_read", "lane", "summary", "text", "urgency")

    def __init__(self, summary: Summary) -> None:
        self.id = summary.location.task_id
        self.lane = summary.lane
        self.summary = summary
        self.urgency = (summary.rank, self.id)
        """The order in which tasks are claimed."""
        self.text: str | None = None
        self.is_read = False
        """True once a search has read the file. `text` stays None if it is too long to cache."""


class Overview:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._rows: dict[str, dict[str, Row]] = {state: {} for state in STATES}
        self._other_tenants: dict[str, set[str]] = {state: set() for state in STATES}
        self._pulses: dict[str, Pulse] = {}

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
        return reading.read_listed(self._store, row.summary.location)

    def contains(self, row: Row, words: list[str]) -> bool:
        """Whether the task contains all of `words`, by the same rule as `search`."""
        text = row.text
        if text is None:
            row.is_read = True
            if not (task := self.read(row)):
                return False
            if len(text := searched_text(task)) <= _MAX_KEPT_TEXT_LENGTH:
                row.text = text
        return all(word in text for word in words)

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
        for name in (*STATES, MESSAGES, AGENTS, OPEN, SERVICES):
            pulse.watch(store.path(name))
        for name in store.disk.names(store.path(OPEN)):
            pulse.watch(store.path(OPEN, name))
        sweep_in_passing(store, pulse)
        yield
