"""The end of a group: it has finished, or cannot. Its sender is told of that once."""

from __future__ import annotations

from postbox.model.history import SUPERSEDED
from postbox.model.location import CLAIMED, DEAD, DONE, REVIEW
from postbox.model.progress import STANDINGS, WITHDRAWN
from postbox.store.receipts import Receipts
from postbox.tasks.obstacles import obstacles_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from postbox.context.context import Context
    from postbox.context.reader import Reader
    from postbox.model.summary import Summary


class SentGroup:
    """What a scan has seen of the tasks that one reader sent in a group."""

    __slots__ = ("_ids", "changed_ms", "is_busy", "last")

    def __init__(self) -> None:
        self._ids: set[str] = set()  # Two are enough to know that there are several.
        self.changed_ms = 0
        self.is_busy = False
        self.last: Summary | None = None
        """The task that ended last, or if none has, one that is stuck. It names the notice."""

    def add(self, summary: Summary) -> None:
        if summary.standing == SUPERSEDED:
            return
        if len(self._ids) < 2:
            self._ids.add(summary.location.task_id)
        self.changed_ms = max(self.changed_ms, summary.changed_ms)
        self.is_busy |= summary.location.state in (CLAIMED, REVIEW)
        if summary.location.state in (DONE, DEAD):
            self.last = max(summary, self.last or summary, key=_lateness)

    @property
    def marker(self) -> str:
        """Empty if the group cannot have ended, or is one task, which has its own notice."""
        may_have_ended = len(self._ids) > 1 and not self.is_busy
        return f"{self.last.marker}.group" if self.last and may_have_ended else ""


def final_progress(context: Context, key: str) -> dict[str, int] | None:
    """The count of each standing, if no task of the group can move any more."""
    from postbox.tasks import groups  # Most prompts never need it.

    if groups.GroupProgress.for_sender(context, key).can_go_on():
        return None
    obstacles, progress = obstacles_for(context), dict.fromkeys(STANDINGS, 0)
    for summary in groups.summaries(context, key).values():
        progress[obstacles.standing(summary)] += 1
    return progress


def record_ending_seen(context: Context, reader: Reader, members: Iterable[Summary]) -> None:
    sent = SentGroup()
    for summary in filter(reader.sent, members):
        sent.add(summary)
    if sent.last and sent.marker:
        Receipts.of_session(context.store, reader.owner).add(sent.marker)
        Receipts.of_address(context.store, sent.last.source_key).add(sent.marker)


def is_withdrawn_by_sender(summary: Summary) -> bool:
    return summary.standing in WITHDRAWN and summary.changed_by == summary.source_session


def _lateness(summary: Summary) -> tuple[bool, bool, int, str]:
    """To cancel what is left of a group that was stuck makes no second notice."""
    has_ended, task_id = summary.location.state in (DONE, DEAD), summary.location.task_id
    return has_ended, not is_withdrawn_by_sender(summary), summary.changed_ms, task_id
