"""Tools for delegation. A resumed task repeats the call, whose keys find the same subtasks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic_ai import CallDeferred, RunContext

from postbox.agents.assignment import Assignment
from postbox.agents.tools import attachments
from postbox.errors import UsageError
from postbox.model.correspondents import passed_on
from postbox.model.history import last_record
from postbox.model.location import DEAD, DONE
from postbox.model.names import address_key, display, short_id
from postbox.model.task import DELEGATED_BY, DELEGATION_DEPTH, Task, field_text
from postbox.model.text import listed, one_line
from postbox.model.times import SECOND
from postbox.tasks.sending import ON_BEHALF, SendOptions, draft
from postbox.verbs.views import attachment_lines

MAX_SUBTASKS, MAX_DEPTH = 20, 3
_MAX_TOTAL_CHARS = 90_000


@dataclass
class Subtask:
    to: str
    task: str
    attachments: list[str] = field(default_factory=list)


@dataclass
class Handover:
    """A subtask that has been checked."""

    to: str
    text: str
    paths: list[str]
    subject: str | None = None


async def delegate(
    ctx: RunContext[Assignment], to: str, task: str, attachments: list[str] | None = None
) -> str:
    """Give a task to one coworker, and get their answer.

    Args:
        to: The coworker's name.
        task: All that they need to know. They see nothing else of this conversation.
        attachments: The paths of attached files to pass on.
    """
    return await fan_out(ctx, [Subtask(to, task, attachments or [])])


async def fan_out(ctx: RunContext[Assignment], subtasks: list[Subtask]) -> str:
    """Give tasks to several coworkers at once, and get their answers when all are in.

    Args:
        subtasks: For each, the coworker's name, all that they need to know, and any attached
            files' paths to pass on.
    """
    if not 0 < len(subtasks) <= MAX_SUBTASKS:
        raise UsageError(f"one call takes 1 to {MAX_SUBTASKS} subtasks")
    return await hand_over(ctx, lambda: [_checked(ctx.deps, subtask) for subtask in subtasks])


async def hand_over(ctx: RunContext[Assignment], checked: Callable[[], list[Handover]]) -> str:
    """Send what `checked` returns. Give the answers, or raise CallDeferred until all are in."""
    work, responses = ctx.deps, ctx.deps.transcript.own.responses
    call = [call.tool_call_id for call in responses[-1].tool_calls].index(ctx.tool_call_id or "")
    call_key = f"{work.task.id} {work.transcript.round}.{len(responses)}.{call}"
    sent = await work.with_lease(lambda: _send(work, checked, f"{work.member.name} {call_key}"))
    if pending := [task.id for task in sent if task.state not in (DONE, DEAD)]:
        work.awaited += pending
        raise CallDeferred
    ids = [task.id for task in sent]
    # Waiting marks the outcomes as seen. Otherwise they would never be archived.
    await work.with_lease(lambda: work.box.wait(*ids, timeout=0, session=work.session))
    return "\n\n".join(_answer(task, _MAX_TOTAL_CHARS // len(sent)) for task in sent)


def _send(work: Assignment, checked: Callable[[], list[Handover]], key: str) -> list[Task]:
    task, depth = work.task, work.task.envelope.fields.get(DELEGATION_DEPTH)
    depth = depth if isinstance(depth, int) else 0
    if depth >= MAX_DEPTH:
        raise UsageError(f"this task has been passed on {depth} times", "Do it yourself.")
    # Check every subtask first, so that nothing is sent if one is invalid.
    plans = checked()
    fields = {DELEGATED_BY: task.id, DELEGATION_DEPTH: depth + 1, **passed_on(task)}
    fields["sender_zone"] = field_text(task, "sender_zone")
    shared: SendOptions = {
        **ON_BEHALF,
        "session": work.session,
        "priority": task.priority,
        "due": work.member.max_wait_ms / SECOND,
        "group": f"for-{short_id(task.id)}",
    }
    return [
        work.box.send_with_fields(
            plan.to,
            plan.text,
            {**shared, "key": f"agent {key}.{n}", "attach": plan.paths, "subject": plan.subject},
            fields,
        )
        for n, plan in enumerate(plans)
    ]


def _checked(work: Assignment, subtask: Subtask) -> Handover:
    known = {address_key(name): name for name in work.roster.coworkers(work.member)}
    if not (to := known.get(address_key(subtask.to.strip()))):
        names = listed(list(known.values())[:50], "or")
        raise UsageError(f'"{one_line(subtask.to, 64)}" is no coworker of yours', f"Ask {names}.")
    if not subtask.task.strip():
        raise UsageError(f"the task for {to} has no text")
    checked = draft(work.box.context, to, subtask.task, {**ON_BEHALF, "session": work.session})
    paths = [attachments.permitted(work, path) for path in subtask.attachments]
    return Handover(to, checked.body, paths)


def _answer(task: Task, max_chars: int) -> str:
    who = f"{display(task.target)} ({short_id(task.id)})"
    if task.state == DEAD:
        why = last_record(task).text("note") or last_record(task).reason
        return f"{who} did not do it ({task.dead_reason}): {why[:max_chars]}"
    said = task.outcome or "(nothing)"
    said = f"{said[:max_chars]}\n… (cut off)" if len(said) > max_chars else said
    return "\n".join((f"{who} answered:", said, *attachment_lines(task)))
