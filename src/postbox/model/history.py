"""Queries on a task's history. It may have been edited by hand, so no field is assumed to exist."""

from __future__ import annotations

from postbox.model.location import CLAIMED, READY, REPORTED, REVIEW
from postbox.model.names import display
from postbox.model.text import one_line, trim
from postbox.model.times import read_time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.model.task import Task

LAPSED, RELEASED, FAILED = "lease-expired", "released", "failed"
CANCELLED, SUPERSEDED, RETRIED, EXHAUSTED = "cancelled", "superseded", "retried", "exhausted"
ACCEPTED, REJECTED, MOVED = "accepted", "rejected", "moved"
TAKEN_OVER, EDITED = "taken-over", "edited"
WHILE_OPEN = "while_open"


class HistoryRecord:
    """One move. `revision` counts the moves up to and including it."""

    __slots__ = ("fields", "revision")

    def __init__(self, fields: dict[str, Any], revision: int) -> None:
        self.fields = fields
        self.revision = revision

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return "" if value is None else trim(str(value))

    @property
    def session(self) -> str:
        return self.text("by")

    @property
    def actor(self) -> str:
        """The display name of whoever made the move."""
        return display(self.text("address") or self.session)

    @property
    def holder(self) -> str:
        """The session whose claim this move ended."""
        return self.text("holder") or self.session if self.text("from") == CLAIMED else ""

    @property
    def reason(self) -> str:
        return one_line(self.text("reason"), 40)

    @property
    def is_report(self) -> bool:
        return self.text("to") in REPORTED and not self.reason

    @property
    def changed(self) -> list[str]:
        """What an edit changed. On another site's copy, any move from its home may have some."""
        return [one_line(name, 20) for name in self.text("changed").split(",") if name.strip()]

    @property
    def rewords(self) -> bool:
        """Whether it changed what the task asks for, so that earlier work may not answer it."""
        return "changed" in self.fields and not {"text", "subject"}.isdisjoint(self.changed)

    @property
    def is_edit_in_place(self) -> bool:
        """Whether it is an edit that left the task where it was, and for whom it was."""
        return self.reason == EDITED and self.text("from") == READY and not self.text("target")

    @property
    def at_ms(self) -> int:
        return read_time(self.text("at")) or 0


def records(task: Task) -> list[HistoryRecord]:
    return [HistoryRecord(fields, number) for number, fields in enumerate(task.history, 1)]


def last_record(task: Task) -> HistoryRecord:
    history = task.history
    return HistoryRecord(history[-1] if history else {}, len(history))


def has_moved_since(task: Task, revision: str) -> bool:
    """`revision` is a `Task.revision`, which a note changes too. An edit counts as a move."""
    return revision.partition(".")[0] != str(len(task.history))


def last_move(task: Task) -> HistoryRecord:
    """The move that brought the task to where it is, whatever was edited since."""
    moves = (record for record in reversed(records(task)) if not record.is_edit_in_place)
    return next(moves, HistoryRecord({}, 0))


def last_claim(task: Task) -> HistoryRecord:
    claims = [record for record in records(task) if record.text("to") == CLAIMED]
    return claims[-1] if claims else HistoryRecord({}, 0)


def lasts_while_open(task: Task) -> bool:
    """Whether the task is held by a claim that lasts as long as its session's client runs."""
    return task.state == CLAIMED and last_claim(task).fields.get(WHILE_OPEN) is True


def last_report(task: Task) -> HistoryRecord:
    """The move that finished the work: a report, or a manual move to review or done."""
    ends = [r for r in records(task) if r.text("to") in REPORTED and r.text("from") != REVIEW]
    return ends[-1] if ends else HistoryRecord({}, 0)


def last_work(task: Task) -> HistoryRecord:
    """The latest claim or report."""
    work = [record for record in records(task) if record.text("to") == CLAIMED or record.is_report]
    return work[-1] if work else HistoryRecord({}, 0)


def rejections(task: Task) -> list[tuple[HistoryRecord, HistoryRecord]]:
    """Each rejected report, paired with its rejection."""
    every = records(task)
    return [pair for pair in zip(every, every[1:]) if pair[1].reason == REJECTED]


def worker_of(task: Task) -> str:
    """The address that last worked on the task, or its target if it was reassigned since."""
    work = last_work(task)
    reassigned = was_reassigned(task, work.revision)
    return task.target if reassigned else work.text("address") or task.target


def was_reassigned(task: Task, since_revision: int = 0) -> bool:
    return any(record.text("target") for record in records(task)[since_revision:])


def was_edited(task: Task) -> bool:
    return any(record.changed for record in records(task))


def was_reworded(task: Task, since_revision: int = 0) -> bool:
    return any(record.rewords for record in records(task)[since_revision:])


def setbacks(task: Task) -> list[HistoryRecord]:
    """The moves that ended a claim without a report."""
    ends = (record for record in records(task) if record.holder)
    return [end for end in ends if end.text("to") not in REPORTED or end.text("holder")]


def end_of_claim(task: Task, session: str) -> HistoryRecord | None:
    """The move that ended this session's latest claim."""
    return next((record for record in reversed(records(task)) if record.holder == session), None)
