"""How much was finished in each hour or day, and how long it had waited to be claimed."""

from __future__ import annotations

from functools import lru_cache
from statistics import median

from postbox.board.boss import Boss, Data
from postbox.board.filters import matching
from postbox.board.request_data import RequestData
from postbox.errors import UsageError
from postbox.model.history import records
from postbox.model.location import CLAIMED, DEAD, DONE
from postbox.model.times import DAY, HOUR
from postbox.news.overview import Row

# For each span, the time that one bar covers and the number of bars.
_SPANS = {"day": (HOUR, 24), "week": (6 * HOUR, 28), "month": (DAY, 30)}
# Finding a task's waiting time means reading its file, so each bar samples at most this many.
_SAMPLE = 25


def look(boss: Boss, given: RequestData) -> Data:
    if (span := given.text("span") or "day") not in _SPANS:
        raise UsageError("there is no such span", "Choose day, week or month.")
    (step, count), now_ms = _SPANS[span], boss.desk.now_ms()
    # Align the bars to the browser's time zone, which may differ from the server's.
    start = now_ms - (now_ms + (given.number("zone") or 0)) % step - (count - 1) * step
    every = boss.overview.rows()

    def in_bars(lane: str) -> list[list[Row]]:
        bars: list[list[Row]] = [[] for _ in range(count)]
        recent = [row for row in every[lane] if start <= row.summary.changed_ms <= now_ms]
        for row in matching(boss, given, recent):
            bars[(row.summary.changed_ms - start) // step].append(row)
        return bars

    bars, weighted = [], []
    for index, (done, dead) in enumerate(zip(in_bars(DONE), in_bars(DEAD))):
        # An id ends in random digits, which makes the sample fair, and stable across requests.
        sample = sorted(done, key=lambda row: row.id[-8:])[:_SAMPLE]
        known = (_wait_ms(boss, row) for row in sample)
        waits = [wait for wait in known if wait is not None]
        weighted += waits * round(len(done) / len(waits)) if waits else []
        counts = {"done": len(done), "dead": len(dead)}
        bars.append({"at": start + index * step, **counts, "wait": _median_or_none(waits)})
    return {"step": step, "bars": bars, "wait": _median_or_none(weighted)}


@lru_cache(maxsize=4096)
def _wait_ms(boss: Boss, row: Row) -> int | None:
    if not (task := boss.overview.read(row)):
        return None
    claimed = next((record.at_ms for record in records(task) if record.text("to") == CLAIMED), 0)
    return max(claimed - max(task.created_ms, task.not_before_ms or 0), 0) if claimed else None


def _median_or_none(waits: list[int]) -> float | None:
    return median(waits) if waits else None
