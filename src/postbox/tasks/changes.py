"""Record a task's change, and report the task with it. Only the task's holder may do either."""

from __future__ import annotations

from postbox.model import lifecycle
from postbox.tasks import finishing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from postbox.context.context import Context
    from postbox.model.lifecycle import Actor, Move
    from postbox.model.task import Task


def record(
    context: Context,
    task_id: str,
    owner: str,
    fields: dict[str, Any],
    attach: Sequence[str] = (),
) -> Task:
    """Raises LeaseNotOwned, which is what stops a worker that has lost its task from landing it."""
    from postbox.store import attachments

    files: list[str] = []

    def plan(task: Task, actor: Actor, text: str) -> Move:
        lifecycle.require_holder(task, actor)
        if attach and not files:
            files.extend(attachments.copy_in(context.store, attach))
        said = {"outcome": text} if text else {}  # An outcome is checked as a report's text is.
        return lifecycle.record_change(task, actor, {**fields, **said}, files)

    return finishing.finish(context, task_id, owner, fields.get("outcome") or "", "report", plan)


def report(
    context: Context,
    task_id: str,
    owner: str,
    outcome: str,
    fields: dict[str, Any],
    position: dict[str, str],
    *,
    review: bool,
) -> Task:
    """`fields` are for the change, and `position` is for the report's record."""

    def plan(task: Task, actor: Actor, text: str) -> Move:
        return lifecycle.report_change(task, actor, text, fields, position, review=review)

    return finishing.finish(context, task_id, owner, outcome, "report", plan)
