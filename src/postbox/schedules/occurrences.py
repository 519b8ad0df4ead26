"""Work out when a schedule is due. Times are passed in as epoch milliseconds; no clock is read."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from postbox.errors import UsageError
from postbox.model.names import nearest
from postbox.model.text import one_line
from postbox.model.times import LAST_MS, SECOND, moment_ms, read_time

_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.ASCII)
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_CRON_FIX = 'Write minute, hour, day, month and weekday in quotes, such as "30 9 * * mon-fri".'
# Each field's unit, its largest step, and the fix for a larger one. A step starts again with each
# hour, day, month, year or week. So `*/60` minutes is hourly, as meant, but `*/90` is hourly too.
_STEPS = (
    (
        "minutes",
        60,
        'Use the hour field: "0 */2 * * *" is every 2 hours, and the two schedules "0 */3 * * *" '
        'and "30 1-22/3 * * *" make every 90 minutes.',
    ),
    ("hours", 24, 'Use the day or weekday field, as in "0 9 */2 * *" or "0 9 * * mon,thu".'),
    ("days", 31, 'Use the month field: "0 9 1 */2 *" is every 2 months.'),
    ("months", 12, "Use @yearly, or --at for each date."),
    ("weekdays", 7, 'Name days of the month instead: "0 9 1,15 * *" is twice a month.'),
)
# A range that also starts on Sunday is left out, because `sun-sun` is one day and not eight.
_RANGE_TO_SUNDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|0*[1-7])-(?:sun|0+)\b", re.IGNORECASE)


def zone_name(typed: str) -> str:
    """Return the zone's name as it is stored: `Europe/Berlin`, `UTC` or `+05:30`."""
    word = typed.strip().lower().replace(" ", "_")
    if word in ("utc", "z"):
        return "UTC"
    if offset := _OFFSET.fullmatch(word):
        return f"{offset[1]}{int(offset[2]):02}:{offset[3] or '00'}"
    names = _known_zones()
    if word in names:
        return names[word]
    meant = nearest(word, names) or next((n for n in sorted(names) if n.endswith(f"/{word}")), "")
    fix = f"Did you mean {names[meant]}?" if meant else "Write one like Europe/Berlin or +05:30."
    raise UsageError(f'"{one_line(typed, 40)}" is not a time zone', fix)


@cache
def _known_zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def local_zone_name() -> str:
    import tzlocal

    try:
        return zone_name(tzlocal.get_localzone_name() or "")
    except (LookupError, ValueError, UsageError):
        raise UsageError("this machine's time zone has no name", "Give --zone.") from None


def zone_of(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name.lower()):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-ahead if offset[1] == "-" else ahead)
    try:
        return timezone.utc if name == "UTC" else ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        return ZoneInfo(zone_name(name))  # The stored name was edited by hand.


def moment_in(zone: str | None, typed: str, now_ms: int) -> int:
    """Parse a time. A date or time without a zone of its own is read in `zone`."""
    text = typed.strip()
    wall_ms = read_time(f"{text}Z") or read_time(f"{text}T00:00Z")
    if zone is None or wall_ms is None:
        return moment_ms(text, now_ms)
    wall = datetime.fromtimestamp(wall_ms / SECOND, timezone.utc)
    return min(round(wall.replace(tzinfo=zone_of(zone)).timestamp() * SECOND), LAST_MS - 1)


def check_steps(cron: str) -> None:
    """Refuse a step that is larger than its field. A stored schedule is never checked again."""
    for field, (unit, largest, fix) in zip(_fields(cron), _STEPS):
        for step in map(int, re.findall(r"/([0-9]+)", field)):
            if step > largest:
                shown = one_line(cron, 60)
                cause = f'"{shown}" has a step of {step} {unit}, and cron allows at most {largest}'
                raise UsageError(cause, fix)


def next_after(cron: str, zone: str, after_ms: int) -> int | None:
    from cronsim import CronSim, CronSimError

    *others, weekdays = _fields(cron)
    # CronSim reads `sun` as 0 and refuses a range that runs backwards, but 7 is also Sunday.
    fields = " ".join([*others, _RANGE_TO_SUNDAY.sub(r"\1-7", weekdays)])
    try:
        times = CronSim(fields, datetime.fromtimestamp(after_ms // SECOND, zone_of(zone)))
    except CronSimError as error:
        raise UsageError(f'"{one_line(cron, 60)}" has a {str(error).lower()}', _CRON_FIX) from None
    # In the hour that repeats when clocks go back, CronSim starts with times from the first pass.
    moments = (round(time.timestamp()) * SECOND for time in times)
    return next((moment for moment in moments if moment > after_ms), None)


def _fields(cron: str) -> list[str]:
    fields = _SHORTHANDS.get(cron.strip().lower(), cron).split()
    if len(fields) != 5:
        raise UsageError(f'"{one_line(cron, 60)}" does not have five fields', _CRON_FIX)
    return fields
