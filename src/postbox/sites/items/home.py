"""A task at its home, the site that sent it, which accepts exactly one outcome.

Every move made at home begins a new *round*. The site with the copy always reports all its moves in
the round so far, so a repeated or late parcel adds nothing. Moves of older rounds are refused.

A restore may undo moves at either site. So a move is known again by what it says, not by its place,
and a round by its number together with the time at which it began.
"""

from __future__ import annotations

from itertools import dropwhile, takewhile

from postbox.errors import MalformedEnvelope
from postbox.model import fields as table
from postbox.model import lifecycle
from postbox.model.change import LANDED
from postbox.model.history import (
    EDITED,
    MOVED,
    RELEASED,
    HistoryRecord,
    last_record,
    last_report,
    records,
    was_reassigned,
    was_reworded,
)
from postbox.model.lifecycle import Actor, Move
from postbox.model.location import CLAIMED, DEAD, READY, REPORTED, REVIEW, STATES, Location
from postbox.model.mailbox_token import MailboxToken
from postbox.model.message import POSTBOX
from postbox.model.names import short_id
from postbox.model.sites import NEVER_MS, POOL, qualified, split
from postbox.model.task import NEEDS_PERSON_FIELD, Task, field_text, location_of
from postbox.model.times import read_time
from postbox.sites.items import payload
from postbox.sites.items.item import TASK, WITHDRAWAL, ParcelItem
from postbox.sites.items.payload import VIA
from postbox.store import refused
from postbox.store.sites import site_names
from postbox.tasks import moves
from postbox.tasks.obstacles import finished_blockers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.context.context import Context
    from postbox.store.layout import Store

OPEN = (READY, CLAIMED)
POOLED = "pooled"
KEPT_TEXTS = ("reason", "note", "branch", "commit", LANDED, "uncommitted", NEEDS_PERSON_FIELD)
_UNDONE = "Its site was restored from a backup, or copied."


def round_of(task: Task) -> int:
    return max((r.revision for r in records(task) if VIA not in r.fields), default=0)


def knows_its_end(task: Task, site: str, mailbox: MailboxToken) -> bool:
    """Whether the site ended the task itself, and so needs no withdrawal.

    A restored site may have forgotten its report. If it forgot a failure, it may as well go on.
    """
    last = last_record(task)
    is_forgotten = mailbox.is_later_than(MailboxToken.read(last.text("mailbox")))
    return last.text(VIA) == site and (
        task.state == DEAD or (task.state in REPORTED and not is_forgotten)
    )


def notes_for(task: Task, site: str) -> list[dict[str, Any]]:
    return [note for note in task.notes if note.get(VIA) != site]


def offer(store: Store, task: Task, site: str, first_round: int) -> dict[str, Any]:
    """Builds a `task` item. It omits blockers and the start time, which the home waits for.

    postbox 0.7.0 would keep its copy's old text in a later round. It reads `move` only if it has a
    copy, and refuses a list there. So `move` is in a list if the text has been edited since
    `first_round`, in which the task first left this site.
    """
    round_ = round_of(task)
    move = _move(task, round_)
    return {
        "kind": TASK,
        **payload.heading_of(task, table.TASK),
        **payload.fields_of(task, table.ROUND),
        "max_attempts": task.envelope.fields.get("max_attempts"),  # Null, not 0, if it is absent.
        "target": split(task.target)[0],
        "round": round_,
        "began": _began(task, round_),
        **({"claimed": True} if task.state == CLAIMED else {}),
        "move": [move] if was_reworded(task, first_round) else move,
        **_move_before_edits(task, round_),
        "notes": payload.notes_of([*_background(store, task), *notes_for(task, site)]),
        "files": payload.files_of(store, task.attachments),
    }


def withdrawal(task: Task, site: str) -> dict[str, Any]:
    """Builds a `withdrawal` item, which ends every round up to the one that it names."""
    round_ = round_of(task)
    was_ended_there = last_record(task).text(VIA) == site
    may_go_on = task.state in OPEN or (task.state == DEAD and was_ended_there)
    ended = max(0, round_ - may_go_on)
    move = _move(task, round_)
    if move.get("reason") == EDITED:
        move["note"] = "It was edited, so this version is no longer wanted."
    item = {"kind": WITHDRAWAL, "id": task.id, "round": ended, "move": move}
    if task.state in REPORTED and was_ended_there:
        note = "It was reported before this site was restored or copied."
        item |= {"move": {"by": POSTBOX, "note": note}, "if_open": True}
    return item


def retargeted(task: Task, target: str, now_ms: int) -> Move:
    """The move by which postbox takes a task out of the pool, or puts it back."""
    actor, details = Actor(POSTBOX, "", now_ms), {"reason": MOVED, "target": target}
    fields = {"target": target, **pooled_field(task, split(target)[1] != POOL)}
    return lifecycle.make_move(task, Location(READY, task.id), actor, details, fields)


def pooled_field(task: Task, pooled: bool) -> dict[str, Any]:
    """Sets or clears `pooled`. A task that was never drawn from a pool does not gain the field."""
    return {POOLED: pooled or None} if pooled or POOLED in task.envelope.fields else {}


def _began(task: Task, round_: int) -> str:
    return records(task)[round_ - 1].text("at") if round_ else ""


def _move(task: Task, round_: int) -> dict[str, str]:
    made = records(task)[round_ - 1 : round_] if round_ else []
    keys = ("by", "address", "reason", "note", "lane")
    return {key: move.text(key) for move in made for key in keys}


def _move_before_edits(task: Task, round_: int) -> dict[str, Any]:
    """A rejection must bring its feedback even if an edit follows it before the next sync."""
    for record in reversed(records(task)[:round_]):
        if not record.is_edit_in_place:
            if record.revision == round_ or VIA in record.fields:
                break
            return {"before": {**_move(task, record.revision), "round": record.revision}}
    return {}


def _background(store: Store, task: Task) -> list[dict[str, Any]]:
    """Notes with the blockers' outcomes and earlier feedback, which the other site lacks."""
    texts = [
        f"After {short_id(done.id)} ({last_report(done).actor}): {done.outcome or '(none)'}"
        for done in finished_blockers(store, task)
    ]
    if task.feedback and was_reassigned(task):
        texts.append(f"An earlier report was rejected: {task.feedback}")
    author = {
        "at": field_text(task, "created"),
        "by": field_text(task, "source_session"),
        "address": task.source,
    }
    return [{**author, "kind": lifecycle.ADDITION, "text": text} for text in texts]


def take_progress(
    context: Context, item: ParcelItem, mailbox: MailboxToken
) -> tuple[Task, list[ParcelItem]]:
    """Applies a copy's moves. Returns those that are too late, and keeps their outcomes.

    `mailbox` is the latest token of the copy's site.
    """
    store, steps, late = context.store, item.parts("records"), list[ParcelItem]()
    if any(step.line("to") not in STATES for step in steps):
        raise MalformedEnvelope("one of its moves leads to no known state")

    def plan(task: Task) -> Move | None:
        nonlocal late
        late = new = _missing(task, item, steps)
        if not _is_current(store, task, item):
            return None
        if not mailbox.is_later_than(item.mailbox):
            new = new or _undoing(task, item, steps)
        elif not any(step.line("to") in REPORTED for step in new):
            new = []  # The site has forgotten these moves, so only an outcome still counts.
        end = next((n for n, step in enumerate(new, 1) if step.line("to") in REPORTED), len(new))
        late = new[end:]
        return _next_move(store, task, item, new[:end])

    task = moves.change(context, item.id, plan)
    keep_outcomes(store, task, late)
    return task, late


def keep_outcomes(store: Store, task: Task, steps: list[ParcelItem]) -> None:
    for step in steps:
        if step.text("outcome_ref"):
            refused.keep(store, task, step.session("by"), "report", step.text("outcome_ref"))


def _is_current(store: Store, task: Task, item: ParcelItem) -> bool:
    if site_names.of(store, task.target) not in (item.site, POOL):
        return False
    # Only the site where the task died can revive it without a new round.
    may_move = task.state in OPEN or (task.state, last_record(task).text(VIA)) == (DEAD, item.site)
    return may_move and is_of_this_round(task, item)


def is_of_this_round(task: Task, item: ParcelItem) -> bool:
    round_ = round_of(task)
    return round_ == item.number("round") and item.line("began") in ("", _began(task, round_))


def _taken(task: Task, item: ParcelItem) -> list[HistoryRecord]:
    """The records of the item's round that came from its mailbox, in any epoch."""
    in_round = takewhile(lambda r: VIA in r.fields, records(task)[item.number("round") :])
    return [
        record
        for record in in_round
        if record.text(VIA) == item.site
        and MailboxToken.read(record.text("mailbox")).origin == item.mailbox.origin
    ]


def _missing(task: Task, item: ParcelItem, steps: list[ParcelItem]) -> list[ParcelItem]:
    """The steps from the first that the history lacks."""
    taken = iter(_taken(task, item))
    return list(dropwhile(lambda step: any(_is_record_of(r, step) for r in taken), steps))


def _is_record_of(record: HistoryRecord, step: ParcelItem) -> bool:
    """A report may have gone to review here, and the records of 0.7.0 have no `sent`."""
    ends = {record.text("to"), step.line("to")}
    return (
        (len(ends) == 1 or ends.issubset(REPORTED))
        and record.text("sent") in ("", step.line("at"))
        and record.session == step.session("by").strip()
        and record.text("outcome_ref") == step.text("outcome_ref")
    )


def _undoing(task: Task, item: ParcelItem, steps: list[ParcelItem]) -> list[ParcelItem]:
    """The step that puts the task where its copy is, if a restore has undone later moves there."""
    last = last_record(task)
    was_moved_before = item.mailbox.is_later_than(MailboxToken.read(last.text("mailbox")))
    release = {"to": READY, "by": POSTBOX, "reason": RELEASED, "note": _UNDONE}
    step = steps[-1] if steps else ParcelItem(release, item.site)
    is_undone = was_moved_before and last.text(VIA) == item.site and step.line("to") != task.state
    return [step] if is_undone else []


def _next_move(store: Store, task: Task, item: ParcelItem, new: list[ParcelItem]) -> Move | None:
    notes = payload.with_notes(store, task.notes, item)
    if not new and len(notes) == len(task.notes):
        return None
    if notes:
        task = Task(task.envelope.updated({"notes": notes}), location_of(task), task.path)
    move = Move(location_of(task), task.envelope)
    for step, at_ms in zip(new, _local_times(store, task, new)):
        move = _replayed(store, Task(move.envelope, move.destination, ""), item, step, at_ms)
    return move


def _local_times(store: Store, task: Task, steps: list[ParcelItem]) -> list[int]:
    """Converts the steps' times to this clock: the last becomes now, and the gaps are kept."""
    now_ms, theirs = store.clock.now_ms(), [read_time(step.line("at")) or 0 for step in steps]
    earliest_ms = last_record(task).at_ms or task.created_ms
    return [min(now_ms, max(earliest_ms, now_ms - theirs[-1] + at_ms)) for at_ms in theirs]


def _replayed(store: Store, task: Task, item: ParcelItem, step: ParcelItem, at_ms: int) -> Move:
    state = step.line("to")
    fields: dict[str, Any] = {"attempts": item.number("attempts")}
    details: dict[str, Any] = {key: text for key in KEPT_TEXTS if (text := step.text(key))}
    if state in REPORTED:
        # Only its home can accept a task that is to be reviewed.
        state = REVIEW if task.needs_review else state
        details["outcome_ref"] = fields["outcome_ref"] = step.text("outcome_ref") or None
        if files := payload.with_files(store, task.envelope.fields.get("attachments") or (), item):
            fields["attachments"] = files
    if DEAD in (state, task.state):
        fields["dead_reason"] = item.line("dead_reason") or None if state == DEAD else None
    if item.line("mailbox"):
        details["mailbox"] = item.line("mailbox")
    if step.line("at"):
        details["sent"] = step.line("at")
    if step.line("holder"):
        details["holder"] = step.session("holder")
    elif task.state == state == CLAIMED:  # Another site or mailbox has it now.
        details["holder"] = last_record(task).session
    actor = Actor(step.session("by"), step.address("address"), at_ms)
    # Record the move under the remote actor's session, not the one in the claim's file name.
    own = Task(task.envelope, Location(task.state, task.id, actor.session), task.path)
    claim = Location(CLAIMED, task.id, qualified("site", split(task.target)[1]), NEVER_MS)
    location = claim if state == CLAIMED else Location(state, task.id)
    return lifecycle.make_move(own, location, actor, {**details, VIA: item.site}, fields)
