"""One reader's messages, and the receipts that say who has read and acknowledged what."""

from __future__ import annotations

from postbox.errors import Command, Fix, NoSuchTask
from postbox.model.location import MESSAGES, Location
from postbox.model.message import Message
from postbox.model.names import short_id
from postbox.model.times import HOUR
from postbox.store import audit, reading, stamps
from postbox.store.receipts import Receipts
from postbox.store.sites import outbound
from postbox.tasks import listing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from postbox.context.context import Context
    from postbox.context.reader import Reader
    from postbox.model.summary import Summary
    from postbox.store.layout import Store

# For this long, a message that one session acknowledged is still shown to other open sessions.
_FRESH_MS = HOUR


class MessageInbox:
    def __init__(self, context: Context, reader: Reader) -> None:
        self._context, self._store, self._reader = context, context.store, reader
        keys = reader.message_keys
        self._acknowledged = {key: Receipts.acknowledged_by(context.store, key) for key in keys}
        self._needles = [f",{key}," for key in keys]
        self.shown = Receipts.of_session(context.store, reader.session)

    def addressed(self, needle: str = "") -> Iterator[Summary]:
        """The reader's messages in no order, except those that its own session wrote."""
        found = listing.summaries(self._context, MESSAGES, [needle] if needle else self._needles)
        return filter(self._is_addressed, found)

    def _is_addressed(self, summary: Summary) -> bool:
        reader = self._reader
        return not (reader.wrote(summary) or reader.message_keys.isdisjoint(summary.recipients))

    def _ids(
        self, test: Callable[[Summary], bool], name: str, deadline: float | None = None
    ) -> list[str]:
        def is_wanted(summary: Summary) -> bool:
            return self._is_addressed(summary) and test(summary)

        question = name, self._reader.session
        found = listing.outstanding(
            self._context, MESSAGES, self._needles, is_wanted, question, deadline
        )
        return sorted(summary.location.task_id for summary in found)

    def is_open(self, summary: Summary) -> bool:
        keys = self._reader.message_keys.intersection(summary.recipients)
        return any(summary.location.task_id not in self._acknowledged[key] for key in keys)

    def waiting(self, *, unseen: bool = False) -> list[str]:
        """The ids of the unacknowledged messages, the oldest first, or of those not yet shown."""
        return [i for i in self._ids(self.is_open, "waiting") if not (unseen and i in self.shown)]

    def unshown(self, open_since_ms: int | None = None, deadline: float | None = None) -> list[str]:
        fresh_ms = max(open_since_ms or self._context.now_ms(), self._context.now_ms() - _FRESH_MS)

        def is_unshown(summary: Summary) -> bool:
            is_news = summary.changed_ms > fresh_ms or self.is_open(summary)
            return is_news and summary.location.task_id not in self.shown

        return self._ids(is_unshown, f"unshown since {open_since_ms}", deadline)

    def read(self, ids: Iterable[str]) -> Iterator[Message]:
        return map(Message, reading.read_all(self._store, (Location(MESSAGES, i) for i in ids)))

    def listed(self, ids: Iterable[str], *, mark: bool, deliver: bool = True) -> Iterator[Message]:
        """`mark` records each message as shown to the session, and `deliver` as read."""
        for message in self.read(ids):
            if not mark or self.shown.take(message.id):
                yield message
                if deliver:
                    self.mark_read(message)

    def mark_read(self, message: Message) -> None:
        for key in self._reader.message_keys.intersection(message.recipients):
            Receipts.read_by(self._store, key).add(message.id)

    def require_addressed(self, message: Message) -> frozenset[str]:
        """Return the reader's keys among the message's recipients."""
        keys = self._reader.message_keys.intersection(message.recipients)
        if not keys:
            cause = f"{short_id(message.id)} is not in your inbox: it went to {message.target}"
            raise NoSuchTask(cause, Fix(Command("inbox"), " lists your messages."), id=message.id)
        return keys

    def acknowledge(self, message: Message) -> bool:
        """Return False if the message was already acknowledged."""
        reader, keys = self._reader, self.require_addressed(message)
        written = [self._acknowledged[key].write(message.id) for key in keys]
        self.shown.take(message.id)
        outbound.mark_if_remote(self._store, message._stored)
        if any(written):
            stamps.touch(self._store, [stamps.ACKS])
            facts = {"id": message.id, "tenant": message._stored.tenant}
            audit.record(self._store, "ack", reader.owner, reader.address, **facts)
        return any(written)


def receipts(store: Store, message: Message) -> dict[str, str]:
    """`sent`, `read` or `acknowledged`, for each recipient."""
    return {key: _receipt_status(store, key, message.id) for key in message.recipients}


def awaits_anyone(store: Store, message_id: str, recipients: Iterable[str]) -> bool:
    return any(message_id not in Receipts.acknowledged_by(store, key) for key in recipients)


def _receipt_status(store: Store, key: str, message_id: str) -> str:
    if message_id in Receipts.acknowledged_by(store, key):
        return "acknowledged"
    return "read" if message_id in Receipts.read_by(store, key) else "sent"
