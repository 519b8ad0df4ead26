"""A task's runs as JSON and as text, and `show --output`."""

from __future__ import annotations

import time

from postbox.model.location import CLAIMED, READY
from postbox.model.names import short_id
from postbox.model.run import CANNOT_RUN, NEEDS_PERSON, dollars, time_spent
from postbox.model.text import count, unix_lines, without_colours
from postbox.model.times import clock_time, iso
from postbox.tasks import runs
from postbox.verbs.spec import Call, Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from postbox.desk import Desk
    from postbox.model.run import Run, RunTotals
    from postbox.model.task import Task

_IN_WORDS = {"": "running", CANNOT_RUN: "could not run", NEEDS_PERSON: "needs a person"}
_FOLLOW_TICK_S = 0.1
# Output with no line break is printed in pieces of about this size.
MAX_LINE_BYTES = 1 << 16


def run_data(run: Run, now_ms: int) -> dict[str, Any]:
    return {
        "number": run.number,
        **{key: run.text(key) or None for key in ("client", "folder", "ending", "why")},
        "session": run.session or None,
        "resumed": run.fields.get("resumed") is True,
        "started": iso(run.count("started_ms")),
        "ended": iso(run.count("ended_ms")) if run.text("ending") else None,
        "duration_ms": run.duration_ms(now_ms),
        **{key: run.count(key) or None for key in ("turns", "input_tokens", "output_tokens")},
        "cost_usd": run.cost_usd,
    }


def run_line(run: Run, now_ms: int) -> str:
    facts = [] if run.purpose else [run.text("client") or "command"]
    facts.append(clock_time(run.count("started_ms"), now_ms))
    facts.append(time_spent(run.duration_ms(now_ms)))
    if turns := run.count("turns"):
        facts.append(count(turns, "turn"))
    if run.count("input_tokens"):
        facts.append(f"{run.count('input_tokens')} tokens in and {run.count('output_tokens')} out")
    if run.cost_usd is not None:
        facts.append(dollars(run.cost_usd))
    if run.session:
        facts.append(f"session {run.session}")
    why = run.text("why")
    return f"{run_title(run)} ({', '.join(facts)}): {ending_in_words(run)}{why and f'; {why}'}"


def run_title(run: Run) -> str:
    title = run.purpose.capitalize() or f"Run {run.number}"
    return f"{title} of the branch alone" if run.is_of_tip else title


def ending_in_words(run: Run) -> str:
    return _IN_WORDS.get(run.text("ending"), run.text("ending"))


def decoded(output: bytes) -> str:
    return unix_lines(without_colours(output.decode(errors="replace")).removesuffix("\r"))


def totals_data(totals: RunTotals) -> dict[str, Any]:
    return {"runs": totals.runs, "duration_ms": totals.duration_ms, "cost_usd": totals.cost_usd}


def totals_in_words(totals: RunTotals) -> str:
    cost = "" if totals.cost_usd is None else f", {dollars(totals.cost_usd)}"
    return f"{count(totals.runs, 'run')}, {time_spent(totals.duration_ms)}{cost}"


def output(call: Call, task: Task, *, follow: bool) -> Result:
    box = call.box
    pieces = _pieces(box, task.id, follow=follow)

    def lines() -> Iterator[str]:
        has_run = False
        for run, text in pieces:
            has_run = True
            yield f"── {run_line(run, box.now_ms())}" if text is None else text
        if not has_run:
            yield f"No worker on this mailbox has run {short_id(task.id)}."

    items = ({"run": run.number, "text": text} for run, text in pieces if text is not None)
    result = Result(lambda: {"id": task.id, "output": items}, lines)
    result.feed = items if follow else None
    call.wants_json = call.asked_for_json  # Like a log, it is mostly piped to a pager or to grep.
    return result


def _pieces(box: Desk, task_id: str, *, follow: bool) -> Iterator[tuple[Run, str | None]]:
    """Yield whole lines of each run's log, and None for a run whose heading must be shown.

    With `follow`, it goes on until the task neither waits nor runs.
    """
    finished: set[str] = set()
    while True:
        is_open = follow and box.show(task_id).state in (READY, CLAIMED)
        for run in runs.of_task(box.context, task_id, with_commands=True):
            if run.name not in finished:
                finished.add(run.name)
                yield run, None
                yield from ((run, text) for text in _texts(_chunks(box, run, follow=follow)))
                if follow and not run.text("ending"):
                    yield runs.reread(box.context, run), None
        if not is_open:
            return
        time.sleep(_FOLLOW_TICK_S)


def _chunks(box: Desk, run: Run, *, follow: bool) -> Iterator[bytes]:
    log = runs.log_of(box.context, run)
    while follow and not runs.reread(box.context, run).text("ending"):
        yield from log.read()
        time.sleep(_FOLLOW_TICK_S)
    yield from log.read()


def _texts(chunks: Iterable[bytes]) -> Iterator[str]:
    """Regroup the chunks at line breaks, so that no character or CRLF is split."""
    rest = b""
    for chunk in chunks:
        lines, line_break, rest = (rest + chunk).rpartition(b"\n")
        if line_break:
            yield decoded(lines)
        if len(rest) > MAX_LINE_BYTES:
            yield decoded(rest)
            rest = b""
    if rest:
        yield decoded(rest)
