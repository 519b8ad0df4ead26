"""A task as its card shows it."""

from __future__ import annotations

from postbox.board.boss import Boss, Data
from postbox.model.change import (
    APPROVED,
    UNCHANGED,
    awaits_landing,
    change_of,
    commit_to_approve,
    is_unlanded,
)
from postbox.model.history import last_claim, last_move, rejections, worker_of
from postbox.model.lifecycle import successor_of
from postbox.model.location import CLAIMED, DEAD, DONE, READY, REVIEW
from postbox.model.names import display
from postbox.model.notices import of_landing, why_dead
from postbox.model.summary import summary_of
from postbox.model.task import DEFAULT_MAX_ATTEMPTS, Task
from postbox.model.text import one_line
from postbox.tasks.obstacles import obstacle_of
from postbox.tasks.status import landers_for
from postbox.verbs.diffing import reported_commit


def card(boss: Boss, task: Task) -> Data:
    facts, worker = boss.facts, "" if task.state in (READY, DEAD) else worker_of(task)
    open_messages = [each for each in facts.open_messages.values() if each.thread == task.id]
    is_kept_open = bool(task.holder) and boss.desk.is_kept_by_client(task)
    return {
        "id": task.id,
        "lane": task.lane,
        "revision": task.revision,
        "subject": task.subject,
        "from": display(task.source),
        "to": display(task.target),
        "worker": worker and display(worker),
        "workerDied": bool(task.holder) and facts.has_died(task.holder or ""),
        "priority": one_line(task.priority, 20),
        "group": one_line(task.group or "", 200),
        "created": task.created_ms,
        "changed": summary_of(task).changed_ms,
        "due": None if task.state == DONE else task.due_ms,
        "claimed": bool(task.holder),
        "leaseEnd": None if is_kept_open else task.expires_ms,
        "leaseLength": _int_or_none(last_claim(task).fields.get("ttl_ms")),
        "attempts": task.attempts,
        "mostAttempts": task.envelope.fields.get("max_attempts") or DEFAULT_MAX_ATTEMPTS,
        "obstacle": _obstacle(boss, task),
        "questions": sum(map(facts.is_question, open_messages)),
        "sentBack": task.state in (READY, CLAIMED) and bool(rejections(task)),
        "deadReason": why_dead(task),
        "successor": successor_of(task),
        "hasDiff": task.state == REVIEW and bool(reported_commit(task)),
        "wouldNotLand": task.state == REVIEW and _would_not_land(task),
        "lines": one_line(change_of(task).text("summary"), 40) if task.state == REVIEW else "",
        "landing": landing(boss, task),
        "latest": one_line(_latest(task), 160),
    }


def landing(boss: Boss, task: Task) -> Data | None:
    """How far its code is on the way to its branch. `trouble` means that a person must act."""
    change = change_of(task)
    branch = one_line(change.onto, 100) or "its branch"
    is_waiting = task.state == READY and awaits_landing(task)
    trouble = bool(of_landing(task, is_waiting and bool(landers_for(boss.desk.context, task))))

    def state(label: str, text: str) -> Data:
        return {"label": label, "text": text, "trouble": trouble}

    if commit := task.landed_commit:
        return state("landed", f"Landed on {branch} as {commit[:7]}.")
    if is_unlanded(task):
        return state("not landed", f"It is done, but its code is not on {branch}.")
    if task.state == CLAIMED and awaits_landing(task):
        is_sure = change.landing or change.stage == APPROVED or not task.needs_review
        return state("landing", f"It is being checked and landed on {branch}.") if is_sure else None
    if not is_waiting:
        return None
    if not trouble:
        return state("waits to land", f"It waits for a worker to land it on {branch}.")
    if cause := one_line(change.text("waiting"), 700):
        return state("cannot land", f"It waits to land on {branch}: {cause}.")
    nobody = f"no worker that lands is running for {display(task.target)}"
    return state("cannot land", f"It waits to land on {branch}, and {nobody}.")


def _would_not_land(task: Task) -> bool:
    """It was moved to review by hand, so no worker has made a commit of its work."""
    change = change_of(task)
    return bool(change.onto) and change.stage != UNCHANGED and not commit_to_approve(task)


def _obstacle(boss: Boss, task: Task) -> Data | None:
    if not (obstacle := obstacle_of(boss.desk.context, task)):
        return None
    blocker = boss.overview.blocker(obstacle.blocker) if obstacle.blocker else None
    return {
        "text": obstacle.text,
        "stuck": obstacle.stuck or (bool(blocker) and task.id in boss.facts.stuck_ids),
        "after": blocker and blocker.subject,
        "until": task.not_before_ms if obstacle.is_start_time else None,
    }


def _latest(task: Task) -> str:
    """The most recent text about the task: its outcome, a note or feedback."""
    said = last_move(task).text("note")
    noted = str(task.notes[-1].get("text") or "") if task.notes and task.holder else ""
    return task.outcome or noted or said or task.feedback or ""


def _int_or_none(value: object) -> int | None:
    return value if type(value) is int else None
