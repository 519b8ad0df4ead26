"""Who races, and from which state of the mailbox."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import NamedTuple


class Start(NamedTuple):
    """The verbs that made it. The last one's process died with `undone` changes still to make.

    With `backup`, the tasks' files as they were after that many verbs have been unpacked over it.
    """

    verbs: str
    undone: int = 0
    backup: int = 0


STARTS = {
    "no-mailbox": Start("recover"),
    "empty": Start("late:send-key", 5),
    "key-taken": Start("send-key", 1),
    "ready": Start("send-key"),
    "claimed": Start("send-key reclaim"),
    "last-attempt": Start("send-key reclaim fail-retry reclaim fail-retry reclaim"),
    "done": Start("send-key reclaim report"),
    "dead": Start("send-key reclaim fail"),
    "claim-taken": Start("send-key reclaim", 2),
    "claim-committed": Start("send-key reclaim", 1),
    "report-taken": Start("send-key reclaim report", 2),
    "report-committed": Start("send-key reclaim report", 1),
}
REVIEW_STARTS = {
    "to-do": Start("send-review"),
    "started": Start("send-review drag-doing"),
    "to-report": Start("send-review reclaim"),
    "in-review": Start("send-review reclaim report"),
    "rejected": Start("send-review reclaim report reject"),
    "withdrawn": Start("send-review reclaim report cancel"),
    "review-committed": Start("send-review reclaim report", 1),
    "accept-taken": Start("send-review reclaim report accept", 2),
    "accept-committed": Start("send-review reclaim report accept", 1),
    "reject-committed": Start("send-review reclaim report reject", 1),
}
# On its last attempt, a task dies of a lapse unless it is landing.
_LAST_ATTEMPT = STARTS["last-attempt"].verbs
LANDING_STARTS = {
    "to-land": Start(_LAST_ATTEMPT),
    "record-committed": Start(f"{_LAST_ATTEMPT} record-landing", 1),
    "landing-lapsed": Start(f"{_LAST_ATTEMPT} record-landing late:sweep"),
    "change-in-review": Start("send-review reclaim report-change"),
    "approved": Start("send-review reclaim report-change accept reclaim"),
}
EDIT_STARTS = {
    "edit-taken": Start("send-key edit", 2),
    "edit-committed": Start("send-key edit", 1),
}
OPEN_STARTS = {
    "while-open": Start("send-key reclaim-while-open"),
    "while-open-committed": Start("send-key reclaim-while-open", 1),
    "while-open-report-taken": Start("send-key reclaim-while-open report", 2),
    "no-longer-while-open": Start("send-key reclaim-while-open release reclaim"),
}
RESTORED_STARTS = {
    "ready-over-claimed": Start("send-key reclaim", backup=1),
    "claimed-over-ready": Start("send-key reclaim release", backup=2),
    "claimed-over-done": Start("send-key reclaim report", backup=2),
    "ready-over-claim-taken": Start("send-key edit reclaim", 2, backup=1),
    "ready-over-its-twin-taken": Start("send-key reclaim", 2, backup=1),
    "ready-over-claim-committed": Start("send-key reclaim", 1, backup=1),
    "ready-over-release-committed": Start("send-key reclaim release", 1, backup=1),
}
EVERY_START = STARTS | REVIEW_STARTS | LANDING_STARTS | EDIT_STARTS | OPEN_STARTS | RESTORED_STARTS

# `claim` is a rival's, `reclaim` the owner's. Only the verbs that read or set a lease's end come
# on both clocks; to the others the clock decides no more than whether to wait before recovering.
ROLES = (
    *("send-key", "claim", "late:claim", "claim-next", "late:claim-next", "reclaim"),
    *("renew", "late:renew", "report", "fail", "fail-retry", "release", "cancel", "retry"),
    *("sweep", "late:sweep", "recover"),
)
# Two verbs in a row give a pair what would otherwise take three or four actors.
MORE_ROLES = (
    *("send", "late:send-key", "late:reclaim", "late:report", "late:cancel"),
    *("late:claim+report-own", "claim+release-own", "release+reclaim", "cancel+retry"),
)
TRIPLE_STARTS = ("empty", "ready", "claimed", "dead", "report-taken", "report-committed")
# A `drag` is someone's who is not the assignee, and may skip lanes.
STEERING_ROLES = (
    *("accept", "accept-as-read", "reject", "reassign"),
    *("drag-todo", "drag-doing", "drag-review", "drag-done"),
)
REVIEW_ROLES = (*STEERING_ROLES, "claim", "report", "renew", "cancel", "late:sweep", "recover")
REVIEW_TRIPLE_STARTS = ("to-report", "in-review")
SURE_ROLES = ("late:sure:sweep", "late:sure:claim", "late:sure:claim-next")
SURE_RIVALS = (
    *SURE_ROLES,
    *("late:sweep", "late:claim", "report", "late:renew", "release+reclaim", "fail-retry"),
    *("cancel", "take-over+take-over", "recover"),
)
RESTORED_ROLES = ("settle", "recover", "late:sweep", "claim", "report", "cancel")
LANDING_RIVALS = (
    *("cancel", "supersede", "drag-todo", "drag-done", "reassign", "take-over+take-over"),
    *("late:sweep", "recover"),
)


class Scenario(NamedTuple):
    start: str
    roles: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.start}: {' | '.join(self.roles)}"


def scenario(start: str, *roles: str) -> Scenario:
    return Scenario(start, roles)


def pairs(start: str) -> list[Scenario]:
    return [Scenario(start, roles) for roles in combinations_with_replacement(ROLES, 2)]


def long_pairs(start: str) -> list[Scenario]:
    every = combinations_with_replacement(ROLES + MORE_ROLES, 2)
    return [Scenario(start, roles) for roles in every if roles[1] in MORE_ROLES]


def triples(start: str) -> list[Scenario]:
    return [Scenario(start, roles) for roles in combinations_with_replacement(ROLES, 3)]


def review_races(start: str, actors: int) -> list[Scenario]:
    return [Scenario(start, roles) for roles in combinations_with_replacement(REVIEW_ROLES, actors)]


def restored_races(start: str) -> list[Scenario]:
    return [Scenario(start, roles) for roles in combinations_with_replacement(RESTORED_ROLES, 2)]


def landing_races(start: str) -> list[Scenario]:
    """The next moves on a change's way to its branch, against each move that could stop them."""
    onward = {"change-in-review": "accept", "landing-lapsed": "reclaim+report-landed"}
    role = onward.get(start, "record-landing+report-landed")
    return [scenario(start, role, rival) for rival in LANDING_RIVALS]


def renewal_races(start: str) -> list[Scenario]:
    """A sweep that can prove the owner's client alive, against all that could end the claim."""
    return [scenario(start, role, rival) for role in SURE_ROLES for rival in SURE_RIVALS]
