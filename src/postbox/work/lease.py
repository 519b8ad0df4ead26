"""What every kind of job does with its claim: renew it, give the task back, or ask for a person."""

from __future__ import annotations

from postbox.desk import Desk
from postbox.model.location import DEAD
from postbox.model.names import short_id
from postbox.model.task import Claim
from postbox.model.times import span
from postbox.tasks import finishing
from postbox.tasks.postponing import postpone

# How a job can end. PAUSED delays the worker and POSTPONED the task; neither costs an attempt.
REPORTED, FAILED, RELEASED, LOST = "reported", "failed", "released", "lost"
PAUSED, POSTPONED, WAITING, NEEDS_PERSON = "paused", "postponed", "waiting", "needs-person"
# The agent must go on, because its work failed the check or is in conflict.
SENT_BACK = "sent-back"
# How a job ended, and the details.
JobEnd = tuple[str, str]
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


def send_back(box: Desk, claim: Claim, why: str, note: str, need: str) -> JobEnd:
    """Spend an attempt, with no delay. After the last, the task needs a person for `need`."""
    with box.guard:
        task_id, owner = box.identify(claim.task_id, claim.session)
        task = finishing.fail(box.context, task_id, owner, note, retry=True, need=need)
    if task.state == DEAD:
        return NEEDS_PERSON, f"{why}; no attempt is left; see postbox show {short_id(task_id)}"
    return SENT_BACK, why


def hand_to_person(box: Desk, claim: Claim, why: str, note: str, need: str) -> JobEnd:
    with box.guard:
        task_id, owner = box.identify(claim.task_id, claim.session)
        finishing.hand_to_person(box.context, task_id, owner, note, need)
    return NEEDS_PERSON, f"{why}; see postbox show {short_id(task_id)}"
