"""Tools that report a task's progress and search the mailbox."""

from __future__ import annotations

from itertools import islice

from pydantic_ai import RunContext

from postbox.agents.assignment import Assignment
from postbox.model.correspondents import is_from_a_person
from postbox.model.message import Message
from postbox.model.names import display, short_id
from postbox.model.sites import MAIL
from postbox.model.task import Task
from postbox.model.times import iso
from postbox.talk.people import People
from postbox.verbs.views import fenced, labelled

_MAX_FOUND, _EXCERPT = 10, 2000


async def report_status(ctx: RunContext[Assignment], text: str) -> str:
    """Tell whoever sent the task of your progress, before long work. It does not end the task."""
    work, box = ctx.deps, ctx.deps.box

    def report() -> str:
        box.note(work.task.id, text, session=work.session)
        if People(box.context).report_status(box.reader(work.session), work.task, text):
            return "Noted, and mailed."
        if is_from_a_person(work.task):
            return "Noted, but not mailed: they have been told this, or enough, already."
        return "Noted."

    return await work.with_lease(report)


async def search_mailbox(ctx: RunContext[Assignment], words: str, sender: str | None = None) -> str:
    """Find the newest tasks, outcomes and messages that hold all of these words."""
    work = ctx.deps

    def search() -> list[Task | Message]:
        others = (i for i in work.sight.search(words, sender or None) if i.id != work.task.id)
        return list(islice(others, _MAX_FOUND))

    return "\n\n".join(map(_excerpt, await work.with_lease(search))) or "Nothing was found."


def _excerpt(item: Task | Message) -> str:
    kind = f"{item.state} task" if isinstance(item, Task) else "message"
    # The people who were sent one message do not learn of each other from their mails.
    has_several = isinstance(item, Message) and len(item.recipients) > 1
    to = "several" if has_several and MAIL in item.target.lower() else display(item.target)
    parties = f"from {display(item.source)} to {to}"
    lines = [f"{short_id(item.id)}: {kind} {parties}, {iso(item.created_ms)}: {item.subject}"]
    lines.append(fenced(item.body[:_EXCERPT]))
    if isinstance(item, Task) and item.outcome:
        lines.append(labelled("Outcome", item.outcome[:_EXCERPT]))
    return "\n".join(lines)
