"""The `edit` verb, given the change to make. cli/editor.py asks a person for one."""

from __future__ import annotations

from postbox.errors import Command, Fix, Flag, UsageError
from postbox.model.history import last_record
from postbox.model.names import short_id
from postbox.model.refusals import edit_in_words
from postbox.model.task import field_text
from postbox.model.text import listed
from postbox.model.times import clock_time
from postbox.tasks.groups import looks_like_an_id
from postbox.verbs.spec import Call, Result
from postbox.verbs.texts import items, text_of
from postbox.verbs.views import moved_data

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.model.task import Task

_NONE = "none"


def edit(
    call: Call,
    *,
    task_id: str,
    text: str | None,
    subject: str | None,
    priority: str | None,
    after: list[str] | None,
    not_before: str | None,
    due: str | None,
    revision: str | None,
    body_file: str | None,
    session: str | None,
) -> Result:
    body = None if text is None and body_file is None else text_of(call, text, body_file)
    if all(value is None for value in (body, subject, priority, after, not_before, due)):
        fix = Fix(
            "Give the new text, or a flag such as --priority: ",
            Command("edit", "ID", '"TEXT"'),
            otherwise="Give the new text, or another thing to change.",
        )
        raise UsageError("no change was given", fix)
    if priority == "":
        raise UsageError("the priority is empty", "Use low, normal or high.")
    if after and text and looks_like_an_id(text):
        cause = f"{text} would become the task's text"
        raise UsageError(cause, Fix("Put commas between blockers: ", Flag("after", "A,B")))
    blockers = items(after)
    task = call.box.edit(
        task_id,
        body,
        subject=subject,
        priority=priority,
        after=[] if blockers and [*map(str.lower, blockers)] == [_NONE] else blockers,
        not_before=_time(not_before, "not-before"),
        due=_time(due, "due"),
        revision=revision,
        session=session,
    )
    return answer(call, task)


def answer(call: Call, task: Task) -> Result:
    changed = [] if task.repeated else last_record(task).changed
    data = {
        **moved_data(task),
        "revision": task.revision,
        "changed": changed,
        "subject": task.subject,
        "target": task.target,
        "priority": task.priority,
        "blocked_by": task.blocked_by,
        **{name: field_text(task, name) or None for name in ("not_before", "due")},
    }
    return Result(lambda: data, lambda: _lines(task, changed, call.box.now_ms()))


def _time(typed: str | None, flag: str) -> str | None:
    """An empty value is most often an unset variable, so only a word clears a time."""
    if typed is None:
        return None
    if not typed.strip():
        fix = Fix("Give a time, or ", Flag(flag, _NONE), " to clear it.")
        raise UsageError("a time is empty", fix)
    return "" if typed.strip().lower() == _NONE else typed


def _lines(task: Task, changed: list[str], now_ms: int) -> Iterator[str]:
    short = short_id(task.id)
    if not changed:
        yield f"{short} is like that already; nothing changed."
        return
    yield f"Edited the {edit_in_words(changed)} of {short}: {task.subject}"
    start, due = (ms and clock_time(ms, now_ms) for ms in (task.not_before_ms, task.due_ms))
    facts = {
        "priority": f"has {task.priority} priority",
        "after": f"waits for {listed([short_id(i) for i in task.blocked_by]) or 'no other task'}",
        "not-before": f"waits until {start}" if start else "has no start time",
        "due": f"is due {due}" if due else "has no due time",
    }
    if now := [facts[name] for name in changed if name in facts]:
        yield f"It now {listed(now)}."
    if "text" in changed and "subject" not in changed and field_text(task, "subject"):
        yield f'It keeps its subject. To change that too: postbox edit {short} --subject "TEXT"'
