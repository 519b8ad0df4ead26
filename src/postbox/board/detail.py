"""An open card: its text, its thread and its timeline. A message opens the same way."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from postbox.board import runs
from postbox.board.boss import BOSS, Boss, Data
from postbox.board.cards import card
from postbox.board.diff import shown_commit
from postbox.board.graph import blocker_card, blockers
from postbox.board.markup import rendered
from postbox.board.request_data import RequestData
from postbox.model.change import WORKING, change_of
from postbox.model.edits import can_be_edited
from postbox.model.history import last_move, last_report, records, worker_of
from postbox.model.location import DEAD, REPORTED, REVIEW
from postbox.model.message import Message
from postbox.model.names import address_key, display, short_id
from postbox.model.notices import git_position
from postbox.model.refusals import action_in_words
from postbox.model.task import NEEDS_PERSON_FIELD, Task, field_text
from postbox.model.text import one_line, with_tilde
from postbox.model.times import read_time

Render = Callable[[str], str]

_MAX_POSTS = 200


def look(boss: Boss, given: RequestData) -> Data:
    render = partial(rendered, plain=bool(given.text("plain")))
    thread = boss.desk.thread(given.text("id"))
    first, messages = thread[0], [part for part in thread if isinstance(part, Message)]
    # However long the thread, what waits for an answer is shown.
    earlier = [each for each in messages[:-_MAX_POSTS] if each.id in boss.facts.open_messages]
    posts = [_message(boss, message, render) for message in (*earlier, *messages[-_MAX_POSTS:])]
    data = {"id": first.id, "subject": first.subject, "earlier": len(messages) - len(posts)}
    data["writeTo"] = _other_party(first, messages)
    if isinstance(first, Message):
        return {**data, "posts": posts}
    posts = sorted([*_notes(boss, first, render), *posts], key=lambda post: post["at"])
    return {**data, "posts": posts, "task": _task(boss, first, render)}


def _other_party(first: Task | Message, messages: list[Message]) -> str:
    """Who gets a text that answers no question: the worker, else the last to speak."""
    parties = [worker_of(first), first.source] if isinstance(first, Task) else []
    parties += [message.source for message in reversed(messages)]
    parties += [message.recipients[0] for message in messages]
    return next((key for party in parties if party and (key := address_key(party)) != BOSS), "")


def _task(boss: Boss, task: Task, render: Render) -> Data:
    change, report = change_of(task), last_report(task)
    # A cancel in review clears the outcome, but its history keeps it.
    is_current = task.state in REPORTED or (
        task.state == DEAD and last_move(task).text("from") == REVIEW
    )
    outcome = (task.outcome or report.text("outcome_ref")) if is_current else ""
    is_needed = task.state == DEAD and field_text(task, NEEDS_PERSON_FIELD)
    return {
        **card(boss, task),
        **runs.of_task(boss, task),
        "html": render(_without_subject(task)),
        "outcome": render(outcome),
        "needsPerson": render(last_move(task).text("note") or "It needs you.") if is_needed else "",
        "holder": task.holder,
        "commit": shown_commit(task),
        "worktree": with_tilde(change.text("folder")),
        "isInProgress": change.stage == WORKING and bool(change.text("folder")),
        "fields": _editable_fields(task) if can_be_edited(task) else None,
        "attachments": task.attachments,
        "blockers": [blocker_card(boss, blocker) for blocker in blockers(boss, task)],
        "timeline": [
            {
                "at": record.at_ms,
                "by": record.actor,
                "what": action_in_words(record),
                "note": record.text("note")
                or (
                    ""
                    if outcome and record.revision >= report.revision
                    else record.text("outcome_ref")
                ),
                "git": git_position(record),
            }
            for record in records(task)
        ],
    }


def _editable_fields(task: Task) -> Data:
    return {
        "text": task.body,
        "subject": field_text(task, "subject"),
        "priority": task.priority,
        "after": ", ".join(map(short_id, task.blocked_by)),
    }


def _without_subject(task: Task) -> str:
    first, _, rest = task.body.partition("\n")
    return rest.lstrip("\n") if first.lstrip("# ") == task.subject else task.body


def _message(boss: Boss, message: Message, render: Render) -> Data:
    receipts, is_open = boss.desk.receipts(message.id), message.id in boss.facts.open_messages
    return {
        "id": message.id,
        "at": message.created_ms,
        "by": display(message.source),
        "kind": f"to {display(message.target)}",
        "html": render(message.body),
        "gist": one_line(message.body or message.subject, 160),
        "attachments": message.attachments,
        "receipt": next(iter(receipts.values())) if len(receipts) == 1 else None,
        "answers": message.in_reply_to,
        "open": is_open,
        "question": is_open and boss.facts.is_question(message),
    }


def _notes(boss: Boss, task: Task, render: Render) -> list[Data]:
    refused = [
        {**kept.fields, "kind": "refused", "text": kept.body}
        for kept in boss.desk.refused_texts(task).values()
    ]
    return [
        {
            "id": f"note{index}",
            "at": read_time(note.get("at")) or 0,
            "by": display(str(note.get("address") or note.get("by"))),
            "kind": f"{one_line(str(note.get('kind')), 20)} note",
            "html": render(str(note.get("text"))),
        }
        for index, note in enumerate([*task.notes, *refused][-_MAX_POSTS:])
    ]
