"""The dependency graph: tasks that are linked and not settled, and all that they wait for."""

from __future__ import annotations

from postbox.board.boss import Boss, Data
from postbox.board.cards import card
from postbox.board.filters import matching
from postbox.board.request_data import RequestData
from postbox.model.location import DONE
from postbox.model.names import short_id
from postbox.model.progress import SETTLED
from postbox.model.task import Task
from postbox.news.overview import Row

_MAX_NODES = 200


def look(boss: Boss, given: RequestData) -> Data:
    unsettled = [row for row in boss.facts.rows if row.summary.standing not in SETTLED]
    blocking = {short_id(name.lower()) for row in unsettled for name in row.summary.blocked_by}
    linked = [row for row in unsettled if row.summary.blocked_by or short_id(row.id) in blocking]
    return picture(boss, matching(boss, given, linked))


def picture(boss: Boss, rows: list[Row]) -> Data:
    """These tasks and what they wait for. If there are too many, the most urgent are kept."""
    unsettled = [row for row in rows if row.summary.standing not in SETTLED]
    settled = [row for row in rows if row.summary.standing in SETTLED]
    # They are taken from the end.
    roots = sorted(settled, key=lambda row: row.recency)
    roots += sorted(unsettled, key=lambda row: row.urgency, reverse=True)
    asked = {row.id for row in rows}
    nodes: dict[str, Data] = {}
    waiting: list[Task | str] = []
    while (waiting or roots) and len(nodes) < _MAX_NODES:
        task = waiting.pop() if waiting else boss.overview.read(roots.pop())
        if isinstance(task, str):
            nodes[task] = _missing(task)
        elif task and task.id not in nodes:
            before = blockers(boss, task) if task.state != DONE or task.id in asked else []
            after = [blocker if isinstance(blocker, str) else blocker.id for blocker in before]
            nodes[task.id] = {**card(boss, task), "after": after}
            waiting += before if task.state != DONE else ()
    unvisited = [row.id for row in roots] + [getattr(task, "id", task) for task in waiting]
    cut = any(task_id not in nodes for task_id in unvisited)
    return {"nodes": sorted(nodes.values(), key=lambda node: node["id"]), "cut": cut}


def blockers(boss: Boss, task: Task) -> list[Task | str]:
    """A blocker that cannot be found is returned as its name."""
    return [boss.overview.blocker(name) or name for name in task.blocked_by[:_MAX_NODES]]


def blocker_card(boss: Boss, blocker: Task | str) -> Data:
    return _missing(blocker) if isinstance(blocker, str) else card(boss, blocker)


def _missing(name: str) -> Data:
    return {"id": name, "lane": "missing", "subject": "A task that cannot be found", "after": []}
