"""A task that is checked now and sent later."""

from __future__ import annotations

from postbox.model.envelope import Envelope, serialize_envelope
from postbox.model.location import READY, Location
from postbox.model.task import Task
from postbox.tasks import posting, sending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.context.reader import Reader

# For the fields that only a send adds.
_ROOM = 512


def draft(
    context: Context,
    sender: Reader,
    target: str,
    body: str,
    *,
    subject: str | None,
    priority: str,
    force: bool,
) -> Task:
    fields = {
        **posting.heading(context, "schedule", sender.address, sender.owner),
        "target": sending.task_address(context, target, force=force),
        **posting.subject_field(subject),
        **sending.timing(priority, None, None, context.now_ms()),
    }
    envelope = Envelope(fields, posting.accepted_text(context, body))
    posting.check_size(context, len(serialize_envelope(envelope).encode()) + _ROOM)
    return Task(envelope, Location(READY, fields["id"]), "")
