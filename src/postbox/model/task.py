"""A task: an envelope together with the location of its file."""

from __future__ import annotations

from postbox.errors import MalformedEnvelope
from postbox.model.change import LANDED, commit_id
from postbox.model.envelope import Envelope, serialize_envelope
from postbox.model.history import last_record, last_report, records, rejections
from postbox.model.location import CLAIMED, DEAD, DOING, READY, REPORTED, TODO, Location, is_token
from postbox.model.names import short_id
from postbox.model.text import is_one_line, one_line, trim
from postbox.model.times import LAST_MS, iso, read_time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


PRIORITIES = ("high", "normal", "low")
NOTE_KINDS = ("intent", "progress", "outcome")
DEFAULT_MAX_ATTEMPTS = 3
DEFAULT_TENANT = "default"
OUTCOME_HEADING = "## Outcome"
DELEGATED_BY, DELEGATION_DEPTH = "delegated_by", "delegation_depth"
NEEDS_PERSON_FIELD, PLAN_FIELD = "needs_person", "plan"


class Task:
    """A task as it was when it was read. Times are epoch milliseconds."""

    __slots__ = ("_location", "envelope", "path", "repeated")

    def __init__(self, envelope: Envelope, place: Location, path: str) -> None:
        self.envelope = envelope
        self.path = path
        self.repeated = False
        """True when the call that returned it had been made before, and so changed nothing."""
        self._location = place

    def __repr__(self) -> str:
        return f"<Task {short_id(self.id)} {self.state} for {self.target}: {self.subject!r}>"

    @property
    def id(self) -> str:
        return self._location.task_id

    @property
    def state(self) -> str:
        """`ready`, `claimed`, `review`, `done` or `dead`."""
        return self._location.state

    @property
    def lane(self) -> str:
        """`todo`, `doing`, `review`, `done` or `dead`.

        A task that was moved or sent back to `doing` has the state `ready` until it is claimed.
        """
        if self.state == READY:
            return DOING if last_record(self).text("lane") == DOING else TODO
        return DOING if self.state == CLAIMED else self.state

    @property
    def revision(self) -> str:
        """A token that changes with every move, note and edit, and not with a renewal."""
        import zlib

        content = self.state + serialize_envelope(self.envelope)
        return f"{len(self.history)}.{zlib.crc32(content.encode()):08x}"

    @property
    def needs_review(self) -> bool:
        """Whether a report on this task must wait for the sender's verdict."""
        return field_flag(self, "review")

    @property
    def feedback(self) -> str | None:
        """The text of the latest rejection, if any."""
        return next((verdict.text("note") for _, verdict in rejections(self)[-1:]), None) or None

    @property
    def holder(self) -> str | None:
        """The session that holds it now."""
        return self._location.session if self.state == CLAIMED else None

    @property
    def expires_ms(self) -> int | None:
        return self._location.expires_ms if self.state == CLAIMED else None

    @property
    def target(self) -> str:
        return field_text(self, "target")

    @property
    def source(self) -> str | None:
        return field_text(self, "source_role") or None

    @property
    def tenant(self) -> str:
        return field_text(self, "tenant_id") or DEFAULT_TENANT

    @property
    def subject(self) -> str:
        return one_line(field_text(self, "subject") or first_line(self.body)) or "(no subject)"

    @property
    def body(self) -> str:
        """What was asked, without the outcome that a report appends to the file."""
        body = self.envelope.body
        if self.state not in REPORTED:
            return body
        # Compared line by line, because an editor may have added or removed trailing spaces.
        section = [line.rstrip() for line in outcome_section(self.outcome or "(none)").split("\n")]
        lines = body.rsplit("\n", len(section))
        if [line.rstrip() for line in lines[-len(section) :]] != section:
            return body
        return trim("".join(lines[: -len(section)]))

    @property
    def priority(self) -> str:
        return field_text(self, "priority").lower() or "normal"

    @property
    def blocked_by(self) -> list[str]:
        return list(self.envelope.fields.get("blocked_by") or ())

    @property
    def created_ms(self) -> int:
        created, minted_ms = field_text(self, "created"), int(self.id[:8] + self.id[9:13], 16)
        # The id holds the same time, and reading it there spares listings the import of a parser.
        if minted_ms < LAST_MS and created[:19] == iso(minted_ms)[:19] and created[-1] == "Z":
            return minted_ms
        return read_time(created) or min(minted_ms, LAST_MS - 1)

    @property
    def not_before_ms(self) -> int | None:
        return self._time("not_before")

    @property
    def due_ms(self) -> int | None:
        return self._time("due")

    @property
    def attempts(self) -> int:
        """Claims that ended in a lapse or a failure since it was sent or last retried."""
        return int(self.envelope.fields.get("attempts") or 0)

    @property
    def history(self) -> list[dict[str, Any]]:
        """One record per move, oldest first."""
        return list(self.envelope.fields.get("status_history") or ())

    @property
    def group(self) -> str | None:
        return field_text(self, "group") or None

    @property
    def notes(self) -> list[dict[str, Any]]:
        """What `note` added, oldest first: `at`, `by`, `address`, `kind` and `text`."""
        notes = self.envelope.fields.get("notes")
        return [note for note in notes if isinstance(note, dict)] if type(notes) is list else []

    @property
    def resume(self) -> str:
        """What its next holder should do: `process`, `replay`, `finalize` or `skip`."""
        if self.state not in (READY, CLAIMED):
            return "skip"
        notes = self.notes
        # Notes from before the latest rejection say nothing about the work that is left.
        for _, verdict in rejections(self)[-1:] if notes else ():
            notes = [note for note in notes if str(note.get("at")) > verdict.text("at")]
        notes = [note for note in notes if note.get("kind") in NOTE_KINDS]
        if not notes:
            return "process"
        # An outcome from before the text was edited answers another question.
        noted_at = str(notes[-1].get("at"))
        is_stale = any(r.rewords and r.text("at") >= noted_at for r in records(self))
        return "finalize" if notes[-1]["kind"] == "outcome" and not is_stale else "replay"

    @property
    def attachments(self) -> list[str]:
        """The paths of its files, the sender's first and then the reporter's."""
        root = self.path.rpartition("/")[0].rpartition("/")[0]
        if self.path.endswith(f"/archive/{self.state}/{self.id}.md"):
            root = root.rpartition("/")[0]
        names = (name.partition("/") for name in self.envelope.fields.get("attachments") or ())
        return [
            f"{root}/attachments/{token}/{name}"
            for token, _, name in names
            if is_token(token) and name.strip(".") and "/" not in name and is_one_line(name)
        ]

    @property
    def outcome(self) -> str | None:
        """The report, once it is in review or done."""
        text = self.envelope.fields.get("outcome_ref")
        return trim(text) if self.state in REPORTED and text else None

    @property
    def landed_commit(self) -> str | None:
        """The commit that a worker with `--land` put on the branch for this task."""
        commit = commit_id(last_report(self).text(LANDED)) if self.state in REPORTED else ""
        return commit or None

    @property
    def dead_reason(self) -> str | None:
        """`failed`, `exhausted`, `cancelled` or `superseded`."""
        reason = one_line(field_text(self, "dead_reason"), 40) or "failed"
        return reason if self.state == DEAD else None

    def _time(self, key: str) -> int | None:
        text = field_text(self, key)
        return read_time(text, end_of_day=key == "due") if text else None


# These are functions, because every method of Task is part of the public API.
def field_text(task: Task, key: str) -> str:
    return str(task.envelope.fields.get(key) or "").strip()


def is_scheduled(task: Task) -> bool:
    return field_text(task, "key").startswith("schedule ")


def field_flag(task: Task, key: str) -> bool:
    return field_text(task, key).lower() in ("true", "yes", "y", "on", "1")


def untouched_fields() -> dict[str, Any]:
    """Those of a new task that waits for no other, in the order in which they are written."""
    return {
        "status": READY,
        "lease_exp": None,
        "blocked_by": [],
        "supersedes": [],
        "related": [],
        "outcome_ref": None,
    }


def plan_of(task: Task) -> dict[str, Any]:
    """What a plan last set in the task. It tells a change in the plan from an edit by hand."""
    stored = task.envelope.fields.get(PLAN_FIELD)
    return stored if isinstance(stored, dict) else {}


def location_of(task: Task) -> Location:
    return task._location


def rank(task: Task) -> int:
    """0 is the most urgent."""
    return PRIORITIES.index(task.priority if task.priority in PRIORITIES else "normal")


class Claim:
    """A task that a session holds, with the finished tasks that it waited for."""

    __slots__ = ("blockers", "lost", "task")

    def __init__(self, task: Task, blockers: list[Task]) -> None:
        self.task = task
        self.blockers = blockers
        self.lost = False
        """Set by `Mailbox.hold` once the task is no longer this session's."""

    def __repr__(self) -> str:
        return f"<Claim of {short_id(self.task_id)} by {self.session}>"

    @property
    def task_id(self) -> str:
        return self.task.id

    @property
    def session(self) -> str:
        return self.task._location.session

    @property
    def expires_ms(self) -> int:
        return self.task._location.expires_ms


def first_line(body: str) -> str:
    """The first line of a body that has words in it, without Markdown heading marks."""
    for line in body[:4096].split("\n"):
        if line.strip("#-`= \t"):
            return line.lstrip("#") if line.lstrip("#").startswith(" ") else line
    return ""


def outcome_section(outcome: str) -> str:
    return f"{OUTCOME_HEADING}\n\n{outcome}"


def check_schedule(task: Task) -> None:
    """A waiting task whose priority or times cannot be read must not run as if it had none."""
    if task.priority not in PRIORITIES:
        shown = one_line(task.priority, 40)
        raise MalformedEnvelope(f"priority is {shown}; use low, normal or high")
    for key in ("not_before", "due"):
        if field_text(task, key) and task._time(key) is None:
            cause = f"{key} is {one_line(field_text(task, key), 40)}"
            raise MalformedEnvelope(f"{cause}; write the year first, as in 2030-01-31T09:00")
