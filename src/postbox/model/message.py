"""A message: one unchanging envelope, read by each of its recipients."""

from __future__ import annotations

from postbox.model.names import FOLDER_PREFIX, address_key, short_id
from postbox.model.task import Task, field_text

# The sender of postbox's own messages. Nobody reads what is sent to this address.
POSTBOX = "postbox"
ALL, TOPIC, ROLE = "all", "#", "@"


class Message:
    """`target` is what the sender wrote, and `recipients` the addresses that it reached."""

    __slots__ = (
        "_stored",
        "attachments",
        "body",
        "created_ms",
        "envelope",
        "id",
        "in_reply_to",
        "path",
        "recipients",
        "repeated",
        "source",
        "subject",
        "target",
        "thread",
    )

    def __init__(self, stored: Task) -> None:
        self._stored = stored
        self.id, self.path, self.envelope = stored.id, stored.path, stored.envelope
        self.source, self.target, self.recipients = stored.source, stored.target, recipients(stored)
        self.subject, self.body, self.attachments = stored.subject, stored.body, stored.attachments
        self.created_ms, self.repeated = stored.created_ms, stored.repeated
        self.in_reply_to = field_text(stored, "in_reply_to") or None
        self.thread = field_text(stored, "thread") or stored.id
        """The id of the message or task that began the conversation."""

    def __repr__(self) -> str:
        return f"<Message {short_id(self.id)} to {self.target}: {self.subject!r}>"


def recipients(stored: Task) -> list[str]:
    """The recipients' address keys. They are stored as one string, to keep a broadcast cheap."""
    names = address_key(field_text(stored, "recipients") or stored.target).split(",")
    return [name.strip().removeprefix(FOLDER_PREFIX) for name in names]


def reply_subject(subject: str) -> str:
    while subject[:3].lower() == "re:":
        subject = subject[3:].lstrip()
    return f"Re: {subject}"
