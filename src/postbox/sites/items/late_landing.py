"""Tells a task's sender that its code landed at another site, though the report came too late."""

from __future__ import annotations

import hashlib

from postbox.model.change import LANDED, commit_id
from postbox.model.location import MESSAGES
from postbox.model.message import POSTBOX
from postbox.model.names import address_key, display, short_id
from postbox.model.task import Task, field_text
from postbox.model.text import one_line
from postbox.sites.items import payload
from postbox.tasks import posting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.sites.items.item import ParcelItem


def message_about(context: Context, task: Task, step: ParcelItem) -> Task | None:
    """The message for a move that the home did not take. None unless that move landed a commit."""
    commit = commit_id(step.text(LANDED))
    if not commit:
        return None
    short, branch = short_id(task.id), one_line(step.text("branch"), 100) or "its branch"
    sender = address_key(task.source or f"session:{field_text(task, 'source_session')}")
    fields = {
        **posting.heading(context, "message", POSTBOX, POSTBOX),
        "id": _message_id(task.id, step.site, commit),
        "tenant_id": task.tenant,
        "target": sender,
        "recipients": sender,
        "subject": f"{short} landed on {branch} at {step.site} as {commit[:7]}, too late to stop",
        "thread": task.id,
        "in_reply_to": task.id,
    }
    body = (
        f"{display(step.address('address') or step.session('by'))} landed {short} "
        f'"{one_line(task.subject, 80)}" on {branch} as {commit}. The task had already moved on '
        "here, so that report does not count, but the commit is on the branch. "
        "Revert it if it is not wanted."
    )
    return payload.stored(context.store, MESSAGES, fields, body)


def _message_id(task_id: str, site: str, commit: str) -> str:
    """The same for each repeat of the report, so that the ledger lets only one message through."""
    digest = hashlib.sha256(f"{task_id} {site} {commit}".encode()).hexdigest()
    return task_id[:-12] + digest[:12]
