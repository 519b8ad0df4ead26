"""Change a task that waits. An edit is a move, so a claim gets either the old task or the new."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.model import edits
from postbox.model.envelope import Envelope, serialize_envelope
from postbox.model.lifecycle import Move
from postbox.model.names import address_key, short_id
from postbox.model.task import Task
from postbox.model.text import require_text
from postbox.model.times import due_ms, iso, moment_ms
from postbox.tasks import cycles, moves, posting, sending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from postbox.context.context import Context
    from postbox.model.times import Moment

# These take a few bytes, so even a task that fills its envelope can be given them.
_SHORT_FIELDS = frozenset(("priority", "not_before", "due"))


def edit(
    context: Context,
    task_id: str,
    owner: str,
    body: str | None,
    *,
    subject: str | None,
    priority: str | None,
    after: Iterable[str] | None,
    not_before: Moment | None,
    due: Moment | None,
    revision: str | None,
) -> Task:
    """None leaves a thing as it is, and an empty value clears it."""
    fields: dict[str, Any] = {}
    if subject is not None:
        fields["subject"] = None
        fields |= posting.subject_field(require_text(subject, "a subject").strip() or None)
    if priority is not None:
        level = require_text(priority, "a priority") or "normal"
        fields["priority"] = sending.priority_field(level).get("priority")
    now_ms = context.now_ms()
    if not_before is not None:
        fields["not_before"] = None if not_before == "" else iso(moment_ms(not_before, now_ms))
    if due is not None:
        fields["due"] = None if due == "" else iso(due_ms(due, now_ms))
    text = None if body is None else posting.accepted_text(context, body)
    blockers = {} if after is None else _blockers(context, task_id, after)
    if after is not None:
        fields["blocked_by"] = list(blockers)
    if blockers:
        with cycles.turn(context):
            cycles.refuse(context, {task_id: list(blockers)})
            task = commit(context, task_id, owner, fields, text, revision)
    else:
        task = commit(context, task_id, owner, fields, text, revision)
    sending.warn_of_dead(context, blockers.values())
    if due is not None:
        sending.warn_if_overdue(context, task, now_ms)
    return task


def commit(
    context: Context,
    task_id: str,
    owner: str,
    fields: dict[str, Any],
    body: str | None,
    revision: str | None,
) -> Task:
    """Make an edit whose values have been checked."""

    def plan(task: Task) -> Move | None:
        moves.require_revision(task, revision)
        move = edits.edit(task, context.actor(owner), fields, body)
        if move and (body is not None or not _SHORT_FIELDS.issuperset(fields)):
            _check_size(context, task.envelope, move.envelope)
        return move

    return moves.change(context, task_id, plan)


def _blockers(context: Context, task_id: str, after: Iterable[str]) -> dict[str, Task]:
    """The task's own group stands for its other members."""
    typed = ([after] if after else []) if isinstance(after, str) else list(after)
    blockers = sending.linked(context, typed)
    if task := blockers.pop(task_id, None):
        own_group = address_key(task.group or "")
        others = [name for name in typed if address_key(name) != own_group]
        if not blockers or task_id in sending.linked(context, others):
            cause = f"that would make a cycle: {short_id(task_id)} would wait for itself"
            raise UsageError(cause, "Name other tasks.", id=task_id)
    return blockers


def _check_size(context: Context, before: Envelope, after: Envelope) -> None:
    """The limit is on what a send would write, so history and notes use up none of it."""
    old, new = (
        len(serialize_envelope(each.updated({"status_history": [], "notes": []})).encode())
        for each in (before, after)
    )
    if new > max(old, after.fields.get("max_bytes") or 0):
        posting.check_size(context, new)
