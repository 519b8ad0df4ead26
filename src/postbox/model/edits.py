"""Plan the edit of a waiting task. An edit that would change nothing returns None."""

from __future__ import annotations

from postbox.model import lifecycle, refusals
from postbox.model.change import awaits_landing
from postbox.model.history import EDITED
from postbox.model.lifecycle import Actor, Move
from postbox.model.location import DOING, READY
from postbox.model.task import field_text, location_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.model.task import Task

# The fields that an edit's record names, by the flags that set them.
_NAMES = {
    "subject": "subject",
    "priority": "priority",
    "blocked_by": "after",
    "not_before": "not-before",
    "due": "due",
    "target": "target",
    "review": "review",
}


def can_be_edited(task: Task) -> bool:
    """Whether the task's work is still to be done, and this site decides what that work is."""
    return task.state == READY and not awaits_landing(task) and not field_text(task, "home")


def edit(task: Task, actor: Actor, fields: dict[str, Any], body: str | None) -> Move | None:
    """Set these fields, where None clears one, and the text unless `body` is None."""
    if not can_be_edited(task):
        raise refusals.not_editable(task)
    before = task.envelope.fields
    fields = {k: v for k, v in fields.items() if (v or None) != (before.get(k) or None)}
    changed = ["text"] if body not in (None, task.body) else []
    changed += [name for key, name in _NAMES.items() if key in fields]
    if not changed:
        return Move(location_of(task), task.envelope.updated(fields)) if fields else None
    details = {"reason": EDITED, "changed": ", ".join(changed)}
    if task.lane == DOING:
        details["lane"] = DOING  # The last record says which lane a task is in.
    if "target" in fields:
        details["target"] = fields["target"]
    move = lifecycle.make_move(task, location_of(task), actor, details, fields)
    return Move(move.destination, move.envelope.updated({}, body))
