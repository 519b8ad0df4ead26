"""The `status` verb."""

from __future__ import annotations

from postbox.context import place
from postbox.errors import UsageError
from postbox.model.activity import WORKING, place_in_words
from postbox.model.change import awaits_landing, is_unlanded
from postbox.model.history import TAKEN_OVER, last_claim, last_record
from postbox.model.location import CLAIMED, DEAD, DONE, READY, REPORTED, REVIEW
from postbox.model.names import display, short_id
from postbox.model.notices import steering_in_words, why_dead
from postbox.model.progress import BLOCKED, FAILED, LANDING, STANDINGS, WITHDRAWN
from postbox.model.text import one_line, service_label, with_tilde
from postbox.model.times import iso, span
from postbox.tasks import runs
from postbox.tasks.obstacles import obstacle_of, obstacles_for
from postbox.verbs.presence import session_data
from postbox.verbs.run_views import totals_data, totals_in_words
from postbox.verbs.spec import Call, Result
from postbox.verbs.views import notice_data, task_data

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from postbox.desk import Desk
    from postbox.model.task import Task
    from postbox.store.services import Service
    from postbox.tasks.status import Status


def status(call: Call, *, group: str | None, session: str | None, markdown: bool = False) -> Result:
    from postbox.schedules.unclaimed import piles

    if markdown and (group is None or call.asked_for_json):
        raise UsageError("--markdown prints a group's summary", "Name the group, without --json.")
    box = call.box
    box.introduce(session)
    reader = box.reader(session)
    address = reader.address
    overview, mixups = box.checked_status(group, session)
    services = [*mixups, *piles(box), *box.services()]
    if not (mixups or any(service.kind == place.SERVICE for service in services)):
        box.remember_place()
    summary = None
    if group is not None:
        from postbox.verbs.group_summary import GroupSummary

        summary = GroupSummary(box, group, overview)
    totals = summary.totals if summary else runs.totals_of_last_day(box.context)

    def data() -> dict[str, Any]:
        def row(task: Task) -> dict[str, Any]:
            return _row_data(task) | (summary.results[task.id].data() if summary else {})

        return {
            "dir": box.directory,
            "address": address,
            "counts": overview.counts,
            "progress": overview.progress,
            "totals": totals_data(totals),
            "attention": [notice_data(notice) for notice in overview.attention],
            "sessions": [
                {"name": display(each.address), **session_data(each)} for each in overview.sessions
            ],
            "services": [_service_data(service) for service in services],
            "leaving": _leaving(box),
            "tasks": [row(task) for task in overview.tasks],
        }

    def lines() -> Iterator[str]:
        if summary:
            yield summary.heading()
        else:
            yield f"{with_tilde(box.directory)}, as {display(address)}: {_counts(overview)}"
            if totals.runs:
                yield f"In the last 24 hours: {totals_in_words(totals)}."
        yield from (n.text for n in (summary.attention() if summary else overview.attention))
        yield from _session_lines(box, overview, reader.owner)
        yield from _service_lines(box, services)
        yield from summary.lines() if summary else _task_lines(box, overview)
        if not overview.attention and all(service.ok for service in services):
            yield "Nothing needs you."

    if markdown and summary:
        call.wants_json = False  # It is mostly piped.
        return Result(data, summary.markdown)
    return Result(data, lines)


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
    keys = ("kind", "name", "ok", "text", "has_died", "addresses")
    return {**{key: getattr(service, key) for key in keys}, "at": iso(service.at_ms)}


def _counts(overview: Status) -> str:
    """By state, but what is blocked is not counted as ready, nor what was withdrawn as dead."""
    counts = {
        **{key: overview.progress[key] for key in (READY, BLOCKED, LANDING, CLAIMED, REVIEW)},
        DONE: overview.counts[DONE],
        DEAD: overview.progress[FAILED],
        **{key: overview.progress[key] for key in WITHDRAWN},
    }
    shown = (key for key, number in counts.items() if number or key in (READY, CLAIMED, DONE, DEAD))
    return ", ".join(f"{counts[key]} {STANDINGS.get(key, key)}" for key in shown)


def _session_lines(box: Desk, overview: Status, own: str) -> Iterator[str]:
    """Those that wait for a person have a notice, and one that is idle with no claim is no news."""
    for session in overview.sessions:
        if (doing := session.activity) and doing.state == WORKING and session.id != own:
            length = span(box.now_ms() - doing.since_ms)
            place = place_in_words(doing, session.folder)
            yield f"{display(session.address)} has been working for {length} {place}".rstrip()


def _service_lines(box: Desk, services: list[Service]) -> Iterator[str]:
    for service in services:
        ago = f"{span(box.now_ms() - service.at_ms)} ago"
        when = f"last seen {ago}" if service.has_died else ago
        yield f"{service_label(service.kind, service.name, service.ok)}, {when}: {service.text}"
    if leaving := _leaving(box):
        yield f"Waiting to leave: {', '.join(f'{n} for {site}' for site, n in leaving.items())}."


def _task_lines(box: Desk, overview: Status) -> Iterator[str]:
    obstacles, rows = obstacles_for(box.context), []
    for task in overview.tasks:
        word = obstacles.standing(task)
        word = word if word in (BLOCKED, LANDING, *WITHDRAWN) else task.state
        rows.append((word, task, display(task.target), latest_in_words(box, task)))
    word_width = max((8, *(len(word) for word, _, _, _ in rows)))
    to_width = max((len(target) for _, _, target, _ in rows), default=0)
    age_width = max((len(stands) for _, _, _, stands in rows), default=0)
    for word, task, target, stands in rows:
        columns = f"{word:<{word_width}} {short_id(task.id)}  {target:<{to_width}}"
        yield f"{columns}  {stands:<{age_width}}  {one_line(task.subject, 60)}"
    if unlisted := sum(overview.counts.values()) - len(rows):
        yield f"…and {unlisted} more."


def latest_in_words(box: Desk, task: Task) -> str:
    now_ms = box.now_ms()
    if task.state == CLAIMED:
        claim = last_claim(task)
        held_ms = now_ms - (claim.at_ms or now_ms)
        if box.site_of(task.target):
            return f"for {span(held_ms)}"  # The other site tracks the lease.
        taker = f"by {claim.actor} " if claim.reason == TAKEN_OVER else ""
        if box.is_kept_by_client(task):
            return f"{taker}for {span(held_ms)}, while its session is open"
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
