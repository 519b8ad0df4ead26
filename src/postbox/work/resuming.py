"""Decide whether a new run goes on with the client's session of an earlier one."""

from __future__ import annotations

from postbox.model.history import TAKEN_OVER, records
from postbox.model.location import DEAD
from postbox.model.run import FAILED, Run, last_with_work
from postbox.model.task import Task


def point(task: Task, earlier: list[Run], client: str, folder: str) -> tuple[str, list[str]]:
    """The session to resume, or "", and the denials in it that nobody has yet been told of."""
    run = last_with_work(earlier)
    if not run or (run.text("client"), run.text("folder")) != (client, folder):
        return "", []
    since = [record for record in records(task) if record.at_ms > run.count("started_ms")]
    if any(record.reason == TAKEN_OVER for record in since):
        return run.session, []
    if run.text("ending") == FAILED:
        return "", []  # What made a run fail, such as too much text, is often in its session.
    # The resumed agent would not try the action again, and its run would pass for a good one.
    was_told = any(record.text("to") == DEAD for record in since)
    return run.session, [run.text("denied")] if run.text("denied") and not was_told else []
