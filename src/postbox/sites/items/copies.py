"""The copy of another site's task. It is worked on like any task, and reports to its home."""

from __future__ import annotations

from postbox.model import edits
from postbox.model.change import CHANGE_FIELD, WORKING, change_of, is_landing
from postbox.model.fields import ROUND, TASK
from postbox.model.history import ACCEPTED, CANCELLED, MOVED, RETRIED, SUPERSEDED, last_record
from postbox.model.lifecycle import Actor, Move, assignee, make_move
from postbox.model.location import DEAD, DOING, DONE, MESSAGES, READY, REPORTED, REVIEW, Location
from postbox.model.message import POSTBOX
from postbox.model.sites import split
from postbox.model.task import (
    DEFAULT_MAX_ATTEMPTS,
    Task,
    check_schedule,
    field_text,
    location_of,
    untouched_fields,
)
from postbox.model.text import one_line
from postbox.sites.items import payload
from postbox.sites.items.home import KEPT_TEXTS, OPEN, POOLED, pooled_field
from postbox.sites.items.item import PROGRESS, ParcelItem
from postbox.sites.items.payload import VIA
from postbox.store.sites import site_names
from postbox.tasks import moves

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from postbox.context.context import Context
    from postbox.store.layout import Store

_GIVEN_BACK = "No worker here was free, so it went back to the pool."
_WITHDRAWAL_UNDONE = "Its home was restored from before it withdrew this."
# A copy has these only if its task has, or had.
_OPTIONAL = ("subject", "priority", "due")
_CARRIED = ("at", "to", "by", "address", "holder", "outcome_ref", *KEPT_TEXTS)


def new(store: Store, item: ParcelItem, *, pooled: bool) -> Task:
    fields = {
        **payload.heading_from(store, item, TASK, item.line("type") or "brief"),
        **untouched_fields(),
        **_round(store, item, {}, [], 0),
        **({POOLED: True} if pooled else {}),
        "status_history": [],
    }
    task = payload.stored(store, READY, fields, item.text("body"))
    check_schedule(task)
    return task


def entry_for(store: Store, item: Task) -> dict[str, Any]:
    """The ledger's entry for what came from another site, or none.

    A backup that is unpacked over a mailbox takes back the ledger's lines, and leaves the files.
    """
    has_arrived = field_text(item, "sent" if item.state == MESSAGES else "home")
    site = has_arrived and site_names.of(store, item.source or "")
    return {"from": site, "round": _number(item, "home_round")} if site else {}


def update(
    context: Context,
    item: ParcelItem,
    is_told: Callable[[Task], bool],
    *,
    pooled: bool,
    is_home_restored: bool,
) -> bool:
    """Applies a `task` item: another round requeues the copy, and the same round adds notes.

    A new round would erase any news that the home was not told, so it is put off while a landing is
    under way or a report is untold. The home repeats it in answer to that news. Returns False then.
    """
    store = context.store

    def plan(task: Task) -> Move | None:
        has_report = any(record.get("to") in REPORTED for record in _own_moves(task))
        if _is_another_round(task, item):
            if _is_landing_now(task) or (has_report and not is_told(task)):
                return None
            return _next_round(store, task, item, pooled)
        if was_given_back(task):
            fields = {"dead_reason": None, **pooled_field(task, pooled)}
            return _made_at_home(store, task, _move_in(item), READY, RETRIED, fields)
        is_withdrawn = task.state == DEAD and VIA in last_record(task).fields
        if is_home_restored and is_withdrawn and not has_report:
            return _revived(store, task, pooled)
        notes = payload.with_notes(store, task.notes, item)
        if task.state not in OPEN or len(notes) == len(task.notes):
            return None
        return Move(location_of(task), task.envelope.updated({"notes": notes}))

    return not _is_another_round(moves.change(context, item.id, plan), item)


def withdraw(context: Context, item: ParcelItem) -> Task:
    """Leaves a copy that is landing. The home answers its next move with a new withdrawal."""

    def plan(task: Task) -> Move | None:
        if task.state in (DONE, DEAD) or (task.state == REVIEW and item.flag("if_open")):
            return None
        if _is_landing_now(task) or _is_ahead(task, item):
            return None
        move = item.part("move")
        reason = move.line("reason")
        if (task.state, reason) == (REVIEW, ACCEPTED):
            return _made_at_home(context.store, task, move, DONE, reason, {})
        reason = SUPERSEDED if reason == SUPERSEDED else CANCELLED
        fields = {"dead_reason": reason, **pooled_field(task, False)}
        return _made_at_home(context.store, task, move, DEAD, reason, fields)

    return moves.change(context, item.id, plan)


def given_back(store: Store, task: Task) -> Move:
    """Cancels a copy in its home's name, so no progress is sent. The same offer can requeue it."""
    actor = Actor(POSTBOX, "", store.clock.now_ms())
    details = {"reason": CANCELLED, "note": _GIVEN_BACK, VIA: field_text(task, "home")}
    fields = {"dead_reason": CANCELLED, **pooled_field(task, False)}
    return make_move(task, Location(DEAD, task.id), actor, details, fields)


def was_given_back(task: Task) -> bool:
    last = last_record(task)
    return (task.state, last.session, last.text("note")) == (DEAD, POSTBOX, _GIVEN_BACK)


def news(task: Task, epochs: str) -> str:
    """A token that changes whenever there is more to report home, or "" if there is nothing.

    After a restore even an untouched copy is news, as its home may have it as claimed.
    """
    steps, notes = len(_own_moves(task)), len(_own_notes(task))
    return (
        f"{_number(task, 'home_round')}.{steps}.{notes}{epochs}" if steps or notes or epochs else ""
    )


def progress(store: Store, task: Task) -> dict[str, Any]:
    steps = [{key: str(r[key]) for key in _CARRIED if r.get(key)} for r in _own_moves(task)]
    return {
        "kind": PROGRESS,
        "id": task.id,
        "round": _number(task, "home_round"),
        "began": field_text(task, "home_began"),
        **({} if task.state in OPEN else {"about": _about(task)}),
        "records": steps,
        "attempts": task.attempts,
        "dead_reason": task.dead_reason,
        "notes": payload.notes_of(_own_notes(task)),
        "files": payload.files_of(store, task.attachments[_number(task, "home_files") :]),
    }


def _about(task: Task) -> dict[str, str]:
    """What a home that has lost the task needs, in order to tell its sender."""
    names = {"source": split(task.source or "")[0], "target": task.target}
    return {**names, "tenant": task.tenant, "subject": one_line(task.subject, 80)}


def _is_ahead(task: Task, item: ParcelItem) -> bool:
    """A restored home counts its rounds anew, so only the ledger can tell that its item is old."""
    return not item.mailbox.epoch and _number(task, "home_round") > item.number("round")


def _is_another_round(task: Task, item: ParcelItem) -> bool:
    if _number(task, "home_round") != item.number("round"):
        return not _is_ahead(task, item)
    began = field_text(task, "home_began")
    return bool(item.mailbox.epoch and began) and began != item.line("began")


def _next_round(store: Store, task: Task, item: ParcelItem, pooled: bool) -> Move:
    """Several moves at home may arrive as one round, so what was edited is found by comparing."""
    fields = _round(store, item, task.envelope.fields, task.notes, len(task.history) + 1)
    body, before = item.text("body"), item.part("before")
    changed = edits.what_changes(task, {key: fields.get(key) for key in _OPTIONAL}, body)
    made = before if before.number("round") > _number(task, "home_round") else _move_in(item)
    reason = MOVED if task.holder else made.line("reason") or RETRIED
    fields |= {"dead_reason": None, "outcome_ref": None, **pooled_field(task, pooled)}
    fields |= _reopened_change(task)
    move = _made_at_home(store, task, made, READY, reason, fields, changed)
    requeued = Task(move.envelope.updated({}, body), move.destination, task.path)
    check_schedule(requeued)
    return Move(move.destination, requeued.envelope)


def _revived(store: Store, task: Task, pooled: bool) -> Move:
    """The move is this site's own, so that the home hears of it after any claim in the round."""
    actor = Actor(POSTBOX, "", store.clock.now_ms())
    details = {"reason": RETRIED, "note": _WITHDRAWAL_UNDONE}
    fields = {"dead_reason": None, **pooled_field(task, pooled), **_reopened_change(task)}
    return make_move(task, Location(READY, task.id), actor, details, fields)


def _move_in(item: ParcelItem) -> ParcelItem:
    """The move that began the round. `home.offer` says why it may be in a list."""
    is_listed = isinstance(move := item.fields.get("move"), list) and move
    return item.parts("move")[-1] if is_listed else item.part("move")


def _is_landing_now(task: Task) -> bool:
    """A dead copy does not count: no worker will move it, so only a new round can revive it."""
    return task.state != DEAD and is_landing(task)


def _reopened_change(task: Task) -> dict[str, Any]:
    """The home may want other work in a new round, so the agent runs again before any landing."""
    change = change_of(task).fields
    if not change:
        return {}
    # A dead copy keeps `landing`, because nobody has found out yet whether that commit landed.
    ended = ("waiting", "landing") if task.state == DONE else ("waiting",)
    kept = {key: value for key, value in change.items() if key not in ended}
    return {CHANGE_FIELD: {**kept, "stage": WORKING, "revision": len(task.history)}}


def _own_moves(task: Task) -> list[dict[str, Any]]:
    return [r for r in task.history[_number(task, "home_revision") :] if VIA not in r]


def _own_notes(task: Task) -> list[dict[str, Any]]:
    return [note for note in task.notes if VIA not in note]


def _round(
    store: Store, item: ParcelItem, had: dict[str, Any], notes: list[dict[str, Any]], revision: int
) -> dict[str, Any]:
    """The fields that a round sets on a copy that `had` these."""
    target = payload.local(store, item.line("target"))
    crossed = payload.fields_from(item, ROUND)
    for key in _OPTIONAL:
        if (value := crossed.pop(key)) or key in had:
            crossed[key] = value or None
    files = payload.with_files(store, had.get("attachments") or [], item)
    return {
        "target": target,
        **crossed,
        "max_attempts": item.number("max_attempts") or DEFAULT_MAX_ATTEMPTS,
        "notes": payload.with_notes(store, notes, item),
        "attachments": files,
        "home": item.site,
        "home_round": item.number("round"),
        **({"home_began": began} if (began := item.line("began")) or "home_began" in had else {}),
        "home_revision": revision,
        "home_files": len(files),
    }


def _made_at_home(
    store: Store,
    task: Task,
    move: ParcelItem,
    state: str,
    reason: str,
    fields: dict[str, Any],
    changed: str = "",
) -> Move:
    actor = Actor(move.session("by"), move.address("address"), store.clock.now_ms())
    details = {"reason": reason, "note": move.text("note"), "changed": changed, VIA: move.site}
    details["lane"] = DOING if (state, move.line("lane")) == (READY, DOING) else ""
    details["assignee"] = assignee(task) if task.state == REVIEW else ""
    details = {key: value for key, value in details.items() if value}
    return make_move(task, Location(state, task.id), actor, details, {**fields, "lease_exp": None})


def _number(task: Task, key: str) -> int:
    value = task.envelope.fields.get(key)
    return value if type(value) is int else 0
