"""A task's runs, and their output as it comes."""

from __future__ import annotations

import shlex

from postbox.board.boss import Boss, Data
from postbox.board.request_data import RequestData
from postbox.errors import NoSuchTask
from postbox.model.location import REPORTED
from postbox.model.names import short_id
from postbox.model.run import Run, RunTotals, dollars, last_check
from postbox.model.task import Task
from postbox.model.text import printable
from postbox.tasks import runs
from postbox.verbs.run_views import MAX_LINE_BYTES, decoded, ending_in_words, run_title

_MAX_RUNS = 50
# A page that is further behind than this skips to the end.
_MAX_OUTPUT_BYTES = 256 << 10


def of_task(boss: Boss, task: Task) -> Data:
    every = runs.of_task(boss.desk.context, task.id, with_commands=True)
    check = last_check(every)
    totals = RunTotals([run for run in every if not run.purpose], boss.desk.now_ms())
    return {
        "runs": [_run(run) for run in every[-_MAX_RUNS:]],
        "check": check and _run(check),
        "cost": cost_in_words(totals.cost_usd),
        "takeOver": _take_over(boss, task) if every and task.state not in REPORTED else None,
    }


def output(boss: Boss, given: RequestData) -> Data:
    """The output from the byte `from` on: whole lines, and the start of one that is unfinished.

    The next request begins at `next`. `mark` changes whenever there is anything new to show.
    """
    context = boss.desk.context
    task_id = boss.desk.identify(given.text("id"), None)[0]
    if not (run := runs.named(context, task_id, given.text("run"))):
        raise NoSuchTask(f"that run of {short_id(task_id)} is no longer kept")
    # The record is read before the output, so a run that has ended is shown with all of it.
    log, asked = runs.log_of(context, run), given.number("from") or 0
    size = log.size()
    mark = f"{size} {run.count('turns')} {run.cost_usd} {run.text('ending')}"
    if mark == given.text("mark"):
        return {"mark": mark}
    start = max(asked, size - _MAX_OUTPUT_BYTES)
    log.seek(start)
    data = b"".join(log.read())
    if start > asked and b"\n" in data[:-1]:
        data = data.partition(b"\n")[2]
    lines, line_break, rest = data.rpartition(b"\n")
    if len(rest) > MAX_LINE_BYTES:
        lines, line_break, rest = data, b"\n", b""
    return {
        "mark": mark,
        "run": _run(run),
        "skipped": start > asked,
        "lines": printable(decoded(lines)) + line_break.decode(),
        "rest": printable(decoded(rest)),
        "next": log.offset - len(rest),
    }


def cost_in_words(usd: float | None) -> str | None:
    return None if usd is None else dollars(usd)


def _run(run: Run) -> Data:
    return {
        "name": run.name,
        "title": run_title(run),
        "client": run.text("client"),
        "ending": run.text("ending"),
        "state": ending_in_words(run),
        "why": run.text("why"),
        "started": run.count("started_ms"),
        "ended": run.count("ended_ms") if run.text("ending") else None,
        "turns": run.count("turns"),
        "cost": cost_in_words(run.cost_usd),
    }


def _take_over(boss: Boss, task: Task) -> str:
    """It must work in any folder, where the person may be neither its sender nor its target."""
    words = ["postbox", "claim", short_id(task.id), "--take-over", "--force"]
    tenant = boss.desk.config.tenant
    return shlex.join(
        [*words, "--dir", boss.desk.directory, *(["--tenant", tenant] if tenant else [])]
    )
