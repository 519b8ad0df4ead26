"""A task's change: what a worker records on a task about the work in its worktree.

To the queue, a commit or a branch is only a name. SPEC.md lists the fields.
"""

from __future__ import annotations

from postbox.model.history import FAILED, MOVED, REJECTED, RELEASED, TAKEN_OVER, records
from postbox.model.location import DONE, REVIEW
from postbox.model.text import is_one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.model.task import Task

CHANGE_FIELD = "change"
# The stages. The agent has work left; has finished; or has had its work accepted in review.
WORKING, FINISHED, APPROVED = "working", "finished", "approved"
# The last two leave nothing to land.
LANDED, UNCHANGED = "landed", "unchanged"
# Begins the session name of a worker that lands, so that `status` can tell if one is running.
LANDER_PREFIX = "land-"


class CodeChange:
    """Others can write to a mailbox, so each field is checked as it is read."""

    __slots__ = ("fields",)

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return value if isinstance(value, str) and is_one_line(value) else ""

    def count(self, key: str) -> int:
        value = self.fields.get(key)
        return value if type(value) is int and value >= 0 else 0

    @property
    def stage(self) -> str:
        """Empty if no worker has given the task a worktree."""
        return self.text("stage")

    @property
    def onto(self) -> str:
        """The branch that it is to land on, if any."""
        return self.text("onto")

    @property
    def commit(self) -> str:
        """The whole change as one commit, as it was last reported."""
        return commit_id(self.fields.get("commit"))

    @property
    def outcome(self) -> str:
        value = self.fields.get("outcome")
        return value if isinstance(value, str) else ""

    @property
    def landing(self) -> dict[str, str]:
        """Each commit that a worker may have put on the branch, or still may, with its parent."""
        listed = self.fields.get("landing")
        pairs = (str(pair).partition(" ") for pair in (listed if type(listed) is list else ()))
        return {new: old for new, _, old in pairs if commit_id(new) and commit_id(old)}


def commit_id(value: object) -> str:
    """Empty for anything but a whole id, so that the result is safe on a command line."""
    is_id = (
        isinstance(value, str) and len(value) in (40, 64) and not value.strip("0123456789abcdef")
    )
    return str(value) if is_id else ""


def landing_field(landing: dict[str, str]) -> list[str]:
    return [f"{commit} {parent}" for commit, parent in landing.items()]


def change_of(task: Task) -> CodeChange:
    """The change as it stands after the moves that were made since a worker last recorded it.

    Those moves leave the field alone, so that one made by an older postbox counts too.
    """
    stored = task.envelope.fields.get(CHANGE_FIELD)
    if not isinstance(stored, dict):
        return CodeChange({})
    change, taker = CodeChange(dict(stored)), None
    for record in records(task)[change.count("revision") :]:
        if change.commit and record.text(APPROVED) == change.commit:
            change.fields["stage"] = APPROVED
        elif record.reason in (FAILED, REJECTED, MOVED, TAKEN_OVER):
            change.fields.update(stage=WORKING, waiting=None, denial=None)
            taker = record.session if record.reason == TAKEN_OVER else None
        elif record.rewords:
            change.fields.update(stage=WORKING, waiting=None, denial=None)
        elif record.reason == RELEASED and record.session == taker:
            outcome = record.text("note") or f"{record.actor} took it over, and handed it back."
            change.fields.update(stage=FINISHED, outcome=outcome, handed_back=True)
    return change


def commit_to_approve(task: Task) -> str:
    """The commit that accepting this task lets land. Empty if it has none to land."""
    change = change_of(task)
    return change.commit if task.state == REVIEW and awaits_landing(task) else ""


def is_landing(task: Task) -> bool:
    """Whether its code may be on the branch, or get there, though no worker has reported so."""
    return task.state != DONE and bool(change_of(task).landing)


def awaits_landing(task: Task) -> bool:
    """Whether all that is left of the task is for a worker to land it."""
    change = change_of(task)
    return bool(change.landing or (change.onto and change.stage in (FINISHED, APPROVED)))


def is_unlanded(task: Task) -> bool:
    """Whether the task was made done in some other way than by landing its change."""
    change = change_of(task)
    was_to_land = task.state == DONE and change.onto and change.stage != UNCHANGED
    return bool(was_to_land and not task.landed_commit)
