"""Acknowledge messages, with or without a status for their senders."""

from __future__ import annotations

from postbox.errors import HopLimit
from postbox.model.message import POSTBOX, Message
from postbox.model.names import address_key, check_name, short_id
from postbox.model.text import require_text
from postbox.talk import threads
from postbox.talk.message_inbox import MessageInbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.context.reader import Reader

STATUS = "ack_status"
_MAX_STATUS_BYTES = 200


def acknowledge(
    context: Context, reader: Reader, messages: list[Message], status: str | None
) -> None:
    """Sets `repeated` on each message for which nothing changed."""
    if status is not None:
        line = " ".join(require_text(status, "a status").split())
        status = check_name(line, "a status", _MAX_STATUS_BYTES)
    inbox = MessageInbox(context, reader)
    for message in messages:
        inbox.require_addressed(message)
        # The status goes first, or a wait for an answer could end without it.
        is_sent = status is not None and _send_status(context, reader, message, status)
        message.repeated = not (inbox.acknowledge(message) or is_sent)


def _send_status(context: Context, reader: Reader, message: Message, status: str) -> bool:
    """A status is a reply, so it ends a wait, is news, and reaches other sites as any other."""
    from postbox.talk import telling

    if message.source in (None, POSTBOX) or status == _last_status(context, reader, message):
        return False
    fields = {"in_reply_to": message.id, STATUS: status}
    sender = [address_key(message.source or "")]
    text = f"Acknowledged: {status}"
    try:
        telling.send_in_thread(context, reader, message, sender, fields, text, ())
    except HopLimit as limit:
        context.store.warn(f"{short_id(message.id)} is acknowledged with no status: {limit.cause}")
        return False
    return True


def _last_status(context: Context, reader: Reader, message: Message) -> object:
    for reply in reversed(threads.whole(context, message)):
        is_own = address_key(reply.source or "") in reader.source_keys
        if is_own and isinstance(reply, Message) and reply.in_reply_to == message.id:
            return reply.envelope.fields.get(STATUS)
    return None
