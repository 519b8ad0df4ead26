"""Questions: the messages whose senders have waited for an answer, and have not had one."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.model.location import MESSAGES, Location
from postbox.model.message import Message
from postbox.model.names import is_id
from postbox.store import reading
from postbox.store.receipts import Receipts


def unanswered(context: Context) -> list[Message]:
    """The oldest first. A question stays open after its wait has timed out."""
    store = context.store
    ids = sorted(filter(is_id, Receipts.of_questions(store).markers()))
    asked = map(Message, reading.read_all(store, (Location(MESSAGES, each) for each in ids)))
    return [
        question
        for question in asked
        if not any(question.id in Receipts.acknowledged_by(store, k) for k in question.recipients)
    ]


def dismiss(context: Context, question: Message) -> None:
    """Leave the question to whoever was asked. Its sender goes on waiting."""
    Receipts.of_questions(context.store).discard(question.id)


def close_as_answered(context: Context, question: Message) -> None:
    """After a third party's answer, so that the one who was asked does not give a second."""
    dismiss(context, question)
    if len(question.recipients) == 1:
        Receipts.acknowledged_by(context.store, question.recipients[0]).take(question.id)
