"""Decide how a run ended, from what was seen of it. Nothing here does any I/O.

Every kind of worker asks `judge`, so a task meets the same rules whoever runs it:

    finished       The task is reported.
    failed         An attempt is spent.
    cannot run     Any task would fare the same for now. None is spent, and the worker waits.
    needs person   Another try would end the same way. None is spent, and the task is dead.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from postbox.model.run import CANNOT_RUN, FAILED, FINISHED, NEEDS_PERSON
from postbox.model.text import listed, one_line

# The causes of an error. With these first five, a run cannot go on through no fault of its task.
LIMIT, OUTAGE, SIGNED_OUT = "limit", "outage", "signed-out"
OVER_BUDGET, UNUSABLE = "over-budget", "unusable"
# The request was larger than the model ever takes, so sending it again cannot help.
TOO_LARGE = "too-large"
# Why a person is needed. OVER_BUDGET is one too, if the cap that was reached is the user's own.
DENIED, EMPTY = "denied", "empty"

_CANNOT_RUN_BECAUSE = {
    LIMIT: "is at its limit",
    OUTAGE: "cannot reach its model, or the model is down",
    SIGNED_OUT: "is not signed in",
    OVER_BUDGET: "has used its share of the budget",
    UNUSABLE: "cannot be run",
}
_MAX_DENIALS_NAMED = 3


@dataclass
class Observed:
    """What is known of a run so far. A driver fills it in from its client's events."""

    has_begun: bool = False
    """The client has shown that it speaks its protocol and has taken the task."""
    has_ended: bool = False
    """The client has sent its closing event, and nothing has begun since."""
    answer: str = ""
    needs_answer: bool = True
    """False for a script, whose silence is a success."""
    error: str = ""
    """The client's words for what went wrong. An error that it recovers from must be cleared."""
    cause: str = ""
    """The cause of `error`, if it is one of those above."""
    denied: list[str] = field(default_factory=list)
    """A short description of each action that the client was not permitted."""
    session: str = ""
    turns: int = 0
    input_tokens: int = 0
    """Including those read from or written to a cache."""
    output_tokens: int = 0
    cost_usd: float | None = None


@dataclass(frozen=True)
class Ending:
    """`kind` is one of the four endings, and `why` is one line about what went wrong."""

    kind: str
    cause: str = ""
    why: str = ""


def judge(
    name: str,
    seen: Observed,
    stopped_because: str = "",
    *,
    has_cap: bool = False,
    excuses_denials: bool = False,
) -> Ending:
    """`name` is what to call the client. `has_cap` means that postbox set the run's cost limit.

    With `excuses_denials`, a run that was denied a tool and still gave an answer has finished, and
    its cause is DENIED. The caller must then see that it has a checked change to show.
    """
    error = one_line(seen.error, 200)
    if seen.cause == OVER_BUDGET and not has_cap:
        # Running it again would spend the same amount again, without end.
        return Ending(NEEDS_PERSON, OVER_BUDGET, f"{name} reached the cost limit that it was given")
    # This comes before a stop, since a client that retries through an outage runs into a timeout.
    if seen.cause in _CANNOT_RUN_BECAUSE:
        return Ending(CANNOT_RUN, seen.cause, f"{name} {_CANNOT_RUN_BECAUSE[seen.cause]} ({error})")
    if not seen.has_begun:
        said = error or stopped_because or "it printed nothing"
        return Ending(CANNOT_RUN, UNUSABLE, f"{name} did not start a session ({said})")
    has_failed = stopped_because or error or not seen.has_ended
    if seen.denied:
        kind = (
            FINISHED if excuses_denials and seen.answer.strip() and not has_failed else NEEDS_PERSON
        )
        return Ending(kind, DENIED, f"{name} was not permitted: {_denials(seen.denied)}")
    if has_failed:
        return Ending(FAILED, seen.cause, stopped_because or error or f"{name} ended in mid-turn")
    if seen.needs_answer and not seen.answer.strip():
        return Ending(NEEDS_PERSON, EMPTY, f"{name} ended without an answer")
    return Ending(FINISHED)


def cause_of_status(status: object) -> str:
    """The cause that a provider's HTTP status stands for, or "" if the request itself was wrong."""
    if not isinstance(status, int):
        return ""
    if status >= 500 or status == 408:
        return OUTAGE
    causes = {401: SIGNED_OUT, 402: LIMIT, 403: SIGNED_OUT, 404: UNUSABLE, 413: TOO_LARGE}
    return LIMIT if status == 429 else causes.get(status, "")


def _denials(denied: list[str]) -> str:
    named = [one_line(action, 100) for action in dict.fromkeys(denied)]
    more = len(named) - _MAX_DENIALS_NAMED
    return listed([*named[:_MAX_DENIALS_NAMED], f"{more} more"] if more > 0 else named)
