"""A conversation: a message or a task, and every reply under it."""

from __future__ import annotations

from postbox.context.reader import needles
from postbox.errors import NoSuchTask
from postbox.model.location import MESSAGES, Location
from postbox.model.message import Message
from postbox.model.names import is_id, short_id
from postbox.store import finding, reading
from postbox.tasks import listing, moves

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.model.task import Task


def locate(queue: Context, typed: str) -> Task | Message:
    item_id = moves.resolve(queue, typed)
    return _message(queue, item_id) or moves.locate(queue, item_id).task


def locate_message(queue: Context, typed: str) -> Message:
    item = locate(queue, typed)
    if isinstance(item, Message):
        return item
    short = short_id(item.id)
    raise NoSuchTask(f"{short} is a task, not a message", f"See: postbox show {short}", id=item.id)


def whole(queue: Context, item: Task | Message) -> list[Task | Message]:
    """The oldest first. Its beginning is missing if that was deleted."""
    root_id = item.thread if isinstance(item, Message) else item.id
    root: Task | Message | None = item if item.id == root_id else _message(queue, root_id)
    if root is None and is_id(root_id) and (found := finding.find(queue.store, root_id)):
        root = found.task if queue.sees(found.task.tenant) else None
    summaries = listing.summaries(queue, MESSAGES, needles([root_id]))
    places = [summary.place for summary in summaries if summary.group == root_id]
    replies = map(Message, reading.read_all(queue.store, places))
    in_order = sorted(replies, key=lambda reply: (reply.created_ms, reply.id))
    return [root, *in_order] if root else [*in_order]


def _message(queue: Context, message_id: str) -> Message | None:
    read = is_id(message_id) and reading.read_at(queue.store, Location(MESSAGES, message_id))
    return Message(read[0]) if read and queue.sees(read[0].tenant) else None
