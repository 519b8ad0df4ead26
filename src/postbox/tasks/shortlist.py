"""The claimable tasks in order, kept for a while so that draining a long queue stays linear."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import target_needles
from postbox.model.location import DONE, READY, Location
from postbox.model.matching import Audience
from postbox.pulse import Pulse, time_of
from postbox.store import stamps
from postbox.tasks import listing
from postbox.tasks.obstacles import Obstacles

# A list is kept for this many times as long as it took to make, which bounds the cost of listing.
_LIFE = 20
# A list that began shorter than this is made anew for every claim, so its order is exact.
LONG = 100


class Shortlist:
    """While it is kept, a task that returns or that another process frees must wait its turn."""

    def __init__(self, context: Context, audience: Audience, pulse: Pulse | None) -> None:
        store = context.store
        self._store, self._audience = store, audience
        started = store.clock.elapsed()
        paths = [stamps.path_to(store, name) for name in stamps.ARRIVALS]
        self._arrivals = [(path, time_of(path)) for path in paths]
        self._waiting: list[str] = []  # each a rank and an id, the next one last
        self._behind: dict[str, list[str]] = {}  # blocked tasks, under the id that they wait for
        self._given: list[str] = []  # those of these ids that were handed out
        obstacles, blocked = Obstacles(store, pulse), 0
        for summary in listing.summaries(context, READY, target_needles(audience)):
            if audience.accepts(summary.target):
                ranked = f"{summary.rank}{summary.location.task_id}"
                if obstacle := obstacles.before(summary):
                    self._behind.setdefault(obstacle.blocker, []).append(ranked)
                    blocked += 1
                else:
                    self._waiting.append(ranked)
        self._waiting.sort(reverse=True)
        is_long = len(self._waiting) + blocked >= LONG
        for name in stamps.ARRIVALS if is_long else ():
            stamps.make(store, name)  # A new one reads as a change, which costs one more list.
        self._good_until = started + ((store.clock.elapsed() - started) * _LIFE if is_long else -1)

    def serves(self, audience: Audience) -> bool:
        if (audience.keys, audience.folder) != (self._audience.keys, self._audience.folder):
            return False
        if self._store.clock.elapsed() >= self._good_until:
            return False
        self._admit_freed()
        more_urgent = self._arrivals[: int((self._waiting[-1:] or ["0"])[0][0])]
        return all(time_of(path) == seen for path, seen in more_urgent)

    def pop(self) -> str | None:
        try:
            task_id = self._waiting.pop()[1:]
        except IndexError:
            return None
        if task_id in self._behind:
            self._given.append(task_id)
        return task_id

    def _admit_freed(self) -> None:
        """Without this, each link of a long chain would cost a new list."""
        given, self._given = self._given, []
        for task_id in given:
            if self._store.disk.exists(self._store.path_of(Location(DONE, task_id))):
                freed = self._behind.pop(task_id, [])
                self._waiting = sorted([*self._waiting, *freed], reverse=True)
            else:
                self._given.append(task_id)
