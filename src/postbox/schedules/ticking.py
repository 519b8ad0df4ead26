"""Send the schedules that are due. Concurrent runs are safe: each occurrence has its own key."""

from __future__ import annotations

from functools import cache

from postbox.config import settings
from postbox.context.agenda import SCHEDULES_JOB
from postbox.desk import Desk
from postbox.errors import MissingExtra, PostboxError
from postbox.model.names import short_id
from postbox.model.task import field_text
from postbox.model.times import MINUTE, iso
from postbox.runtime import extras
from postbox.schedules import keeping, occurrences, unclaimed
from postbox.schedules.keeping import Schedule
from postbox.schedules.unclaimed import SERVICE
from postbox.store.schedule_files import ScheduleFiles
from postbox.tasks.sending import ON_BEHALF, SendOptions

EXTRA = "schedules"


def prepare(box: Desk) -> None:
    if any(schedule.cron for schedule in keeping.every(box, lambda problem: None)):
        extras.require(EXTRA, "a cron schedule")


def take_turn(box: Desk, name: str, asked: bool) -> int | None:
    """Send what is due, and return when to run next. One failing schedule blocks no other."""
    errors, now_ms, files = {}, box.now_ms(), ScheduleFiles(box.context.store)
    # The queue is read at most once, and only after the schedules are listed. A schedule is renamed
    # after its task is sent, so that reading finds what any process sent for an earlier occurrence.
    waiting = cache(lambda: unclaimed.by_session(box.context.store))
    with box.guard:
        was_set_back = any(e.is_from_the_future(now_ms) for e in box.agenda.entries(SCHEDULES_JOB))
        for schedule_id, at_ms in files.times().items():
            try:
                if at_ms <= now_ms and (task := files.read(schedule_id, at_ms)):
                    due, session = Schedule(task, at_ms), unclaimed.session_of(schedule_id)
                    if not (due.skip_if_waiting and session in waiting()):
                        _send_occurrence(box, due)
                    _advance(box, due, now_ms)
                elif was_set_back and (task := files.read(schedule_id, at_ms)):
                    # Its next time may have been worked out from a clock that was far ahead.
                    if (later := Schedule(task, at_ms)).cron:
                        _advance(box, later, now_ms)
            except PostboxError as error:
                errors[short_id(schedule_id)] = str(error)
        for service in box.services():
            if service.kind == SERVICE and service.name not in errors:
                box.forget_service(SERVICE, service.name)
        for short, text in errors.items():
            box.record_service(SERVICE, short, text, ok=False)
        times = files.times().items()
        next_times = (now_ms + MINUTE if short_id(i) in errors else at for i, at in times)
        return min(next_times, default=None)


def _send_occurrence(box: Desk, schedule: Schedule) -> None:
    """Send one task, however many occurrences were missed."""
    task = schedule.task
    sender = box.as_tenant(task.tenant)
    if limit := task.envelope.fields.get("max_bytes"):
        settings.apply(sender.config, "max_envelope_bytes", limit)
    options: SendOptions = {
        **ON_BEHALF,
        "subject": field_text(task, "subject") or None,
        "priority": task.priority,
        "key": f"schedule {schedule.id} {iso(schedule.next_ms)}",
        "source": task.source,
        "session": unclaimed.session_of(schedule.id),
    }
    sender.send_with_fields(task.target, task.body, options, keeping.carried(task))


def _advance(box: Desk, schedule: Schedule, now_ms: int) -> None:
    """Move the schedule to its next occurrence, or remove it if it has none."""
    if schedule.cron and not extras.is_present(EXTRA):
        fix = f"Install it: {extras.install_command(EXTRA)}"
        raise MissingExtra(f"finding its next time needs the {EXTRA} extra", fix)
    cron, zone = schedule.cron, schedule.zone or "UTC"
    if next_ms := cron and occurrences.next_after(cron, zone, now_ms):
        ScheduleFiles(box.context.store).advance(schedule.id, schedule.next_ms, next_ms)
    else:
        ScheduleFiles(box.context.store).remove(schedule.id)
