"""Where a task stands. A state is too coarse: `ready` may be blocked, and `dead` cancelled."""

from __future__ import annotations

from postbox.model.change import LANDED, awaits_landing, is_unlanded
from postbox.model.history import CANCELLED, SUPERSEDED
from postbox.model.location import CLAIMED, DEAD, DONE, READY, REVIEW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.model.task import Task

FAILED, UNLANDED, LANDING, BLOCKED = "failed", "unlanded", "landing", "blocked"
# The standings, in the order of a listing, each with the words for a count of it.
STANDINGS = {
    FAILED: "failed",
    UNLANDED: "done but not landed",
    REVIEW: "in review",
    CLAIMED: "claimed",
    LANDING: "waiting to land",
    READY: "ready",
    BLOCKED: "blocked",
    LANDED: "landed",
    DONE: "done",
    CANCELLED: "cancelled",
    SUPERSEDED: "superseded",
}
SUCCESSES, WITHDRAWN = (LANDED, DONE), (CANCELLED, SUPERSEDED)
# Such a task needs nothing more from anyone.
SETTLED = (*SUCCESSES, *WITHDRAWN)


def standing_of(task: Task) -> str:
    """Never BLOCKED, which depends on other tasks."""
    if task.state == DEAD:
        return task.dead_reason if task.dead_reason in WITHDRAWN else FAILED
    if task.state == DONE:
        return LANDED if task.landed_commit else UNLANDED if is_unlanded(task) else DONE
    return LANDING if task.state == READY and awaits_landing(task) else task.state


def in_words(progress: dict[str, int]) -> str:
    """Such as "10 landed, 1 in review, 1 failed"."""
    order = (*SUCCESSES, REVIEW, CLAIMED, LANDING, READY, BLOCKED, FAILED, UNLANDED, *WITHDRAWN)
    return ", ".join(f"{progress[key]} {STANDINGS[key]}" for key in order if progress[key])
