"""How much was finished in each hour or day, and how long it had waited to be claimed."""

from __future__ import annotations

from statistics import median

from postbox.board.boss import Boss, Data
from postbox.board.filters import matching
from postbox.board.request_data import RequestData
from postbox.errors import UsageError
from postbox.model.location import DEAD, DONE
from postbox.model.times import DAY, HOUR
from postbox.news.overview import Row

# For each span, the time that one bar covers and the number of bars.
_SPANS = {"day": (HOUR, 24), "week": (6 * HOUR, 28), "month": (DAY, 30)}
_LONGEST_MS = max(step * count for step, count in _SPANS.values())


def look(boss: Boss, given: RequestData) -> Data:
    if (span := given.text("span") or "day") not in _SPANS:
        raise UsageError("there is no such span", "Choose day, week or month.")
    (step, count), now_ms = _SPANS[span], boss.desk.now_ms()
    # Align the bars to the browser's time zone, which may differ from the server's.
    start = now_ms - (now_ms + (given.number("zone") or 0)) % step - (count - 1) * step

    def in_bars(lane: str) -> list[list[Row]]:
        bars: list[list[Row]] = [[] for _ in range(count)]
        ended = (*boss.facts.lanes[lane], *boss.overview.archived(lane, _LONGEST_MS))
        recent = {row.id: row for row in ended if start <= row.summary.changed_ms <= now_ms}
        for row in matching(boss, given, list(recent.values())):
            bars[(row.summary.changed_ms - start) // step].append(row)
        return bars

    bars, every_wait = [], []
    for index, (done, dead) in enumerate(zip(in_bars(DONE), in_bars(DEAD))):
        waits = [wait for row in done if (wait := row.summary.waited_ms) is not None]
        every_wait += waits
        counts = {"done": len(done), "dead": len(dead)}
        bars.append({"at": start + index * step, **counts, "wait": _median_or_none(waits)})
    return {"step": step, "bars": bars, "wait": _median_or_none(every_wait)}


def _median_or_none(waits: list[int]) -> float | None:
    return median(waits) if waits else None
