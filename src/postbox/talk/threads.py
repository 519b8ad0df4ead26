"""A conversation: a message or a task, and every reply under it."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import needles
from postbox.errors import Command, Fix, NoSuchTask
from postbox.model.location import MESSAGES, Location
from postbox.model.message import Message
from postbox.model.names import is_id, short_id
from postbox.model.task import Task
from postbox.store import finding, reading
from postbox.tasks import listing, moves


def locate(context: Context, typed: str) -> Task | Message:
    item_id = moves.resolve(context, typed)
    return message_at(context, item_id) or moves.locate(context, item_id).task


def locate_message(context: Context, typed: str) -> Message:
    item = locate(context, typed)
    if isinstance(item, Message):
        return item
    short = short_id(item.id)
    fix = Fix("See: ", Command("show", short))
    raise NoSuchTask(f"{short} is a task, not a message", fix, id=item.id)


def whole(context: Context, item: Task | Message) -> list[Task | Message]:
    """Return the item's thread, the oldest first. The root is missing if it was deleted."""
    root_id = item.thread if isinstance(item, Message) else item.id
    root: Task | Message | None = item if item.id == root_id else message_at(context, root_id)
    if root is None and is_id(root_id) and (found := finding.find(context.store, root_id)):
        root = found.task if context.sees(found.task.tenant) else None
    summaries = listing.summaries(context, MESSAGES, needles([root_id]))
    locations = [summary.location for summary in summaries if summary.group == root_id]
    replies = map(Message, reading.read_all(context.store, locations))
    in_order = sorted(replies, key=lambda reply: (reply.created_ms, reply.id))
    return [root, *in_order] if root else [*in_order]


def message_at(context: Context, message_id: str) -> Message | None:
    read = is_id(message_id) and reading.read_at(context.store, Location(MESSAGES, message_id))
    return Message(read[0]) if read and context.sees(read[0].tenant) else None
