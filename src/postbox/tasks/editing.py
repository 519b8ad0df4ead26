"""Change a task that waits. An edit is a move, so a claim gets either the old task or the new."""

from __future__ import annotations

from postbox.model import edits
from postbox.model.lifecycle import Move
from postbox.model.task import Task
from postbox.tasks import cycles, moves, posting, sending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from postbox.context.context import Context
    from postbox.model.times import Moment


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
    times = {"not_before": not_before, "due": due}
    given = {"subject": subject, "priority": priority, **times}
    fields: dict[str, Any] = {name: None for name, value in given.items() if value is not None}
    fields |= posting.subject_field(subject or None)
    fields |= sending.timing(
        priority or "normal", not_before or None, due or None, context.now_ms()
    )
    text = None if body is None else posting.accepted_text(context, body)
    if after is not None:
        fields["blocked_by"] = list(sending.linked(context, after))
    if not fields.get("blocked_by"):
        return commit(context, task_id, owner, fields, text, revision)
    with cycles.turn(context):
        cycles.refuse(context, {task_id: fields["blocked_by"]})
        return commit(context, task_id, owner, fields, text, revision)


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
        return edits.edit(task, context.actor(owner), fields, body)

    return moves.change(context, task_id, plan)
