"""Tells a task's sender of a report that its home could not take, where nothing else would."""

from __future__ import annotations

import hashlib

from postbox.model.change import LANDED, commit_id
from postbox.model.envelope import Envelope
from postbox.model.location import DEAD, MESSAGES, Location
from postbox.model.message import POSTBOX
from postbox.model.names import address_key, display, short_id
from postbox.model.task import DEFAULT_TENANT, Task, field_text
from postbox.model.text import one_line
from postbox.sites.items import payload
from postbox.tasks import posting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.context.context import Context
    from postbox.sites.items.item import ParcelItem


def about_landing(context: Context, task: Task, step: ParcelItem) -> Task | None:
    """The message for a move that the home did not take. None unless that move landed a commit."""
    commit = commit_id(step.text(LANDED))
    if not commit:
        return None
    short, branch = short_id(task.id), one_line(step.text("branch"), 100) or "its branch"
    subject = f"{short} landed on {branch} at {step.site} as {commit[:7]}, too late to stop"
    body = (
        f'{_actor(step)} landed {short} "{one_line(task.subject, 80)}" on {branch} as {commit}. '
        "The task had already moved on here, so that report does not count, but the commit is on "
        "the branch. Revert it if it is not wanted."
    )
    fields = {"subject": subject, "thread": task.id, "in_reply_to": task.id}
    return _message(context, task, f"{step.site} {commit}", fields, body)


def missing_task(item: ParcelItem) -> Task:
    """What a `progress` item tells of a task that this mailbox does not have."""
    about = item.part("about")
    fields = {
        "id": item.id,
        "target": about.address("target") or item.site,
        "tenant_id": about.line("tenant") or DEFAULT_TENANT,
        "source_role": about.line("source").replace(",", "_"),  # It must be one address.
        "subject": about.line("subject"),
    }
    return Task(Envelope(fields, ""), Location(DEAD, item.id), "")


def about_missing_task(context: Context, task: Task, item: ParcelItem, step: ParcelItem) -> Task:
    """The message for the end of a task that another mailbox of this site sent."""
    text = step.text("outcome_ref") or step.text("note") or "(none)"
    verb = "gave up on" if step.line("to") == DEAD else "reported on"
    body = (
        f'{_actor(step)} {verb} {short_id(task.id)} "{one_line(task.subject, 80)}". This mailbox '
        "does not have that task: it was sent after the backup that was restored here, or from "
        f"another copy of this site.\n\n{text}"
    )
    # Nothing here confirms what the other site says, so the message is from its worker.
    fields: dict[str, Any] = {
        "source_role": step.address("address") or step.session("by"),
        "source_session": step.session("by"),
        "subject": f"The end of {short_id(task.id)}, which is missing here",
    }
    if files := payload.with_files(context.store, [], item):
        fields["attachments"] = files
    return _message(context, task, f"{step.site} {verb} {text}", fields, body)


def _actor(step: ParcelItem) -> str:
    return display(step.address("address") or step.session("by"))


def _message(context: Context, task: Task, cause: str, own: dict[str, Any], body: str) -> Task:
    """Its id is the same for each repeat of the report, so that the ledger lets one through."""
    digest = hashlib.sha256(f"{task.id} {cause}".encode()).hexdigest()
    sender = address_key(task.source or f"session:{field_text(task, 'source_session')}")
    fields = {
        **posting.heading(context, "message", POSTBOX, POSTBOX),
        "id": task.id[:-12] + digest[:12],
        "tenant_id": task.tenant,
        "target": sender,
        "recipients": sender,
        **own,
    }
    return payload.stored(context.store, MESSAGES, fields, body)
