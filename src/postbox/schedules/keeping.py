"""Add, list and remove schedules."""

from __future__ import annotations

from postbox.errors import AmbiguousId, MalformedEnvelope, NoSuchTask, TooLarge, UsageError
from postbox.model.correspondents import copied
from postbox.model.names import check_name, short_id
from postbox.model.task import Task, field_text
from postbox.model.text import listed, one_line
from postbox.model.times import MAX_DURATION, MINUTE
from postbox.schedules import occurrences, unclaimed
from postbox.store.schedule_files import ScheduleFiles
from postbox.tasks.sending import SendOptions, draft

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from postbox.desk import Desk

MAX_SCHEDULES = 10_000


class Schedule:
    """`task` is the template for the tasks that it sends. A one-off schedule has no `cron`."""

    def __init__(self, task: Task, next_ms: int) -> None:
        self.task = task
        self.next_ms = next_ms
        self.id = task.id
        self.cron = field_text(task, "cron") or None
        self.zone = field_text(task, "zone") or None
        self.skip_if_waiting = unclaimed.skips_if_waiting(task)


def add(
    box: Desk,
    target: str,
    body: str,
    options: SendOptions,
    *,
    cron: str | None = None,
    at: str | None = None,
    zone: str | None = None,
    skip_if_waiting: bool = False,
    origin: Task | None = None,
) -> Schedule:
    """Add a schedule. If an identical one exists, return that one with `task.repeated` set.

    The tasks that it sends join the conversation of `origin`, the task that asked for the schedule.
    """
    if (cron is None) == (at is None):
        raise UsageError("a schedule needs either --cron or --at", "See postbox schedule --help.")
    if skip_if_waiting and cron is None:
        cause = "--skip-if-waiting needs --cron, as --at sends only one task"
        raise UsageError(cause, "Leave it out, or give --cron.")
    if not (body.strip() or options["subject"]):
        raise UsageError("the schedule has no text", 'Add it: postbox schedule add TARGET "TEXT"')
    zone = None if zone is None else occurrences.zone_name(zone)
    if cron is not None:
        cron = " ".join(check_name(cron.replace("\t", " "), "a cron expression").split())
        zone = zone or occurrences.local_zone_name()
    first_ms = _first_ms(cron, at or "", zone, box.now_ms())
    with box.guard:
        task = draft(box.context, target, body, options)
        task.envelope = task.envelope.updated({"cron": cron, "zone": zone})
        if skip_if_waiting:
            task.envelope = task.envelope.updated({"skip_if_waiting": True})
        if origin:
            conversation = field_text(origin, "conversation") or origin.id
            task.envelope = task.envelope.updated({**carried(origin), "conversation": conversation})
            # Those in Cc may be told of the schedule, though its outcomes go to its sender alone.
            if cc := copied(origin):
                task.envelope = task.envelope.updated({"cc": cc})
        others = every(box, lambda problem: None)
        wanted = Schedule(task, first_ms)
        if same := next((other for other in others if _identity(other) == _identity(wanted)), None):
            if same.skip_if_waiting != skip_if_waiting:
                # A schedule's file never changes, and a second schedule would double the tasks.
                short, has = short_id(same.id), "with" if same.skip_if_waiting else "without"
                cause = f"it is already scheduled as {short}, {has} --skip-if-waiting"
                raise UsageError(cause, f"Remove that first: postbox schedule remove {short}")
            same.task.repeated = True
            return same
        if len(others) >= MAX_SCHEDULES:
            raise TooLarge(f"a mailbox holds at most {MAX_SCHEDULES} schedules", "Remove some.")
        task.path = ScheduleFiles(box.context.store).add(task.envelope, first_ms)
    return wanted


def carried(task: Task) -> dict[str, str]:
    names = ("conversation", "sender_zone")
    return {name: text for name in names if (text := field_text(task, name))}


def every(box: Desk, warn: Callable[[str], None]) -> list[Schedule]:
    """Return the schedules, the next to be sent first."""
    found = []
    with box.guard:
        for schedule_id, next_ms in ScheduleFiles(box.context.store).times().items():
            try:
                task = ScheduleFiles(box.context.store).read(schedule_id, next_ms)
            except MalformedEnvelope as error:
                warn(str(error))
                continue
            if task and box.config.tenant in (None, task.tenant):
                found.append(Schedule(task, next_ms))
    return sorted(found, key=lambda schedule: (schedule.next_ms, schedule.id))


def remove(box: Desk, typed: str) -> str:
    """Remove a schedule and return its full id. Tasks that it has already sent stay."""
    ending = typed.strip().lower()
    with box.guard:
        ids = [i for i in ScheduleFiles(box.context.store).times() if ending and i.endswith(ending)]
        ids = [schedule_id for schedule_id in ids if _is_visible(box, schedule_id)]
        if not ids:
            cause = f'no schedule is called "{one_line(typed, 40)}"'
            raise NoSuchTask(cause, "See: postbox schedule list")
        if len(ids) > 1:
            names = listed([short_id(schedule_id) for schedule_id in ids[:10]], "or")
            raise AmbiguousId(f'"{one_line(typed, 40)}" could be {names}', "Give more of the id.")
        ScheduleFiles(box.context.store).remove(ids[0])
        box.forget_service(unclaimed.SERVICE, short_id(ids[0]))
    return ids[0]


def _is_visible(box: Desk, schedule_id: str) -> bool:
    if box.config.tenant is None:
        return True
    return any(schedule.id == schedule_id for schedule in every(box, lambda problem: None))


def _first_ms(cron: str | None, at: str, zone: str | None, now_ms: int) -> int:
    if cron is None:
        first_ms = occurrences.moment_in(zone, at, now_ms)
        if first_ms < now_ms - MINUTE:
            cause = f'"{one_line(at, 40)}" has passed'
            raise UsageError(cause, "Give a later time, or send it now.")
        if first_ms > now_ms + MAX_DURATION:
            raise UsageError(f'"{one_line(at, 40)}" is over 100 years away', "Check its year.")
        return first_ms
    if next_ms := occurrences.next_after(cron, zone or "UTC", now_ms):
        occurrences.check_steps(cron)
        return next_ms
    raise UsageError(f'"{one_line(cron, 60)}" never matches a date', "Check its day and month.")


def _identity(schedule: Schedule) -> tuple[object, ...]:
    task, when = schedule.task, (schedule.cron or schedule.next_ms, schedule.zone)
    return (*when, task.tenant, task.source, task.target, task.subject, task.body, task.priority)
