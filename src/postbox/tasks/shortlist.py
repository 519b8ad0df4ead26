"""The claimable tasks in order, cached briefly so that draining a long queue takes linear time."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import target_needles
from postbox.model.location import DONE, READY, Location
from postbox.model.matching import Audience
from postbox.pulse import Pulse, time_of
from postbox.store import stamps
from postbox.tasks import listing
from postbox.tasks.active_pauses import ActivePauses
from postbox.tasks.obstacles import Obstacles

# A list is kept for this many times as long as it took to make, which bounds the cost of listing.
_LIFETIME_FACTOR = 20
# A list that starts shorter than this is rebuilt for every claim, so its order is exact.
LONG = 100


class Shortlist:
    """A task that is released, or that another process unblocks, joins only the next list."""

    def __init__(
        self, context: Context, audience: Audience, active_pauses: ActivePauses, pulse: Pulse | None
    ) -> None:
        store = context.store
        self._store, self._audience, self._pauses = store, audience, active_pauses.names
        started = store.clock.elapsed()
        paths = [stamps.path_to(store, name) for name in stamps.ARRIVALS]
        self._arrivals = [(path, time_of(path)) for path in paths]
        self._claimable: list[str] = []  # rank + id; the next to claim is last
        self._blocked: dict[str, list[str]] = {}  # keyed by the id of their blocker
        self._popped: list[str] = []  # blockers that `pop` has returned
        obstacles, blocked = Obstacles(store, pulse, for_landing=context.lands), 0
        for summary in listing.summaries(context, READY, target_needles(audience)):
            is_kept = active_pauses.names and active_pauses.keeps(summary.tenant, summary.target)
            if audience.accepts(summary.target) and not is_kept:
                ranked = f"{summary.rank}{summary.location.task_id}"
                if obstacle := obstacles.before(summary):
                    self._blocked.setdefault(obstacle.blocker, []).append(ranked)
                    blocked += 1
                else:
                    self._claimable.append(ranked)
        self._claimable.sort(reverse=True)
        is_long = len(self._claimable) + blocked >= LONG
        for name in stamps.ARRIVALS if is_long else ():
            stamps.make(store, name)  # A new stamp looks like a change, and costs one rebuild.
        self._good_until = started + (
            (store.clock.elapsed() - started) * _LIFETIME_FACTOR if is_long else -1
        )

    def serves(self, audience: Audience, active_pauses: ActivePauses) -> bool:
        if (audience.keys, audience.folder) != (self._audience.keys, self._audience.folder):
            return False
        if active_pauses.names != self._pauses or self._store.clock.elapsed() >= self._good_until:
            return False
        self._admit_freed()
        more_urgent = self._arrivals[: int((self._claimable[-1:] or ["0"])[0][0])]
        return all(time_of(path) == seen for path, seen in more_urgent)

    def pop(self) -> str | None:
        try:
            task_id = self._claimable.pop()[1:]
        except IndexError:
            return None
        if task_id in self._blocked:
            self._popped.append(task_id)
        return task_id

    def _admit_freed(self) -> None:
        """Add the tasks whose blocker is now done. Otherwise a chain needs a rebuild per task."""
        popped, self._popped = self._popped, []
        for task_id in popped:
            if self._store.disk.exists(self._store.path_of(Location(DONE, task_id))):
                freed = self._blocked.pop(task_id, [])
                self._claimable = sorted([*self._claimable, *freed], reverse=True)
            else:
                self._popped.append(task_id)
