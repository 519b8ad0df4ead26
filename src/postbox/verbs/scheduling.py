"""The `schedule` verb: add, list and remove schedules."""

from __future__ import annotations

from datetime import datetime

from postbox.errors import UsageError
from postbox.model.names import display, short_id
from postbox.model.text import one_line
from postbox.model.times import SECOND, iso, span
from postbox.runtime import extras
from postbox.schedules import keeping, occurrences
from postbox.schedules.keeping import Schedule
from postbox.schedules.ticking import EXTRA
from postbox.tasks.sending import DEFAULT_OPTIONS, SendOptions
from postbox.verbs.spec import Call, Result
from postbox.verbs.texts import text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def schedule(
    call: Call,
    *,
    action: str,
    which: str | None,
    text: str | None,
    cron: str | None,
    at: str | None,
    zone: str | None,
    skip_if_waiting: bool,
    subject: str | None,
    priority: str | None,
    force: bool,
    body_file: str | None,
    source: str | None,
    session: str | None,
) -> Result:
    action = action.lower()
    for_add = any(
        (text, cron, at, zone, skip_if_waiting, subject, priority, force, body_file, source)
    )
    if action == "list" and not (which or for_add):
        return _list(call)
    if action == "remove" and which and not for_add:
        call.box.require()
        removed = keeping.remove(call.box, which)
        line = f"Removed {short_id(removed)}."
        return Result(lambda: {"ok": True, "id": removed}, lambda: [line])
    if action != "add" or not which:
        fix = 'Write add TARGET "TEXT" with --cron or --at, or list, or remove ID.'
        raise UsageError("schedule needs an action and that action's arguments", fix)
    if cron is not None:
        extras.require(EXTRA, "postbox schedule add --cron")
    call.box.introduce(session)
    options: SendOptions = {
        **DEFAULT_OPTIONS,
        "subject": subject,
        "priority": priority or "normal",
        "source": source,
        "session": session,
        "force": force,
    }
    body = text_of(call, text, body_file)
    added = keeping.add(
        call.box, which, body, options, cron=cron, at=at, zone=zone, skip_if_waiting=skip_if_waiting
    )
    opening = "It is already scheduled as" if added.task.repeated else "Scheduled"
    line = f"{opening} {short_id(added.id)} for {display(added.task.target)}: {_when(call, added)}."
    data = {"ok": True, **_data(added), "repeated": added.task.repeated}
    return Result(lambda: data, lambda: [line])


def _list(call: Call) -> Result:
    call.box.require()
    found = keeping.every(call.box, call.warn)
    lines = [
        f"{short_id(s.id)}  {display(s.task.target)}  {_when(call, s)}: {s.task.subject}"
        for s in found
    ]
    return Result(
        lambda: {"schedules": map(_data, found)}, lambda: lines or ["Nothing is scheduled."]
    )


def _when(call: Call, found: Schedule) -> str:
    try:
        zone = occurrences.zone_of(found.zone) if found.zone else None
    except UsageError:
        zone = None  # A recurring schedule reports its unknown zone when it next falls due.
    wall = datetime.fromtimestamp(found.next_ms // SECOND, zone).strftime("%a %Y-%m-%d %H:%M")
    left_ms = found.next_ms - call.box.now_ms()
    left = f"in {span(left_ms)}" if left_ms > 0 else "due"
    moment = f"{wall} {found.zone if zone else 'local time'} ({left})"
    skips = ", skipped if one is waiting" if found.skip_if_waiting else ""
    return f'"{one_line(found.cron)}"{skips}, next {moment}' if found.cron else f"once, {moment}"


def _data(found: Schedule) -> dict[str, Any]:
    task = found.task
    what = {"id": found.id, "target": task.target, "subject": task.subject}
    when = {"cron": found.cron, "zone": found.zone, "next": iso(found.next_ms)}
    return {**what, **when, "skipIfWaiting": found.skip_if_waiting, "path": task.path}
