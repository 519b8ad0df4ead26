"""The `status` and `wait` verbs."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.mailbox.base import optional_ms
from postbox.model.change import awaits_landing, is_unlanded
from postbox.model.history import TAKEN_OVER, last_claim, last_record, last_report
from postbox.model.location import CLAIMED, DEAD, READY, REPORTED, REVIEW
from postbox.model.message import Message
from postbox.model.names import display, short_id
from postbox.model.notices import (
    Notice,
    cause_of_death,
    how_to_judge,
    steering_in_words,
    where_work_is,
    why_dead,
)
from postbox.model.text import one_line, service_label
from postbox.model.times import iso, span
from postbox.tasks import runs
from postbox.tasks.groups import require_members
from postbox.tasks.obstacles import obstacle_of
from postbox.verbs.run_views import totals_data, totals_in_words
from postbox.verbs.spec import Call, Result
from postbox.verbs.views import labelled, message_data, task_data, with_tilde

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from postbox.desk import Desk
    from postbox.model.task import Task
    from postbox.store.services import Service
    from postbox.tasks.status import Status


def status(call: Call, *, group: str | None, session: str | None) -> Result:
    from postbox.schedules.unclaimed import piles

    box = call.box
    box.introduce(session)
    address = box.reader(session).address
    overview, services = box.status(group, session=session), [*piles(box), *box.services()]
    if group is None:
        period, totals = "In the last 24 hours", runs.totals_of_last_day(box.context)
    else:
        period, totals = "In all", runs.totals_of(box.context, require_members(box.context, group))
    spending = [f"{period}: {totals_in_words(totals)}."] if totals.runs else []

    def data() -> dict[str, Any]:
        return {
            "dir": box.directory,
            "address": address,
            "counts": overview.counts,
            "totals": totals_data(totals),
            "attention": [_notice_data(notice) for notice in overview.attention],
            "services": [_service_data(service) for service in services],
            "leaving": _leaving(box),
            "tasks": [_row_data(task) for task in overview.tasks],
        }

    return Result(data, lambda: _status_lines(box, address, overview, services, spending))


def wait(
    call: Call,
    *,
    task_ids: list[str] | None,
    group: list[str] | None,
    all: bool,
    any: bool,
    timeout: str | None,
    source: str | None,
    session: str | None,
) -> Result:
    if all and any:
        raise UsageError("--all and --any were both given", "Keep one.")
    box = call.box
    items = [box.item(typed) for typed in task_ids or ()]
    messages = [item.id for item in items if isinstance(item, Message)]
    ids = [
        *(item.id for item in items),
        *(i for name in group or () for i in require_members(box.context, name)),
    ]
    if messages and len(messages) != len(ids):
        raise UsageError("both tasks and messages were named", "Wait for one kind at a time.")
    if messages:
        from postbox.verbs.talking import answered

        found = box.wait_for_answer(*ids, any=any, timeout=timeout, source=source, session=session)
        return answered(found)
    if ids:
        return outcomes(ids, *box.wait_or_be_asked(ids, any, timeout, session, source))
    box.introduce(session)
    from postbox.news.watching import next_news

    news = next_news(box.context, box.reader(session, source), optional_ms(timeout))
    return Result(
        lambda: {"ok": True, "news": [_notice_data(notice) for notice in news]},
        lambda: [notice.text for notice in news],
    )


def outcomes(ids: list[str], tasks: list[Task], questions: list[Message]) -> Result:
    died = any(task.state == DEAD for task in tasks)
    data: dict[str, Any] = {"ok": False, "reason": "dead"} if died else {"ok": True}
    data["tasks"] = [task_data(task) for task in tasks]
    data["replies"] = [message_data(question) for question in questions]
    ended = {task.id for task in tasks}
    data["pending"] = pending = [task_id for task_id in dict.fromkeys(ids) if task_id not in ended]

    def lines() -> Iterator[str]:
        for asked in questions:
            about = f"from {display(asked.source)}, about {short_id(asked.thread)}"
            yield labelled(f"MESSAGE {short_id(asked.id)} {about}", asked.body)
        for task in tasks:
            last = last_record(task)
            if task.state in REPORTED:
                who = last_report(task).actor
                yield f"{task.state.upper()} {short_id(task.id)} by {who}: {task.subject}"
                yield labelled("  outcome", task.outcome or "(none)")
                if is_unlanded(task):
                    yield f"It is done, not landed. {where_work_is(task)}"
                if task.state == REVIEW:
                    yield f"It waits for your verdict: {how_to_judge(task)}"
            else:
                yield f"DEAD {short_id(task.id)} {cause_of_death(task)}: {task.subject}"
                yield labelled("  reason", last.text("note") or "(none given)")
        if pending and any(task.state == REVIEW for task in tasks):
            yield f"Then, for the rest: postbox wait {' '.join(map(short_id, pending))}"

    return Result(lambda: data, lines, exit_code=int(died))


def _notice_data(notice: Notice) -> dict[str, Any]:
    about = notice.task or notice.message
    return {"kind": notice.kind, "id": about and about.id, "text": notice.text}


def _row_data(task: Task) -> dict[str, Any]:
    data = task_data(task)
    keys = ("id", "status", "source_role", "target", "subject", "priority", "holder", "lease_exp")
    return {key: data.get(key) for key in (*keys, "lane", "landed_commit")}


def _leaving(box: Desk) -> dict[str, int]:
    if not box.site_name():
        return {}
    from postbox.sites.items import leaving

    return leaving.waiting(box.context)


def _service_data(service: Service) -> dict[str, Any]:
    keys = ("kind", "name", "ok", "text")
    return {**{key: getattr(service, key) for key in keys}, "at": iso(service.at_ms)}


def _status_lines(
    box: Desk, address: str, overview: Status, services: list[Service], spending: list[str]
) -> Iterator[str]:
    counts = ", ".join(
        f"{number} {'in review' if state == REVIEW else state}"
        for state, number in overview.counts.items()
        if number or state != REVIEW
    )
    yield f"{with_tilde(box.directory)}, as {display(address)}: {counts}"
    yield from spending
    for notice in overview.attention:
        yield notice.text
    for service in services:
        ago = span(box.now_ms() - service.at_ms)
        yield f"{service_label(service.kind, service.name, service.ok)}, {ago} ago: {service.text}"
    if leaving := _leaving(box):
        yield f"Waiting to leave: {', '.join(f'{n} for {site}' for site, n in leaving.items())}."
    rows = [(task, display(task.target), standing(box, task)) for task in overview.tasks]
    to_width = max((len(target) for _, target, _ in rows), default=0)
    age_width = max((len(stands) for _, _, stands in rows), default=0)
    for task, target, stands in rows:
        columns = f"{task.state:<8} {short_id(task.id)}  {target:<{to_width}}"
        yield f"{columns}  {stands:<{age_width}}  {one_line(task.subject, 60)}"
    if unlisted := sum(overview.counts.values()) - len(rows):
        yield f"…and {unlisted} more."
    if not overview.attention and all(service.ok for service in services):
        yield "Nothing needs you."


def standing(box: Desk, task: Task) -> str:
    now_ms = box.now_ms()
    if task.state == CLAIMED:
        claim = last_claim(task)
        held_ms = now_ms - (claim.at_ms or now_ms)
        if box.site_of(task.target):
            return f"for {span(held_ms)}"  # The other site tracks the lease.
        taker = f"by {claim.actor} " if claim.reason == TAKEN_OVER else ""
        return f"{taker}for {span(held_ms)}, {span((task.expires_ms or 0) - now_ms)} left"
    if task.state == READY:
        obstacle = obstacle_of(box.context, task)
        if obstacle:
            return obstacle.text
        if awaits_landing(task):
            return "waits to land"
        if not steering_in_words(task):
            return f"sent {span(now_ms - task.created_ms)} ago"
    ago = f"{span(now_ms - (last_record(task).at_ms or task.created_ms))} ago"
    if task.state == READY:
        return f"{steering_in_words(task)} {ago}"
    if commit := task.landed_commit:
        return f"landed as {commit[:7]} {ago}"
    if is_unlanded(task):
        return f"not landed, {ago}"
    return ago if task.state in REPORTED else f"{why_dead(task)} {ago}"
