"""Wait for a reply to a message, its acknowledgement, or a question about a task."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import Reader, needles
from postbox.model.lanes import BOSS
from postbox.model.location import MESSAGES
from postbox.model.message import Message
from postbox.model.names import address_key, short_id
from postbox.model.sites import split
from postbox.model.summary import Summary
from postbox.model.task import Task, field_text
from postbox.model.text import listed
from postbox.pulse import Pulse
from postbox.store import stamps
from postbox.store.receipts import Receipts
from postbox.talk import threads
from postbox.talk.message_inbox import MessageInbox
from postbox.tasks import listing, waiting


class Answer:
    """The response to `message`: a `reply`, or else only the addresses that `acknowledged` it."""

    __slots__ = ("acknowledged", "message", "reply")

    def __init__(self, message: Message, reply: Message | None, acknowledged: list[str]) -> None:
        self.message = message
        self.reply = reply
        self.acknowledged = acknowledged

    def __repr__(self) -> str:
        return f"<Answer to {short_id(self.message.id)}>"


def for_messages(
    context: Context,
    reader: Reader,
    messages: list[Message],
    timeout_ms: int | None,
    *,
    first: bool,
) -> list[Answer]:
    inbox, answers = MessageInbox(context, reader), {}
    asked = Receipts.of_questions(context.store)
    for earlier_looks, pulse in enumerate(waiting.polls(context, timeout_ms)):
        reader.watch(context, pulse, stamps.ACKS)
        for message in messages:
            if message.id in answers:
                continue
            if answer := _answer(context, inbox, message):
                answers[message.id] = answer
                asked.discard(message.id)
            elif not earlier_looks:
                # It is marked only once, so that a question which a person has dismissed stays so.
                asked.take(message.id)
        if len(answers) == len(messages) or (first and answers):
            for answer in answers.values():
                if answer.reply:
                    _mark_received(inbox, answer.reply)
                else:
                    inbox.shown.add(_marker(answer.message, answer.acknowledged))
            return [answers[message.id] for message in messages if message.id in answers]
    pending = [message.id for message in messages if message.id not in answers]
    names = listed([short_id(message_id) for message_id in pending[:10]])
    raise waiting.timed_out(f"nobody answered {names}", timeout_ms, pending=pending)


def for_tasks(
    context: Context,
    reader: Reader,
    awaited: waiting.Awaited,
    timeout_ms: int | None,
    *,
    first: bool,
) -> tuple[list[Task], list[Message]]:
    """A worker's question also ends the wait; otherwise each side would wait for the other."""
    inbox = MessageInbox(context, reader)
    asked: list[str] = []

    def is_asked(pulse: Pulse) -> bool:
        reader.watch(context, pulse)
        asked[:] = sorted(
            summary.location.task_id
            for summary in inbox.addressed()
            if summary.group in awaited
            and f"{summary.location.task_id}.waited" not in inbox.shown
            and (inbox.is_open(summary) or _is_acked_unanswered(context, inbox, summary))
        )
        return bool(asked)

    ended = waiting.for_tasks(context, reader, awaited, timeout_ms, first=first, interrupt=is_asked)
    questions = list(inbox.read(asked))
    for question in questions:
        _mark_received(inbox, question)
        inbox.shown.add(f"{question.id}.waited")
    return ended, questions


def _is_acked_unanswered(context: Context, inbox: MessageInbox, question: Summary) -> bool:
    """True if another session at this address acknowledged the question, and nobody answered."""
    if question.location.task_id in inbox.shown:
        return False
    thread = listing.summaries(context, MESSAGES, needles([question.group]))
    return all(summary.location.task_id <= question.location.task_id for summary in thread)


def _answer(context: Context, inbox: MessageInbox, message: Message) -> Answer | None:
    # Read acknowledgements first: a reply is written before its acknowledgement, so none is missed.
    acknowledged = [
        key
        for key in message.recipients
        if message.id in Receipts.acknowledged_by(context.store, key)
    ]
    later = sorted(
        summary.location.task_id
        for summary in inbox.addressed(f"\t{message.thread}\t")
        if summary.group == message.thread
        and (inbox.is_open(summary) or summary.location.task_id not in inbox.shown)
    )
    replies = [reply for reply in inbox.read(later) if _answers(context, inbox, reply, message)]
    if replies:
        unshown = (reply for reply in replies if reply.id not in inbox.shown)
        return Answer(message, next(unshown, replies[0]), acknowledged)
    # An acknowledgement ends only one wait, so that the next wait can be for a reply.
    if acknowledged and _marker(message, acknowledged) not in inbox.shown:
        return Answer(message, None, acknowledged)
    return None


def _answers(context: Context, inbox: MessageInbox, reply: Message, message: Message) -> bool:
    """A recipient's later reply counts too, since it may have replied to the thread's root."""
    if reply.in_reply_to == message.id:
        return True
    session = field_text(reply._stored, "source_session")
    writer = {address_key(name) for name in (reply.source or "", f"session:{session}")}
    if writer.isdisjoint(message.recipients) or reply.id < message.id:
        return False
    # The person at a board, here or on another site, means exactly what the reply names.
    is_exact = split(address_key(reply.source or ""))[0] == BOSS
    if not reply.in_reply_to:
        return not is_exact
    other = threads.message_at(context, reply.in_reply_to)
    if not other or address_key(other.source or "") != address_key(message.source or ""):
        return True
    return not is_exact and _was_answered_before(inbox, other, message)


def _was_answered_before(inbox: MessageInbox, other: Message, message: Message) -> bool:
    """If so, a further reply to `other` has most likely only used an old id."""
    ids = (summary.location.task_id for summary in inbox.addressed(f"\t{message.thread}\t"))
    between = inbox.read(each for each in ids if other.id < each < message.id)
    return any(earlier.in_reply_to == other.id for earlier in between)


def _marker(message: Message, acknowledged: list[str]) -> str:
    return f"{message.id}.{len(acknowledged)}.acked"


def _mark_received(inbox: MessageInbox, message: Message) -> None:
    inbox.shown.add(message.id)
    inbox.mark_read(message)
