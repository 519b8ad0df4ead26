"""The `cancel` and `retry` verbs."""

from __future__ import annotations

from postbox.errors import Command, Fix, UsageError, WrongState
from postbox.model.change import is_landing
from postbox.model.history import last_claim, last_record
from postbox.model.names import display, short_id
from postbox.model.text import count
from postbox.tasks.groups import require_members
from postbox.verbs.spec import Call, Result
from postbox.verbs.texts import text_of
from postbox.verbs.views import moved_data

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from postbox.model.task import Task


def cancel(
    call: Call,
    *,
    task_id: str | None,
    text: str | None,
    group: str | None,
    body_file: str | None,
    session: str | None,
) -> Result:
    if group is not None and text is None:
        task_id, text = None, task_id
    note = text_of(call, text, body_file)
    return _each(
        call, task_id, group, lambda i: call.box.cancel(i, note, session=session), _cancelled
    )


def retry(call: Call, *, task_id: str | None, group: str | None, session: str | None) -> Result:
    def queued(task: Task) -> str:
        return f"Queued {short_id(task.id)} again for {display(task.target)}."

    return _each(call, task_id, group, lambda i: call.box.retry(i, session=session), queued)


def _each(
    call: Call,
    task_id: str | None,
    group: str | None,
    move: Callable[[str], Task],
    describe: Callable[[Task], str],
) -> Result:
    """Apply `move` to one task or to a group. Members in the wrong state are skipped."""
    if task_id is not None and group is None:
        task = move(task_id)
        return Result(lambda: moved_data(task), lambda: [describe(task)])
    if task_id is not None or group is None:
        fix = Fix(Command("status"), " lists the tasks.")
        raise UsageError("give either an ID or --group", fix)
    moved, left = [], []
    for member in require_members(call.box.context, group, superseded=False):
        try:
            moved.append(move(member))
        except WrongState:
            left.append(member)
    lines = [describe(task) for task in moved]
    if left:
        lines.append(f"Left {count(len(left), 'task')} as {'they were' if left[1:] else 'it was'}.")
    if landed := sum(is_landing(t) or bool(t.landed_commit) for t in map(call.box.show, left)):
        lines.append(f"The code of {count(landed, 'task')} is landing, or has landed.")
    data = {"ok": True, "group": group, "tasks": [*map(moved_data, moved)], "left": left}
    return Result(lambda: data, lambda: lines)


def _cancelled(task: Task) -> str:
    if task.repeated:
        return f"{short_id(task.id)} was already cancelled."
    told = f" {last_claim(task).actor} held it, and will be told."
    if worker := last_record(task).text("assignee"):
        return f"Cancelled {short_id(task.id)}; {display(worker)} will be told."
    return f"Cancelled {short_id(task.id)}.{told if last_record(task).text('holder') else ''}"
