"""Decide whether a new run goes on with the client's session of an earlier one."""

from __future__ import annotations

from postbox.model.history import TAKEN_OVER, records
from postbox.model.run import CANNOT_RUN, FAILED, INTERRUPTED, Run, last_with_work
from postbox.model.task import Task


def point(task: Task, earlier: list[Run], client: str, folder: str) -> tuple[str, list[str]]:
    """The session to resume, or "", and the denials in it that nobody has yet been told of."""
    run = last_with_work(earlier)
    if not run or (run.text("client"), run.text("folder")) != (client, folder):
        return "", []
    if any(r.reason == TAKEN_OVER and r.at_ms > run.count("started_ms") for r in records(task)):
        return run.session, []
    if run.text("ending") == FAILED:
        return "", []  # What made a run fail, such as too much text, is often in its session.
    # The resumed agent would not try the action again, and its run would pass for a good one.
    is_untold = run.text("denied") and run.text("ending") in (CANNOT_RUN, INTERRUPTED)
    return run.session, [run.text("denied")] if is_untold else []
