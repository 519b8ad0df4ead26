"""Durations and moments. Inside postbox both are whole milliseconds."""

from __future__ import annotations

import time

from postbox.errors import UsageError
from postbox.model.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import datetime, timedelta, tzinfo
    from typing import Union

    Duration = Union[str, float, timedelta]
    Moment = Union[str, float, timedelta, datetime]

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
# Keeps an expiry within thirteen digits, which the limit on a file name's length assumes.
MAX_DURATION = 36_500 * DAY
LAST_MS = 253_402_300_800_000  # the end of the year 9999

_LOOKS_LIKE_A_TIMESTAMP = 10**9
_UNITS = {"ms": 1, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}
_MOMENT = (
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
    r"(?:(?:t|\s+)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?"
    r"\s*(?:(z|utc|gmt)|([+-])(\d\d?)(?::?([0-5]\d))?)?)?"
)


def duration_ms(value: str | float | timedelta) -> int:
    """`90s`, `1.5h`, a number of seconds or a timedelta."""
    if isinstance(value, str):
        amount = _spelled_duration(value)
    elif isinstance(value, (int, float)):
        amount = -1 if isinstance(value, bool) else value * SECOND
    else:
        amount = value.total_seconds() * SECOND
    if not 0 <= amount <= MAX_DURATION:
        fix = "Write a number and a unit (ms, s, m, h or d), such as 30m; 100 years at most."
        raise UsageError(f'"{one_line(str(value), 40)}" is not a duration', fix)
    return round(amount)


def lease_ms(value: str | float | timedelta) -> int:
    length = duration_ms(value)
    if not length:
        raise UsageError("a lease must be longer than zero", "Give a duration such as 30m.")
    return length


def backoff_ms(first_ms: int, doublings: int, max_ms: int) -> int:
    """A delay that doubles up to `max_ms`. A first delay that is longer than that is kept."""
    return min(first_ms << min(doublings, 64), max(first_ms, max_ms))


def _spelled_duration(text: str) -> float:
    text = text.strip().lower()
    number = text.rstrip("smhd")
    unit, number = _UNITS.get(text[len(number) :]), number.rstrip()
    if unit and number.isascii() and number.replace(".", "", 1).isdigit():
        return float(number) * unit
    return -1


def due_ms(typed: Moment, now_ms: int, zone: tzinfo | None = None) -> int:
    """A due time, which for a bare date is the end of that day."""
    return moment_ms(typed, now_ms, zone, end_of_day=True)


def moment_ms(
    value: Moment,
    now_ms: int,
    zone: tzinfo | None = None,
    *,
    ago: bool = False,
    end_of_day: bool = False,
) -> int:
    """A duration from now (or before it), or a date and time as `read_time` reads it."""
    direction = -1 if ago else 1
    if isinstance(value, (int, float)):
        if value > _LOOKS_LIKE_A_TIMESTAMP:
            raise UsageError("a number means seconds from now", "For a date, pass a datetime.")
        return now_ms + direction * duration_ms(value)
    if not isinstance(value, str):
        from datetime import datetime, timedelta

        if isinstance(value, timedelta):
            return now_ms + direction * duration_ms(value)
        if isinstance(value, datetime):
            moment = _epoch_ms(value.replace(tzinfo=value.tzinfo or zone))
        else:
            moment = read_time(value, zone, end_of_day=end_of_day)
    elif _spelled_duration(value) >= 0:
        return now_ms + direction * duration_ms(value)
    else:
        moment = read_time(value, zone, end_of_day=end_of_day)
    if moment is None:
        fix = "Write a duration, such as 30m, or a date, year first: 2030-01-31T09:00."
        raise UsageError(f'"{one_line(str(value), 40)}" is not a time', fix)
    return moment


def read_time(text: object, zone: tzinfo | None = None, *, end_of_day: bool = False) -> int | None:
    """A date with the year first. Without a zone of its own it is in `zone`, or else local time.

    A bare date is the first millisecond of that day, or with `end_of_day` the last.
    """
    import re
    from datetime import datetime, timedelta, timezone

    match = re.fullmatch(_MOMENT, str(text).strip().lower())
    if not match:
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    fraction, utc, sign, hours, minutes = match.groups()[6:]
    try:
        if end_of_day and match[4] is None:
            # Where clocks change at midnight, `fold` picks the reading that is still on this day.
            return _epoch_ms(datetime(year, month, day, 23, 59, 59, 999_000, zone, fold=1))
        zone = timezone.utc if utc else zone
        if sign:
            offset = timedelta(hours=int(hours), minutes=int(minutes or 0))
            zone = timezone(-offset if sign == "-" else offset)
        ms = int((fraction or "")[:3].ljust(3, "0"))
        return _epoch_ms(datetime(year, month, day, hour, minute, second, ms * 1000, zone))
    except ValueError:
        return None


def _epoch_ms(moment: datetime) -> int | None:
    try:
        ms = round(moment.timestamp() * SECOND)
    except (ValueError, OverflowError):
        return None
    return ms if 0 <= ms < LAST_MS else None


def iso(ms: int) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(ms // SECOND))}.{ms % SECOND:03}Z"


def clock_time(ms: int, now_ms: int) -> str:
    """Local time, with the date unless it is today."""
    then, now = time.localtime(ms // SECOND), time.localtime(now_ms // SECOND)
    return time.strftime("%H:%M" if then[:3] == now[:3] else "%Y-%m-%d %H:%M", then)


def span(ms: int) -> str:
    """A rough length of time: `40s`, `3m`, `5h`, `12d`."""
    for unit, size, start in (("d", DAY, 2 * DAY), ("h", HOUR, 2 * HOUR), ("m", MINUTE, MINUTE)):
        if ms >= start:
            return f"{ms // size}{unit}"
    return f"{max(ms, 0) // SECOND}s"
