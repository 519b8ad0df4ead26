"""Which tasks a worker that lands must leave to others."""

from __future__ import annotations

from postbox.model.change import APPROVED, LANDED, awaits_landing, change_of
from postbox.model.history import records, was_reworded
from postbox.model.task import Task, field_flag, field_text
from postbox.model.text import one_line


def why_left_alone(task: Task, branch: str, *, pushes: bool, is_here: bool) -> str:
    """Empty if the worker may take it. `is_here` is False if another repository has its work."""
    if field_text(task, "home") and task.needs_review:
        return "it is another site's and asks for review, which only works within one mailbox"
    if field_flag(task, "pooled") and not pushes:
        return "it is from a pool, and without --push another site could land it too"
    change = change_of(task)
    if (change.stage == APPROVED or change.landing) and change.onto != branch:
        return f"it is to land on {one_line(change.onto, 100)}"
    # Another clone of the remote can do the work again, but not the very change that was accepted.
    if awaits_landing(task) and not is_here and (change.stage == APPROVED or not pushes):
        return f"its finished work is in {one_line(change.text('repository'))}"
    return ""


def landed_for_older_text(task: Task) -> set[str]:
    """The commits that landed while an edit was on its way here. They do not finish the task."""
    landed = (record for record in records(task) if record.text(LANDED))
    return {record.text(LANDED) for record in landed if was_reworded(task, record.revision)}


def is_known_elsewhere(task: Task) -> bool:
    """Whether another site may have landed the task, with no record of that in this mailbox."""
    addresses = (
        record.text(key) for record in records(task) for key in ("by", "assignee", "target")
    )
    is_from_elsewhere = field_text(task, "home") or field_flag(task, "pooled")
    return bool(is_from_elsewhere) or any("@" in address for address in addresses)
