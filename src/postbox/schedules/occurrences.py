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


def next_after(cron: str, zone: str, after_ms: int) -> int | None:
    from cronsim import CronSim, CronSimError

    fields, shown = _SHORTHANDS.get(cron.strip().lower(), cron), one_line(cron, 60)
    if len(fields.split()) != 5:
        raise UsageError(f'"{shown}" does not have five fields', _CRON_FIX)
    try:
        times = CronSim(fields, datetime.fromtimestamp(after_ms // SECOND, zone_of(zone)))
    except CronSimError as error:
        raise UsageError(f'"{shown}" has a {str(error).lower()}', _CRON_FIX) from None
    # In the hour that repeats when clocks go back, CronSim starts with times from the first pass.
    moments = (round(time.timestamp()) * SECOND for time in times)
    return next((moment for moment in moments if moment > after_ms), None)
