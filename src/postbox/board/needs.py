"""The "Needs you" list: all that will not move until a person acts, the most pressing first."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice

from postbox.board.boss import BOSS, Boss, Data
from postbox.board.cards import landing
from postbox.board.facts import MAX_MESSAGES
from postbox.board.request_data import RequestData
from postbox.model.activity import DIALOG, in_words, place_in_words
from postbox.model.change import change_of
from postbox.model.history import last_record, worker_of
from postbox.model.location import DEAD, DOING, DONE, REVIEW, TODO
from postbox.model.message import Message
from postbox.model.names import address_key, display
from postbox.model.progress import UNLANDED
from postbox.model.task import NEEDS_PERSON_FIELD, Task, field_text
from postbox.model.text import one_line, service_label
from postbox.model.times import DAY
from postbox.news.overview import Row
from postbox.tasks import activity, pausing
from postbox.tasks.status import FAILURE_MS
from postbox.work.endings import DENIED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.store.services import Service

_FIRST, _MAX_ENTRIES = 20, 500
_MAX_RELATED = 5
# Only reading a task tells whether it needs a person, so only this many of each kind are read.
_MAX_READ = 100


def look(boss: Boss, given: RequestData) -> Data:
    facts, shown = boss.facts, min(given.number("shown") or _FIRST, _MAX_ENTRIES)
    messages = facts.open_messages.values()
    asked = {message.id: message for message in messages if facts.is_question(message)}
    questions = sorted(
        asked.values(),
        key=lambda each: (each.id not in facts.questions, BOSS not in each.recipients, each.id),
    )
    mail = [message for message in messages if message.id not in asked]
    trouble = [*_sessions(boss), *_services(boss), *_left_for_a_person(boss), *_landings(boss)]
    reviews = sorted(facts.lanes[REVIEW], key=lambda row: row.recency)
    entries = chain(
        (_message(question, "question") for question in questions),
        trouble,
        map(_review, filter(None, map(boss.overview.read, reviews))),
        (_message(message, "message") for message in mail),
    )
    unread = max(len(facts.mail_ids) - MAX_MESSAGES, 0)
    count = len(messages) + len(trouble) + len(reviews) + unread
    return {
        "entries": list(islice(entries, shown)),
        "count": count,
        "more": shown < min(count, _MAX_ENTRIES),
    }


def _message(message: Message, kind: str) -> Data:
    subject = message.subject.removeprefix("Re: ")
    is_own_subject = "subject" in message.envelope.fields and message.body
    return {
        "key": message.id,
        "kind": kind,
        "who": display(message.source),
        "asks": "" if BOSS in message.recipients else display(message.target),
        "title": one_line(message.body or message.subject, 200),
        "text": one_line(subject, 100) if is_own_subject else "",
        "at": message.created_ms,
        "card": message.id,
    }


def _of_task(task: Task, kind: str, text: str) -> Data:
    return {
        "key": f"{kind} {task.id}",
        "kind": kind,
        "who": display(worker_of(task)),
        "title": task.subject,
        "text": one_line(text, 200),
        "at": last_record(task).at_ms or task.created_ms,
        "card": task.id,
    }


def _review(task: Task) -> Data:
    return _of_task(task, "review", change_of(task).text("summary") or task.outcome or "")


def _latest(boss: Boss, rows: Iterator[Row], max_age_ms: float) -> Iterator[Task]:
    since_ms = boss.desk.now_ms() - max_age_ms
    recent = (row for row in rows if row.summary.changed_ms > since_ms)
    ordered = sorted(recent, key=lambda row: row.recency, reverse=True)
    return filter(None, map(boss.overview.read, ordered[:_MAX_READ]))


def _left_for_a_person(boss: Boss) -> Iterator[Data]:
    failed = (row for row in boss.facts.lanes[DEAD] if row.summary.just_lapsed_or_failed)
    for task in _latest(boss, failed, FAILURE_MS):
        if why := field_text(task, NEEDS_PERSON_FIELD):
            yield _of_task(
                task, DENIED if why == DENIED else "failed", last_record(task).text("note")
            )


def _landings(boss: Boss) -> Iterator[Data]:
    lanes = boss.facts.lanes
    waiting = (row for lane in (TODO, DOING) for row in lanes[lane] if row.summary.awaits_landing)
    unlanded = (row for row in lanes[DONE] if row.summary.standing == UNLANDED)
    # Nobody can clear the entry of a task that is done, so it goes after a day.
    for task in chain(_latest(boss, waiting, float("inf")), _latest(boss, unlanded, DAY)):
        if (state := landing(boss, task)) and state["trouble"]:
            yield _of_task(task, "landing", state["text"])


def _sessions(boss: Boss) -> Iterator[Data]:
    sessions = {each.id: each for agent in boss.facts.agents for each in agent.sessions}
    waiting = activity.waiting_for_a_person(boss.desk.context, [*sessions.values()], None)
    for session, doing, held in waiting:
        name = display(session.address)
        unreported = "" if doing.state == DIALOG else ", and has not reported its task"
        place = place_in_words(doing, session.folder)
        yield {
            "key": f"session {session.id}",
            "kind": doing.state,
            "who": name,
            "title": f"{name} is {in_words(doing)}{unreported}",
            "text": f"Answer it in its own window{place and f', {place}'}.",
            "at": doing.since_ms,
            "tasks": [_link(task) for task in held[:_MAX_RELATED]],
        }


def _services(boss: Boss) -> Iterator[Data]:
    context = boss.desk.context
    for pause in pausing.in_force(context):
        whom = display(pause.target) if pause.target else "Every address"
        yield {
            "key": f"pause {pause.name}",
            "kind": "pause",
            "who": display(pause.by),
            "title": f"{whom} is paused",
            "text": "No worker takes a task for it, and no session is woken for one.",
            "at": pause.at_ms,
            "tasks": _related(boss, [address_key(pause.target or "")]),
            "resume": pause.target or "",
        }
    for service in boss.facts.services:
        is_obeying = service.addresses and all(
            pausing.is_paused(context, a) for a in service.addresses
        )
        if service.has_died or not (service.ok or is_obeying or service.kind == pausing.SERVICE):
            yield _service(boss, service)


def _service(boss: Boss, service: Service) -> Data:
    label = service_label(service.kind, service.name)
    what = "died" if service.has_died else "is paused" if service.addresses else "has trouble"
    return {
        "key": f"{service.kind} {service.name} {service.has_died}",
        "kind": "worker" if service.addresses or service.has_died else "service",
        "title": f"The {label} {what}",
        "text": service.text,
        "at": None if service.has_died else service.at_ms,
        "tasks": _related(boss, service.addresses),
        "died": {"kind": service.kind, "name": service.name} if service.has_died else None,
    }


def _related(boss: Boss, addresses: list[str]) -> list[Data]:
    """Their unfinished tasks, the one that was worked on last first."""
    lanes = boss.facts.lanes
    rows = (r for lane in (DOING, TODO) for r in lanes[lane] if r.summary.target_key in addresses)
    ordered = sorted(rows, key=lambda row: (row.summary.revision > 0, row.recency), reverse=True)
    return [_link(task) for task in map(boss.overview.read, ordered[:_MAX_RELATED]) if task]


def _link(task: Task) -> Data:
    return {"id": task.id, "lane": task.lane, "subject": task.subject}
