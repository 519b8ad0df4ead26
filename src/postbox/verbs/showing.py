"""The `show` verb."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.model.change import is_unlanded
from postbox.model.history import EDITED, MOVED, last_report, records
from postbox.model.location import DEAD, DONE, REPORTED, state_in_words
from postbox.model.message import Message
from postbox.model.names import display, short_id
from postbox.model.notices import git_position, where_work_is
from postbox.model.refusals import edit_in_words
from postbox.model.text import one_line
from postbox.model.times import clock_time
from postbox.tasks import runs
from postbox.tasks.obstacles import obstacle_of
from postbox.verbs import run_views
from postbox.verbs.spec import Call, Result
from postbox.verbs.status import latest_in_words
from postbox.verbs.views import (
    attachment_lines,
    fenced,
    labelled,
    message_data,
    note_lines,
    task_data,
    usage_in_words,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from postbox.desk import Desk
    from postbox.model.task import Task


def show(
    call: Call, *, task_id: str, output: bool, follow: bool, diff: bool, session: str | None
) -> Result:
    box = call.box
    item = box.item(task_id)
    if output or follow or diff:
        if isinstance(item, Message):
            what = "change" if diff else "runs"
            raise UsageError(
                f"{short_id(item.id)} is a message, and has no {what}", "Drop the flag."
            )
        if not diff:
            return run_views.output(call, item, follow=follow)
        if output or follow:
            raise UsageError("--diff cannot go with --output or --follow", "Keep one.")
        from postbox.verbs import diffing

        return diffing.diff(call, item)
    thread = box.thread(item.id)
    if thread and not isinstance(root := thread[0], Message) and root.state in (DONE, DEAD):
        box.record_seen([root], session)

    def described(part: Task | Message) -> dict[str, Any]:
        if isinstance(part, Message):
            return {**message_data(part), "receipts": box.receipts(part.id)}
        obstacle = obstacle_of(box.context, part)
        refused = [
            {"at": e.fields.get("at"), "by": e.fields.get("by"), "text": e.body, "path": path}
            for path, e in box.refused_texts(part).items()
        ]
        return {
            **task_data(part),
            "obstacle": obstacle and obstacle.text,
            "refused": refused,
            "runs": [
                run_views.run_data(r, box.now_ms()) for r in runs.of_task(box.context, part.id)
            ],
        }

    def data() -> dict[str, Any]:
        return {**described(item), "conversation": map(described, thread if thread[1:] else ())}

    def lines() -> Iterator[str]:
        for index, part in enumerate(thread):
            yield from [""] * bool(index)
            yield from _message(box, part) if isinstance(part, Message) else _task(box, part)

    return Result(data, lines)


def _message(box: Desk, message: Message) -> Iterator[str]:
    when = clock_time(message.created_ms, box.now_ms())
    route = f"from {display(message.source)} to {display(message.target)}"
    yield f"{short_id(message.id)}  {route}, {when}: {message.subject}"
    yield labelled("  text", message.body)
    yield from attachment_lines(message)
    receipts = box.receipts(message.id)
    yield "  " + ", ".join(f"{key}: {state}" for key, state in receipts.items())


def _task(box: Desk, task: Task) -> Iterator[str]:
    now_ms = box.now_ms()
    yield f"{short_id(task.id)}  {task.subject}"
    facts = [f"From {display(task.source)} to {display(task.target)}"]
    facts.append(f"sent {clock_time(task.created_ms, now_ms)}")
    if task.priority != "normal":
        facts.append(f"{task.priority} priority")
    if task.due_ms:
        facts.append(f"due {clock_time(task.due_ms, now_ms)}")
    word = "blocked" if obstacle_of(box.context, task) else state_in_words(task.state)
    state = f"{word} ({latest_in_words(box, task)})"
    yield f"{', '.join(facts)}. It is {'done, not landed' if is_unlanded(task) else state}."
    yield from filter(None, [where_work_is(task)])
    yield from ("", fenced(task.body), "", *note_lines(task), *attachment_lines(task))
    outcome_at = last_report(task).revision if task.state in REPORTED else 0
    for record in records(task):
        move = record.reason or one_line(record.text("to"), 20)
        if record.changed:
            edited = f"edited its {edit_in_words(record.changed)}"
            move = edited if record.reason in (EDITED, MOVED) else f"{move} and {edited}"
        elif record.reason == MOVED:
            move += f" to {one_line(record.text('lane'), 20)}"
        if record.text("target"):
            move += f", for {display(record.text('target'))}"
        line = f"{clock_time(record.at_ms, now_ms)}  {move}, {record.actor}"
        if position := git_position(record):
            line += f" ({position})"
        # The final report is printed below as the outcome. Earlier ones appear only here.
        earlier = "" if record.revision == outcome_at else record.text("outcome_ref")
        text = record.text("note") or earlier
        yield labelled(line, text) if text else line
    yield from (run_views.run_line(run, now_ms) for run in runs.of_task(box.context, task.id))
    if task.state in REPORTED:
        yield labelled("Outcome", task.outcome or "(none)")
    if isinstance(usage := task.envelope.fields.get("usage"), dict):
        yield f"Usage: {usage_in_words(usage)}"
    for kept in box.refused_texts(task).values():
        who = one_line(str(kept.fields.get("by")))
        yield labelled(f"Refused text from session {who}", kept.body)
