"""The plans view: each group's progress, and one group's cost and dependencies."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache

from postbox.board import graph
from postbox.board.boss import Boss, Data
from postbox.board.request_data import RequestData
from postbox.board.runs import cost_in_words
from postbox.model import progress
from postbox.model.location import DEAD, DONE, READY
from postbox.model.names import address_key, display
from postbox.model.progress import BLOCKED, SETTLED, STANDINGS
from postbox.model.run import Run, RunTotals, time_spent
from postbox.model.text import one_line
from postbox.news.overview import Row
from postbox.tasks import pausing, runs
from postbox.tasks.obstacles import Obstacles, obstacles_for

_MAX_PLANS = 50


def look(boss: Boss, given: RequestData) -> Data:
    groups: dict[str, list[Row]] = {}
    for row in boss.facts.rows:
        if row.summary.group:
            groups.setdefault(row.summary.group, []).append(row)

    def order(key: str) -> tuple[bool, tuple[int, str]]:
        is_open = any(row.summary.standing not in SETTLED for row in groups[key])
        return is_open, max(row.recency for row in groups[key])

    keys, obstacles = sorted(groups, key=order, reverse=True), obstacles_for(boss.desk.context)
    listed = [_progress(boss, key, groups[key], obstacles) for key in keys[:_MAX_PLANS]]
    chosen = address_key(given.text("plan")) or next(iter(keys), "")
    data = {"plans": listed, "unlisted": len(keys) - len(listed)}
    if not (rows := groups.get(chosen)):
        return data
    plan = next((each for each in listed if each["key"] == chosen), None)
    plan = plan or _progress(boss, chosen, rows, obstacles)
    more = {**_spending(boss, rows), **_pauses(boss, rows), **graph.picture(boss, rows)}
    return {**data, "plan": {**plan, **more}}


def _progress(boss: Boss, key: str, rows: list[Row], obstacles: Obstacles) -> Data:
    counts = Counter(obstacles.standing(row.summary) for row in rows)
    stuck = boss.facts.stuck_ids if counts[BLOCKED] else set()
    first = boss.overview.read(rows[0])
    return {
        "key": key,
        "name": one_line((first and first.group) or key),
        "total": len(rows),
        "counts": {standing: counts[standing] for standing in STANDINGS if counts[standing]},
        "words": progress.in_words(counts),
        "stuck": sum(row.id in stuck for row in rows),
    }


def _spending(boss: Boss, rows: list[Row]) -> Data:
    every: list[Run] = []
    for row in rows:
        if row.lane in (DONE, DEAD):
            every += _runs_of_ended(boss, row)
        elif row.summary.revision:
            every += runs.of_task(boss.desk.context, row.id)
    totals = RunTotals(every, boss.desk.now_ms())
    spent = time_spent(totals.duration_ms)
    return {"runs": totals.runs, "time": spent, "cost": cost_in_words(totals.cost_usd)}


def _runs_of_ended(boss: Boss, row: Row) -> list[Run]:
    """A run may end a moment after its task, as it does after a cancel."""
    known = _remembered_runs(boss, row)
    return [run if run.text("ending") else runs.reread(boss.desk.context, run) for run in known]


@lru_cache(maxsize=8192)
def _remembered_runs(boss: Boss, row: Row) -> list[Run]:
    return runs.of_task(boss.desk.context, row.id)


def _pauses(boss: Boss, rows: list[Row]) -> Data:
    """A pause is on an address, so the page must say which ones, and what else they hold up."""
    context, unfinished = boss.desk.context, [r for r in rows if r.lane not in (DONE, DEAD)]
    targets = {row.summary.target_key: row.summary.target for row in unfinished}
    local = {key: target for key, target in targets.items() if pausing.is_local(context, target)}
    own = {row.id for row in rows}
    waiting = (row for row in boss.facts.rows if row.summary.location.state == READY)
    return {
        "addresses": [
            {
                "target": target,
                "name": display(target),
                "paused": pausing.is_paused(context, target),
            }
            for _, target in sorted(local.items())
        ],
        "elsewhere": [display(target) for key, target in targets.items() if key not in local],
        "others": sum(row.summary.target_key in local and row.id not in own for row in waiting),
        "allPaused": any(pause.target is None for pause in pausing.in_force(context)),
    }
