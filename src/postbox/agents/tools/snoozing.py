"""Tools that delay work. A delayed task cannot be delayed again, which prevents endless loops."""

from __future__ import annotations

from pydantic_ai import CallDeferred, RunContext

from postbox.agents import prompts
from postbox.agents.assignment import Assignment
from postbox.errors import UsageError
from postbox.model.names import address_key, short_id
from postbox.model.task import DELEGATED_BY, field_text, is_scheduled
from postbox.model.times import MINUTE, SECOND, iso
from postbox.schedules import keeping, occurrences
from postbox.tasks.delegating import SNOOZED
from postbox.tasks.sending import ON_BEHALF

MAX_SCHEDULES, MIN_GAP_MS = 20, 15 * MINUTE


async def snooze(ctx: RunContext[Assignment], until: str, zone: str | None = None) -> str:
    """Put this task aside, and go on with it later. Its sender gets no answer until then.

    Args:
        until: A duration such as 30m or 2d, or a time such as 2030-01-31T09:00.
        zone: Such as Europe/Berlin or +02:00. By default the sender's.
    """
    work, now_ms = ctx.deps, ctx.deps.box.now_ms()
    zone = _zone(work, zone)
    wake_ms = occurrences.moment_in(zone, until, _asked_ms(work))
    if not (work.is_resuming and field_text(work.task, SNOOZED) >= iso(wake_ms)):
        _refuse_second_delay(work)
        if wake_ms < _asked_ms(work):
            raise UsageError("that time has passed")
        work.wake_ms = max(wake_ms, work.wake_ms or 0)
        raise CallDeferred
    return f"The snooze is over: it is {prompts.wall_time(now_ms, zone)}. Do the task now."


async def schedule(
    ctx: RunContext[Assignment],
    task: str,
    at: str | None = None,
    cron: str | None = None,
    zone: str | None = None,
) -> str:
    """Give yourself a task for later, once or regularly. Its answers go to this task's sender.

    Args:
        task: What to do when the time comes.
        at: For once: a duration such as 30m or 2d, or a time such as 2030-01-31T09:00.
        cron: For regularly: minute, hour, day, month and weekday, such as "0 9 * * mon".
        zone: Such as Europe/Berlin or +02:00. By default the sender's.
    """
    work, zone = ctx.deps, _zone(ctx.deps, zone)
    _refuse_second_delay(work)
    if field_text(work.task, DELEGATED_BY):
        raise UsageError("a delegated task cannot schedule", "Say so in your answer.")
    if field_text(work.task, "home"):  # The outcomes would never reach the sender's site.
        raise UsageError("a task from another site cannot schedule", "Say so in your answer.")
    if cron:
        _check_gaps(cron, zone, work.box.now_ms())

    def add() -> keeping.Schedule:
        if len(_schedules(work)) >= MAX_SCHEDULES:
            raise UsageError(f"this sender has {MAX_SCHEDULES} schedules", "End one first.")
        return keeping.add(
            work.box,
            work.member.name,
            task,
            {**ON_BEHALF, "source": work.task.source, "session": work.session},
            at=iso(occurrences.moment_in(zone, at, _asked_ms(work))) if at else None,
            cron=cron or None,
            zone=zone,
            origin=work.task,
        )

    return f"Scheduled. {_line(await work.with_lease(add))}"


async def unsnooze(ctx: RunContext[Assignment], id: str | None = None) -> str:
    """End one of this sender's schedules, or wake a snoozed task now. With no id, list them."""
    work, wanted = ctx.deps, (id or "").strip().lower()

    def act() -> str:
        schedules = {short_id(s.id): s for s in _schedules(work) if work.sight.has(s.task)}
        asleep = work.delegation.snoozed(work.member.name, work.task.source or "")
        snoozed = {short_id(task.id): task for task in asleep if work.sight.has(task)}
        if wanted in schedules:
            keeping.remove(work.box, schedules[wanted].id)
            return f"The schedule {wanted} has ended."
        if wanted in snoozed:
            work.delegation.wake(snoozed[wanted].id)
            return f"The task {wanted} is awake, and will be answered by itself."
        lines = [f"There is no {wanted}."] if wanted else []
        lines += map(_line, schedules.values())
        for key, task in snoozed.items():
            lines.append(f"{key}: snoozed until {field_text(task, SNOOZED)}: {task.subject}")
        return "\n".join(lines) or "Nothing is snoozed or scheduled for this sender."

    return await work.with_lease(act)


def _refuse_second_delay(work: Assignment) -> None:
    if is_scheduled(work.task) or field_text(work.task, SNOOZED):
        raise UsageError("this task was put off before, and cannot be again", "Do it now.")


def _asked_ms(work: Assignment) -> int:
    """Return when the model made the call, so that a replay computes the same wake time."""
    return round(work.transcript.own.responses[-1].timestamp.timestamp() * SECOND)


def _zone(work: Assignment, named: str | None) -> str:
    return occurrences.zone_name(named) if named else prompts.zone_of(work.task)


def _check_gaps(cron: str, zone: str, now_ms: int) -> None:
    last_ms = occurrences.next_after(cron, zone, now_ms)
    for _ in range(10):
        if not (last_ms and (next_ms := occurrences.next_after(cron, zone, last_ms))):
            return
        if next_ms - last_ms < MIN_GAP_MS:
            raise UsageError(f"occurrences must be {MIN_GAP_MS // MINUTE} minutes apart")
        last_ms = next_ms


def _schedules(work: Assignment) -> list[keeping.Schedule]:
    parties = (work.member.name, address_key(work.task.source or ""))
    return [
        found
        for found in keeping.every(work.box, lambda problem: None)
        if (address_key(found.task.target), address_key(found.task.source or "")) == parties
    ]


def _line(found: keeping.Schedule) -> str:
    when = f'"{found.cron}", next' if found.cron else "once, on"
    moment = prompts.wall_time(found.next_ms, found.zone or "UTC")
    return f"{short_id(found.id)}: {when} {moment}: {found.task.subject}"
