"""The tool that writes a mail to an allowed address, for agents whose roster entry lists it."""

from __future__ import annotations

from email.utils import parseaddr

from pydantic_ai import RunContext

from postbox.agents import prompts
from postbox.agents.assignment import Assignment
from postbox.agents.roster.schema import WRITE_MAIL
from postbox.agents.tools.attachments import permitted
from postbox.agents.tools.coworkers import Handover, hand_over
from postbox.errors import UsageError
from postbox.links.mail.mail_context import link_to, mail_links
from postbox.links.mail.settings import ADDRESS
from postbox.model.sites import MAIL
from postbox.model.text import one_line

MAX_MAILS = 10


async def write_mail(
    ctx: RunContext[Assignment],
    to: str,
    subject: str,
    text: str,
    attachments: list[str] | None = None,
    wait_for_reply: bool = False,
) -> str:
    """Write a mail to one person. Your answer to this task is sent without it.

    Args:
        to: Their email address. Only some addresses are allowed.
        subject: One line.
        text: In Markdown. Pass on only what whoever sent your task means them to know.
        attachments: The paths of attached files to send along.
        wait_for_reply: Wait for their reply, and get it as the result.
    """
    work = ctx.deps
    calls = [call for response in work.transcript.own.responses for call in response.tool_calls]
    own = [call.tool_call_id for call in calls if call.tool_name == WRITE_MAIL]
    # Some servers give the same id in every response, so it is looked for from the end.
    if len(own) - own[::-1].index(ctx.tool_call_id or "") > MAX_MAILS:
        raise UsageError(f"one task may write {MAX_MAILS} mails", "Say so in your answer.")

    def checked() -> Handover:
        if not (subject.strip() and text.strip()):
            raise UsageError("a mail needs a subject and a text")
        person, paths = _allowed(work, to), [permitted(work, path) for path in attachments or ()]
        body = f"{text.rstrip()}\n\n{_signature(work, wait_for_reply)}"
        return Handover(MAIL + person, body, paths, subject)

    if wait_for_reply:
        return await hand_over(ctx, lambda: [checked()])

    def send() -> str:
        mail = checked()
        if not work.delegation.tell(work.task, mail.to, subject, mail.text, mail.paths):
            return "This task has written that text to them already, so it is not sent again."
        if not mail_links(work.box):
            return "It is queued, but no mail link is known here, so it may never be sent."
        return "It is on its way. A reply to it will not come to this task."

    return await work.with_lease(send)


def _allowed(work: Assignment, typed: str) -> str:
    person = parseaddr(typed.strip().lower().removeprefix(MAIL))[1]
    if not ADDRESS.fullmatch(person) or typed.count("@") > 1:
        raise UsageError(f'"{one_line(typed, 80)}" is not one email address')
    # The link may be another process's, as in a container. It checks again when it sends.
    if (links := mail_links(work.box)) and not link_to(work.box, person, links):
        raise UsageError(f"{person} may not be written to", "Say so in your answer.")
    return person


def _signature(work: Assignment, is_awaited: bool) -> str:
    """Whoever gets the mail should know who is behind it, and who will learn of their reply."""
    if not (people := prompts.people_in_words(work.task)):
        return f"(Written by the agent {work.member.name}.)"
    shown = ", who may be shown your reply" if is_awaited else ""
    return f"(Written by the agent {work.member.name} for {people}{shown}.)"
