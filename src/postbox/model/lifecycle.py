"""Plan the legal moves, and what each writes. A move that was already made returns None."""

from __future__ import annotations

from postbox.model import refusals
from postbox.model.change import CHANGE_FIELD, change_of, is_landing
from postbox.model.history import (
    CANCELLED,
    EXHAUSTED,
    FAILED,
    LAPSED,
    RELEASED,
    RETRIED,
    SUPERSEDED,
    TAKEN_OVER,
    WHILE_OPEN,
    end_of_claim,
    last_claim,
    last_move,
    last_report,
    last_work,
    rejections,
    was_reassigned,
    was_reworded,
)
from postbox.model.location import CLAIMED, DEAD, DOING, DONE, READY, REPORTED, REVIEW, Location
from postbox.model.names import is_id
from postbox.model.task import (
    DEFAULT_MAX_ATTEMPTS,
    NEEDS_PERSON_FIELD,
    Task,
    location_of,
    outcome_section,
)
from postbox.model.times import MINUTE, iso

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.model.envelope import Envelope

ADDITION = "addition"
_SUPERVISED, _REPLACED_BY = "supervised", "replaced by "


class Actor:
    """Who makes a move, and when. With `while_open`, its claim lasts while its client runs."""

    __slots__ = ("address", "now_ms", "session", "while_open")

    def __init__(self, session: str, address: str, now_ms: int) -> None:
        self.session = session
        self.address = address
        self.now_ms = now_ms
        self.while_open = False


class Move:
    __slots__ = ("destination", "envelope")

    def __init__(self, destination: Location, envelope: Envelope) -> None:
        self.destination = destination
        self.envelope = envelope


def claim(task: Task, actor: Actor, ttl_ms: int, *, supervised: bool = False) -> Move | None:
    """Under a `supervised` claim, only the worker may report, once it has judged the run."""
    if task.holder == actor.session:
        return None
    if task.state != READY:
        raise refusals.taken(task, actor.address, actor.now_ms)
    return _make_claim(task, actor, ttl_ms, {_SUPERVISED: True} if supervised else {}, {})


def take_over(task: Task, actor: Actor, ttl_ms: int) -> Move | None:
    """The next move of a take-over. Another session's claim takes two.

    The name of a task in mid-move has room for one lease only, so no move can change the holder.
    The task goes by way of `ready/`, with a start time that keeps the workers off it meanwhile.
    """
    if task.holder == actor.session:
        return None
    if task.state in REPORTED:
        raise refusals.taken(task, actor.address, actor.now_ms)
    refuse_if_landing(task, "take over")
    if task.state == CLAIMED:
        held_back = {"lease_exp": None, "not_before": iso(actor.now_ms + MINUTE)}
        return make_move(task, Location(READY, task.id), actor, why(TAKEN_OVER, ""), held_back)
    fields: dict[str, Any] = {"attempts": 0, "dead_reason": None} if task.state == DEAD else {}
    if task.not_before_ms:
        fields["not_before"] = None
    return _make_claim(task, actor, ttl_ms, why(TAKEN_OVER, ""), fields)


def is_supervised(task: Task, session: str) -> bool:
    return task.holder == session and last_claim(task).fields.get(_SUPERVISED) is True


def keep_report(task: Task, actor: Actor, outcome: str, files: list[str]) -> Move:
    """Store a report under a supervised claim as a note. The task stays claimed."""
    return _make_note(task, actor, _said(actor, "outcome", outcome), _attached(task, files))


def report(
    task: Task, actor: Actor, outcome: str, git: dict[str, Any], files: list[str], addressed: bool
) -> Move | None:
    """`addressed` means that the task waits in `doing` for this actor, who need not claim it."""
    if task.state in REPORTED and (earlier := last_report(task)).is_report:
        if (earlier.session, task.outcome or "") == (actor.session, outcome):
            return None
    if not (addressed and _is_fresh(task, actor, outcome)):
        require_holder(task, actor)
    result = {"outcome_ref": outcome or None}
    location = Location(REVIEW if task.needs_review else DONE, task.id)
    return make_move(task, location, actor, {**result, **git}, {**result, **_attached(task, files)})


def record_change(task: Task, actor: Actor, fields: dict[str, Any], files: list[str]) -> Move:
    """Update the task's change. Like a note, it leaves the place and the history as they are."""
    require_holder(task, actor)
    updated = {**_changed(task, fields), **_attached(task, files)}
    return Move(location_of(task), task.envelope.updated(updated))


def report_change(
    task: Task,
    actor: Actor,
    outcome: str,
    fields: dict[str, Any],
    position: dict[str, str],
    *,
    review: bool,
) -> Move:
    """The worker decides on `review`: a change may need it unasked, or have had it already."""
    require_holder(task, actor)
    result = {"outcome_ref": outcome or None}
    updated = {**result, **_changed(task, fields), **({"review": True} if review else {})}
    location = Location(REVIEW if review else DONE, task.id)
    return make_move(task, location, actor, {**result, **position}, updated)


def _changed(task: Task, fields: dict[str, Any]) -> dict[str, Any]:
    merged = {**change_of(task).fields, **fields, "revision": len(task.history)}
    return {CHANGE_FIELD: {key: value for key, value in merged.items() if value}}


def refuse_if_landing(task: Task, verb: str) -> None:
    """Once a worker has recorded a commit, no move can stop that commit from landing."""
    if task.state != DEAD and is_landing(task):
        raise refusals.landing(task, verb)


def awaits_assignee(task: Task) -> bool:
    return task.state == READY and task.lane == DOING


def returns_to(task: Task, session: str) -> bool:
    """Whether review sent the task back to this session, which may claim it whatever its target."""
    last = last_move(task)
    sent_back = last.text("from") == REVIEW and not last.text("target")
    return sent_back and last_work(task).session == session


def _is_fresh(task: Task, actor: Actor, outcome: str) -> bool:
    """False if the report repeats a rejected one, or comes from a holder who was replaced."""
    if was_reworded(task, max(0, last_move(task).revision - 1)):
        return False  # Only a claim shows that the reporter has seen the new text.
    work = last_work(task)
    replaced = work.session != actor.session or was_reassigned(task, work.revision)
    if replaced and end_of_claim(task, actor.session):
        return False
    sent_back = ((report.session, report.text("outcome_ref")) for report, _ in rejections(task))
    return (actor.session, outcome) not in sent_back


def note(task: Task, actor: Actor, kind: str, text: str) -> Move | None:
    """Only the holder may record progress. Anyone may append an ADDITION to a ready task."""
    if task.state != READY or kind != ADDITION:
        require_holder(task, actor)
    said = _said(actor, kind, text)
    if task.notes and said.items() <= task.notes[-1].items():
        return None
    return _make_note(task, actor, said, {})


def release(task: Task, actor: Actor, note: str) -> Move | None:
    if just_did(task, actor, RELEASED, note):
        return None
    require_holder(task, actor)
    ready = Location(READY, task.id)
    return make_move(task, ready, actor, why(RELEASED, note), {"lease_exp": None})


def fail(task: Task, actor: Actor, note: str, retry: bool, need: str = "") -> Move | None:
    """With `need`, a task whose last attempt this was waits for a person, for that reason."""
    if just_did(task, actor, FAILED, note):
        return None
    require_holder(task, actor)
    if retry:
        return _count_attempt(task, actor, why(FAILED, note), need)
    return _make_dead(task, actor, why(FAILED, note), FAILED, {"attempts": task.attempts + 1})


def hand_to_person(task: Task, actor: Actor, note: str, need: str) -> Move:
    """Another try would end the same way, so the task is dead, with no attempt spent."""
    require_holder(task, actor)
    return _make_dead(task, actor, {**why(FAILED, note), NEEDS_PERSON_FIELD: need}, FAILED, {})


def expire(task: Task, now_ms: int) -> Move | None:
    if not task.holder or location_of(task).expires_ms > now_ms:
        return None
    holder = Actor(task.holder, last_claim(task).text("address"), now_ms)
    if is_landing(task):  # Its code may be on the branch, so it must not die.
        ready = Location(READY, task.id)
        return make_move(task, ready, holder, why(LAPSED, ""), {"lease_exp": None})
    return _count_attempt(task, holder, why(LAPSED, ""))


def cancel(task: Task, actor: Actor, note: str) -> Move | None:
    if task.dead_reason == CANCELLED:
        return None
    if task.state in (DONE, DEAD):
        raise refusals.finished(task, "cancel")
    refuse_if_landing(task, "cancel")
    return _make_dead(task, actor, why(CANCELLED, note), CANCELLED, {})


def waive(task: Task, actor: Actor, note: str) -> Move | None:
    """Turn a failure into a cancellation, so that it no longer needs a person."""
    if task.dead_reason in (None, CANCELLED, SUPERSEDED):
        return None
    return _make_dead(task, actor, why(CANCELLED, note), CANCELLED, {})


def supersede(task: Task, actor: Actor, successor: str) -> Move | None:
    """A dead task is superseded too, so that a retry of its group leaves it dead."""
    if task.state == DONE or task.dead_reason == SUPERSEDED:
        return None
    refuse_if_landing(task, "replace")
    return _make_dead(task, actor, why(SUPERSEDED, _REPLACED_BY + successor), SUPERSEDED, {})


def successor_of(task: Task) -> str:
    """The id of the task that replaced this one. Empty if none has."""
    note = last_move(task).text("note") if task.dead_reason == SUPERSEDED else ""
    return successor if is_id(successor := note.removeprefix(_REPLACED_BY)) else ""


def retry(task: Task, actor: Actor) -> Move | None:
    if task.state == READY and last_move(task).reason == RETRIED:
        return None
    if task.state != DEAD:
        raise refusals.not_dead(task)
    fresh = {"attempts": 0, "dead_reason": None, "lease_exp": None}
    return make_move(task, Location(READY, task.id), actor, why(RETRIED, ""), fresh)


def assignee(task: Task) -> str:
    """The address to notify of a move: the reporter of a task in review, or else the target."""
    report = last_report(task)
    return (task.state == REVIEW and report.is_report and report.text("address")) or task.target


def require_holder(task: Task, actor: Actor) -> None:
    """The file name alone decides: a lapsed lease still counts until it is swept."""
    if task.holder != actor.session:
        raise refusals.not_held(task, actor.session, actor.now_ms)


def just_did(task: Task, actor: Actor, reason: str, note: str) -> bool:
    if task.state == CLAIMED:
        return False
    last = last_move(task)
    return (last.session, last.reason, last.text("note")) == (actor.session, reason, note)


def why(reason: str, note: str) -> dict[str, Any]:
    return {"reason": reason, "note": note} if note else {"reason": reason}


def _said(actor: Actor, kind: str, text: str) -> dict[str, str]:
    return {"by": actor.session, "address": actor.address, "kind": kind, "text": text}


def _make_note(task: Task, actor: Actor, said: dict[str, str], fields: dict[str, Any]) -> Move:
    noted = task.envelope.appended("notes", {"at": iso(actor.now_ms), **said})
    return Move(location_of(task), noted.updated(fields))


def _attached(task: Task, files: list[str]) -> dict[str, Any]:
    attached = [*(task.envelope.fields.get("attachments") or ()), *files]
    return {"attachments": attached} if files else {}


def _make_claim(
    task: Task, actor: Actor, ttl_ms: int, details: dict[str, Any], fields: dict[str, Any]
) -> Move:
    location = Location(CLAIMED, task.id, actor.session, actor.now_ms + ttl_ms)
    lease = {"lease_exp": iso(location.expires_ms)}
    details = {**details, WHILE_OPEN: True} if actor.while_open else details
    return make_move(task, location, actor, {**lease, "ttl_ms": ttl_ms, **details}, lease | fields)


def _count_attempt(task: Task, actor: Actor, details: dict[str, Any], need: str = "") -> Move:
    counted = {"attempts": task.attempts + 1}
    # The sender's limit travels in the envelope, so it does not matter who sweeps.
    if task.attempts + 1 >= (task.envelope.fields.get("max_attempts") or DEFAULT_MAX_ATTEMPTS):
        details = {**details, NEEDS_PERSON_FIELD: need} if need else details
        return _make_dead(task, actor, details, EXHAUSTED, counted)
    return make_move(task, Location(READY, task.id), actor, details, {**counted, "lease_exp": None})


def _make_dead(
    task: Task, actor: Actor, details: dict[str, Any], dead_reason: str, fields: dict[str, Any]
) -> Move:
    fields = {**fields, "lease_exp": None, "dead_reason": dead_reason}
    if task.state == REVIEW:
        details = {**details, "assignee": assignee(task)}
    return make_move(task, Location(DEAD, task.id), actor, details, fields)


def make_move(
    task: Task, destination: Location, actor: Actor, details: dict[str, Any], fields: dict[str, Any]
) -> Move:
    body = None
    if task.state != REVIEW and destination.state in REPORTED:
        section = outcome_section(fields.get("outcome_ref") or "(none)")
        body = f"{task.body}\n\n{section}".lstrip("\n")
    elif task.state == REVIEW and destination.state != DONE:
        # The outcome is cleared, but the report's history record still has its text.
        body, fields = task.body, {**fields, "outcome_ref": None}
    record = {"at": iso(actor.now_ms), "from": task.state, "to": destination.state}
    record["by"] = actor.session
    if actor.address:
        record["address"] = actor.address
    if task.holder and task.holder != actor.session:
        record["holder"] = task.holder
    if NEEDS_PERSON_FIELD in details or NEEDS_PERSON_FIELD in task.envelope.fields:
        fields = {**fields, NEEDS_PERSON_FIELD: details.get(NEEDS_PERSON_FIELD)}
    changed = task.envelope.updated({"status": destination.state, **fields}, body)
    return Move(destination, changed.appended("status_history", {**record, **details}))
