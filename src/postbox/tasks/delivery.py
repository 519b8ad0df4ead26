"""Track whether news of a task has reached the address that sent the task."""

from __future__ import annotations

from postbox.model.location import DEAD, DONE
from postbox.model.summary import Summary, summary_of
from postbox.model.times import DAY
from postbox.store.receipts import Receipts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.reader import Reader
    from postbox.model.task import Task
    from postbox.store.layout import Store

# The Node tool kept no delivery receipts, so only its recent outcomes count as news.
_FOREIGN_FRESH_MS = DAY


class Deliveries:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._now_ms = store.clock.now_ms()
        self._receipts: dict[str, Receipts] = {}

    def to(self, key: str) -> Receipts:
        if key not in self._receipts:
            self._receipts[key] = Receipts.of_address(self._store, key)
        return self._receipts[key]

    def record(self, summary: Summary) -> None:
        if summary.source_key:
            self.to(summary.source_key).add(summary.marker)

    def is_owed(self, summary: Summary, marker: str, fresh_ms: int) -> bool:
        """True if the sender's address has not seen this, or it is newer than `fresh_ms`.

        Fresh news stays owed so that the address's other sessions see it too.
        """
        age_ms = self._now_ms - summary.changed_ms
        has_ended = summary.location.state in (DONE, DEAD)
        if summary.foreign and has_ended and age_ms > _FOREIGN_FRESH_MS:
            return False
        return age_ms < fresh_ms or marker not in self.to(summary.source_key)


def record_seen(store: Store, reader: Reader, tasks: list[Task]) -> None:
    """Record that the sender has seen these tasks, so that its next prompt omits them."""
    seen, deliveries = Receipts.of_session(store, reader.owner), Deliveries(store)
    for summary in filter(reader.sent, map(summary_of, tasks)):
        seen.add(summary.marker)
        deliveries.record(summary)
