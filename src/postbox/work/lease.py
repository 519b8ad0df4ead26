"""What every kind of job does with its claim: keep it, and end it."""

from __future__ import annotations

from postbox.desk import Desk
from postbox.model.location import DEAD
from postbox.model.task import Claim
from postbox.model.times import span
from postbox.tasks.postponing import postpone

# How a job can end. PAUSED and POSTPONED cost no attempt: the worker waits, or the task does.
REPORTED, FAILED, RELEASED, LOST = "reported", "failed", "released", "lost"
PAUSED, POSTPONED, WAITING = "paused", "postponed", "waiting"
# How often a worker and its jobs check for a stop, a timeout or a lost lease.
TICK_S = 0.25


def keep(box: Desk, claim: Claim, ttl_ms: int) -> None:
    """Cheap enough to call often, so that a cancellation is soon noticed. Raises LeaseNotOwned."""
    task = box.show(claim.task_id)
    left_ms = (task.expires_ms or 0) - box.now_ms()
    if task.holder != claim.session or left_ms < ttl_ms * 2 // 3:
        box.renew(claim.task_id, session=claim.session)


def retry_later(box: Desk, claim: Claim, note: str, delay_ms: int, *, failed: bool) -> str:
    """Give the task back with a delay, and say what will become of it."""
    with box.guard:
        task = postpone(
            box.context, *box.identify(claim.task_id, claim.session), note, delay_ms, failed
        )
    return "no attempt is left" if task.state == DEAD else f"again in {span(delay_ms)}"
