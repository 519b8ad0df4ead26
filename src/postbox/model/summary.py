"""What a listing needs to know of a task, as one line that a cache can hold."""

from __future__ import annotations

from postbox.model.history import (
    FAILED,
    LAPSED,
    MOVED,
    RELEASED,
    HistoryRecord,
    last_move,
    last_record,
    last_work,
    records,
    setbacks,
)
from postbox.model.location import CLAIMED, DONE, MESSAGES, Location
from postbox.model.message import recipients
from postbox.model.names import address_key
from postbox.model.progress import LANDING, standing_of
from postbox.model.task import Task, location_of, rank
from postbox.model.text import one_line

FIELDS = 22


class Summary:
    """Fields are converted on demand, because most lines concern some other reader."""

    __slots__ = ("_parts", "location")

    def __init__(self, location: Location, parts: list[str]) -> None:
        self.location = location
        self._parts = parts

    @property
    def tenant(self) -> str:
        return self._parts[0]

    @property
    def target(self) -> str:
        return self._parts[1]

    @property
    def source_key(self) -> str:
        return self._parts[2]

    @property
    def source_session(self) -> str:
        return self._parts[3]

    @property
    def rank(self) -> int:
        """0 is the most urgent."""
        return int(self._parts[4])

    @property
    def not_before_ms(self) -> int:
        return int(self._parts[5] or 0)

    @property
    def due_ms(self) -> int:
        return int(self._parts[6] or 0)

    @property
    def blocked_by(self) -> list[str]:
        return self._parts[7].split()

    @property
    def revision(self) -> int:
        return int(self._parts[8])

    @property
    def changed_ms(self) -> int:
        return int(self._parts[9])

    @property
    def changed_by(self) -> str:
        return self._parts[10]

    @property
    def setbacks(self) -> list[tuple[int, str, str]]:
        """The revision, reason and holder of each claim that ended without a report."""
        words = self._parts[11].split("/")
        return list(zip(map(int, filter(None, words[::3])), words[1::3], words[2::3]))

    @property
    def is_uneventful(self) -> bool:
        """Whether it has no `setbacks` and no `moves_to_tell`, which is much cheaper to ask."""
        return not (self._parts[11] or self._parts[17])

    @property
    def just_lapsed_or_failed(self) -> bool:
        """Whether the last move was a lapse or a failure, rather than someone's decision."""
        return any(n == self.revision and why in (LAPSED, FAILED) for n, why, _ in self.setbacks)

    @property
    def foreign(self) -> bool:
        """Whether the file has no `rev` field, which means that no postbox move wrote it."""
        return not self._parts[12]

    @property
    def target_key(self) -> str:
        return self._parts[13]

    @property
    def group(self) -> str:
        """A task's group, or a message's thread."""
        return self._parts[14]

    @property
    def recipients(self) -> list[str]:
        return self._parts[15].split(",")[1:-1]

    def worked_since(self, revision: int, session: str) -> bool:
        """Whether the latest claim or report is this session's, and came after `revision`."""
        number, _, worker = self._parts[16].partition("/")
        return worker == session and int(number) > revision

    def moves_to_tell(self, keys: frozenset[str]) -> list[tuple[int, str, str, int]]:
        """The revision, assignee, session and time of each move to tell these addresses about."""
        if not self._parts[17]:
            return []
        words, wanted = self._parts[17].split("/"), {_word(key): key for key in keys}
        rows = zip(words[::4], words[1::4], words[2::4], words[3::4])
        return [(int(n), wanted[key], by, int(at)) for n, key, by, at in rows if key in wanted]

    @property
    def lane(self) -> str:
        return self._parts[18]

    @property
    def standing(self) -> str:
        return self._parts[19]

    @property
    def awaits_landing(self) -> bool:
        return self.standing == LANDING

    @property
    def edits(self) -> list[int]:
        """The revision of each edit that left the task where it was."""
        return [int(number) for number in self._parts[20].split()]

    @property
    def waited_ms(self) -> int | None:
        """From when a task that is done could first be claimed, until it was."""
        return int(self._parts[21]) if self._parts[21] else None

    def moves_since(self, revision: int) -> int:
        """Edits do not count."""
        return self.revision - revision - sum(number > revision for number in self.edits)

    @property
    def marker(self) -> str:
        """The name of this revision's receipt. The Node tool names its receipts by id alone."""
        task_id = self.location.task_id
        return task_id if self.foreign or not self.revision else f"{task_id}.{self.revision}"


def summarise(task: Task) -> list[str]:
    """The parts of a task's line. None holds a tab or a line break."""
    fields, last = task.envelope.fields, last_record(task)
    ended = ((str(r.revision), _ending(r), _word(r.holder)) for r in setbacks(task))
    work = last_work(task)
    return [
        task.tenant,
        task.target,
        address_key(task.source or ""),
        _word(fields.get("source_session") or ""),
        str(rank(task)),
        str(task.not_before_ms or ""),
        str(task.due_ms or ""),
        " ".join(one_line(blocker).replace(" ", "_") or "_" for blocker in task.blocked_by),
        str(last.revision),
        str(last.at_ms if last.revision else task.created_ms),
        _word(last.session),
        "/".join(word for setback in ended for word in setback),
        "r" if fields.get("rev") else "",
        address_key(task.target),
        _word(address_key(fields.get("group") or fields.get("thread") or "")),
        f",{','.join(recipients(task))}," if task.state == MESSAGES else "",
        f"{work.revision}/{_word(work.session)}",
        "/".join(_moves_to_tell(task, last_move(task).revision)),
        task.lane,
        standing_of(task),
        " ".join(str(record.revision) for record in records(task) if record.is_edit_in_place),
        _waited_ms(task) if task.state == DONE else "",
    ]


def assignee_needle(key: str) -> str:
    return f"/{_word(key)}/"


def _waited_ms(task: Task) -> str:
    claimed_ms = next((each.at_ms for each in records(task) if each.text("to") == CLAIMED), 0)
    free_ms = max(task.created_ms, task.not_before_ms or 0)
    return str(max(claimed_ms - free_ms, 0)) if claimed_ms else ""


def _ending(setback: HistoryRecord) -> str:
    own_move = setback.reason == MOVED and not setback.text("holder")
    return RELEASED if own_move else _word(setback.reason)


def _moves_to_tell(task: Task, revision: int) -> list[str]:
    """The moves to tell assignees about: the last move, and any earlier reassignment."""
    latest = {
        _word(address_key(record.text("assignee"))): record
        for record in records(task)
        if "assignee" in record.fields and (record.revision == revision or record.text("target"))
    }
    rows = ((str(r.revision), key, _word(r.session), str(r.at_ms)) for key, r in latest.items())
    return [word for row in rows for word in row]


def summary_of(task: Task) -> Summary:
    return Summary(location_of(task), summarise(task))


def _word(text: str) -> str:
    return (text if text.isprintable() else one_line(text)).replace("/", "_")
