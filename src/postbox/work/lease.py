"""What every kind of job does with its claim: renew it, or give the task back for a retry."""

from __future__ import annotations

from postbox.desk import Desk
from postbox.model.location import DEAD
from postbox.model.task import Claim
from postbox.model.times import span
from postbox.tasks.postponing import postpone

# How a job can end. PAUSED delays the worker and POSTPONED the task; neither costs an attempt.
REPORTED, FAILED, RELEASED, LOST = "reported", "failed", "released", "lost"
PAUSED, POSTPONED, WAITING = "paused", "postponed", "waiting"
# How often a worker and its jobs check for a stop, a timeout or a lost lease.
TICK_S = 0.25


def keep(box: Desk, claim: Claim, ttl_ms: int) -> None:
    """Renew the lease if due. Call it often to notice a cancellation. Raises LeaseNotOwned."""
    task = box.show(claim.task_id)
    left_ms = (task.expires_ms or 0) - box.now_ms()
    if task.holder != claim.session or left_ms < ttl_ms * 2 // 3:
        box.renew(claim.task_id, session=claim.session)


def retry_later(box: Desk, claim: Claim, note: str, delay_ms: int, *, failed: bool) -> str:
    """Give the task back with a delay, and say what will become of it."""
    with box.guard:
        task_id, owner = box.identify(claim.task_id, claim.session)
        task = postpone(box.context, task_id, owner, note, delay_ms, failed)
    return "no attempt is left" if task.state == DEAD else f"again in {span(delay_ms)}"
