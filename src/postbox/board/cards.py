"""A task as its card shows it."""

from __future__ import annotations

from postbox.board.boss import Boss, Data
from postbox.model.history import last_claim, last_move, last_work, rejections
from postbox.model.location import CLAIMED, DEAD, DONE, READY
from postbox.model.names import display
from postbox.model.summary import summary_of
from postbox.model.task import DEFAULT_MAX_ATTEMPTS, Task
from postbox.model.text import one_line
from postbox.tasks.obstacles import obstacle_of


def card(boss: Boss, task: Task) -> Data:
    worker = "" if task.state in (READY, DEAD) else last_work(task).text("address")
    return {
        "id": task.id,
        "lane": task.lane,
        "revision": task.revision,
        "subject": task.subject,
        "from": display(task.source),
        "to": display(task.target),
        "worker": worker and display(worker),
        "priority": one_line(task.priority, 20),
        "group": one_line(task.group or "", 80),
        "created": task.created_ms,
        "changed": summary_of(task).changed_ms,
        "due": None if task.state == DONE else task.due_ms,
        "leaseEnd": task.expires_ms,
        "leaseLength": _int_or_none(last_claim(task).fields.get("ttl_ms")),
        "attempts": task.attempts,
        "mostAttempts": task.envelope.fields.get("max_attempts") or DEFAULT_MAX_ATTEMPTS,
        "obstacle": _obstacle(boss, task),
        "sentBack": task.state in (READY, CLAIMED) and bool(rejections(task)),
        "deadReason": task.dead_reason,
        "latest": one_line(_latest(task), 160),
    }


def _obstacle(boss: Boss, task: Task) -> Data | None:
    if not (obstacle := obstacle_of(boss.desk.context, task)):
        return None
    blocker = boss.overview.blocker(obstacle.blocker) if obstacle.blocker else None
    return {"text": obstacle.text, "stuck": obstacle.stuck, "after": blocker and blocker.subject}


def _latest(task: Task) -> str:
    """The most recent text about the task: its outcome, a note or feedback."""
    said = last_move(task).text("note")
    noted = str(task.notes[-1].get("text") or "") if task.notes and task.holder else ""
    return task.outcome or noted or said or task.feedback or ""


def _int_or_none(value: object) -> int | None:
    return value if type(value) is int else None
