"""Plan the edit of a waiting task. An edit that would change nothing returns None."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.model import lifecycle, refusals
from postbox.model.change import awaits_landing
from postbox.model.history import EDITED
from postbox.model.lifecycle import Actor, Move
from postbox.model.location import DOING, READY
from postbox.model.names import address_key, short_id
from postbox.model.task import Task, field_text, location_of
from postbox.model.times import clock_time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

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
    fields = {key: value for key, value in fields.items() if _differs(task, key, value)}
    changed = what_changes(task, fields, body)
    if not changed:
        return Move(location_of(task), task.envelope.updated(fields)) if fields else None
    details = {"reason": EDITED, "changed": changed}
    if task.lane == DOING:
        details["lane"] = DOING  # The last record says which lane a task is in.
    if "target" in fields:
        details |= {"assignee": task.target, "target": fields["target"]}
        if task.envelope.fields.get("pooled"):
            fields["pooled"] = None
    move = lifecycle.make_move(task, location_of(task), actor, details, fields)
    edited = Task(move.envelope.updated({}, body), move.destination, task.path)
    if edited.body != task.body or "subject" in fields:
        _require_text(edited)
    if "due" in fields or "not_before" in fields:
        _require_time_to_work(edited, actor.now_ms)
    return Move(move.destination, edited.envelope)


def what_changes(task: Task, fields: dict[str, Any], body: str | None) -> str:
    """The `changed` of a record that gives the task these fields and this text."""
    changed = ["text"] if body not in (None, task.body) else []
    changed += [
        n for key, n in _NAMES.items() if key in fields and _differs(task, key, fields[key])
    ]
    return ", ".join(changed)


def _differs(task: Task, key: str, value: Any) -> bool:
    if key == "target":
        return address_key(value) != address_key(task.target)
    if key == "priority":
        return bool((value or "normal").lower() != task.priority)
    return bool((value or None) != (task.envelope.fields.get(key) or None))


def _require_text(task: Task) -> None:
    if not (task.body or field_text(task, "subject")):
        cause = f"that would leave {short_id(task.id)} with no text"
        raise UsageError(cause, "Say what to do, or cancel the task.", id=task.id)


def _require_time_to_work(task: Task, now_ms: int) -> None:
    if task.due_ms and task.not_before_ms and task.due_ms < task.not_before_ms:
        due, start = clock_time(task.due_ms, now_ms), clock_time(task.not_before_ms, now_ms)
        cause = f"{short_id(task.id)} would be due ({due}) before it may start ({start})"
        raise UsageError(cause, "Give a later due time, or an earlier start.", id=task.id)
