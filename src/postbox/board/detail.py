"""An open card: its text, its thread and its timeline. A message opens the same way."""

from __future__ import annotations

from postbox.board.boss import BOSS, Boss, Data
from postbox.board.cards import card
from postbox.board.graph import blocker_card, blockers
from postbox.board.markup import rendered
from postbox.board.request_data import RequestData
from postbox.model.history import records, rejections, worker_of
from postbox.model.message import Message
from postbox.model.names import address_key, display
from postbox.model.notices import git_position
from postbox.model.refusals import action_in_words
from postbox.model.task import Task
from postbox.model.text import one_line
from postbox.model.times import read_time

_MAX_POSTS = 200


def look(boss: Boss, given: RequestData) -> Data:
    thread = boss.desk.thread(given.text("id"))
    first, messages = thread[0], [part for part in thread if isinstance(part, Message)]
    posts = [_message(boss, message) for message in messages[-_MAX_POSTS:]]
    data = {"id": first.id, "subject": first.subject, "earlier": len(messages) - len(posts)}
    data["reply"] = _reply(first, messages[-_MAX_POSTS:], posts)
    if isinstance(first, Message):
        return {**data, "posts": posts}
    posts = sorted([*_notes(boss, first), *posts], key=lambda post: post["at"])
    return {**data, "posts": posts, "task": _task(boss, first)}


def _reply(first: Task | Message, messages: list[Message], posts: list[Data]) -> Data:
    """Whom a reply goes to: whoever awaits one, else the worker, else the last to speak."""
    asking = [message for message, post in zip(messages, posts) if post["waits"]]
    if asking:
        return {"id": asking[-1].id, "to": address_key(asking[-1].source or "")}
    parties = [worker_of(first), first.source] if isinstance(first, Task) else []
    parties += [message.source for message in reversed(messages)]
    others = (party for party in parties if party and address_key(party) != BOSS)
    return {"id": first.id, "to": address_key(next(others, ""))}


def _task(boss: Boss, task: Task) -> Data:
    overruled = {report.revision for report, _ in rejections(task)}
    return {
        **card(boss, task),
        "html": rendered(_without_subject(task)),
        "outcome": task.outcome and rendered(task.outcome),
        "holder": task.holder,
        "attachments": task.attachments,
        "blockers": [blocker_card(boss, blocker) for blocker in blockers(boss, task)],
        "timeline": [
            {
                "at": record.at_ms,
                "by": record.actor,
                "what": action_in_words(record),
                "note": record.text("note")
                or (record.text("outcome_ref") if record.revision in overruled else ""),
                "git": git_position(record),
            }
            for record in records(task)
        ],
    }


def _without_subject(task: Task) -> str:
    first, _, rest = task.body.partition("\n")
    return rest if first.lstrip("# ") == task.subject else task.body


def _message(boss: Boss, message: Message) -> Data:
    receipts = boss.desk.receipts(message.id)
    return {
        "id": message.id,
        "at": message.created_ms,
        "by": display(message.source),
        "kind": f"to {display(message.target)}",
        "html": rendered(message.body),
        "attachments": message.attachments,
        "receipt": next(iter(receipts.values())) if len(receipts) == 1 else None,
        "waits": receipts.get(BOSS) in ("sent", "read"),
    }


def _notes(boss: Boss, task: Task) -> list[Data]:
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
            "html": rendered(str(note.get("text"))),
        }
        for index, note in enumerate([*task.notes, *refused][-_MAX_POSTS:])
    ]
