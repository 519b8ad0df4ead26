"""What others did to a reader's work: claims that it lost, and moves of tasks that were its own.

Hooks and the inbox both tell of these. Each decides for itself what the reader has already seen.
"""

from __future__ import annotations

from postbox.model import notices
from postbox.model.history import CANCELLED, LAPSED, MOVED, SUPERSEDED, TAKEN_OVER, records
from postbox.model.location import READY, REPORTED
from postbox.model.summary import assignee_needle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.context.reader import Reader
    from postbox.model.notices import Notice
    from postbox.model.summary import Summary
    from postbox.model.task import Task

_WITHDRAWALS, _OTHER_LOSSES = (CANCELLED, SUPERSEDED), (LAPSED, MOVED, TAKEN_OVER)


def needles(reader: Reader) -> list[str]:
    """Catalog search strings for the tasks of which the functions below have anything to say."""
    # The reason's last letter keeps out the many tasks that the session simply finished.
    losses = {f"{reason[-1]}/{reader.owner}" for reason in (*_WITHDRAWALS, *_OTHER_LOSSES)}
    return [*losses, *map(assignee_needle, reader.message_keys)]


def ended_claim(reader: Reader, summary: Summary) -> tuple[int, bool]:
    """The revision that last ended the session's claim unreported, or 0, and if it was a loss."""
    for number, reason, holder in reversed(summary.setbacks):
        if holder == reader.owner:
            is_withdrawn = reason in _WITHDRAWALS and summary.changed_by != holder
            is_loss = is_withdrawn or reason in _OTHER_LOSSES
            return number, is_loss and not summary.worked_since(number, holder)
    return 0, False


def to_tell(reader: Reader, summary: Summary, ended: int) -> Iterator[tuple[int, str, int]]:
    """The revision, assignee and time of each move. The one that `ended` a claim is told apart."""
    state = summary.location.state
    # What is said of a ready task, or of a report, already says who moved the task.
    if state == READY and reader.audience.accepts(summary.target):
        return
    if state in REPORTED and reader.sent(summary):
        return
    for number, key, by, at_ms in summary.moves_to_tell(reader.message_keys):
        has_come_back = summary.target_key == key and summary.moves_since(number)
        if number != ended and by != reader.owner and not has_come_back:
            yield number, key, at_ms


def marker(task_id: str, number: int, kind: str) -> str:
    return f"{task_id}.{number}.{kind}"


def notice(task: Task, number: int, kind: str, now_ms: int) -> Notice | None:
    """None if the file no longer has that revision's record."""
    for record in records(task)[number - 1 : number]:
        is_loss = kind == notices.LOST
        return notices.of_loss(task, record, now_ms) if is_loss else notices.of_move(task, record)
    return None
