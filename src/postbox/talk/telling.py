"""Send a message, or answer one."""

from __future__ import annotations

from postbox.errors import Command, Fix, HopLimit, NoRecipients, UsageError
from postbox.model.history import worker_of
from postbox.model.lanes import BOSS
from postbox.model.location import MESSAGES
from postbox.model.message import ALL, POSTBOX, Message, recipients, reply_subject
from postbox.model.names import address_key, display, short_id
from postbox.model.sites import split
from postbox.model.task import Task, field_text
from postbox.model.text import listed
from postbox.model.times import span
from postbox.talk import message_inbox, questions
from postbox.talk.hops import MAX_HOPS, QUIET_MS, Exchange, exchanges
from postbox.talk.recipients import resolve
from postbox.tasks import posting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.context.context import Context
    from postbox.context.reader import Reader
    from postbox.store.attachments import Paths


def tell(
    context: Context,
    sender: Reader,
    targets: list[str],
    body: str,
    *,
    subject: str | None,
    attach: Paths,
    dedupe: bool,
    force: bool,
) -> Message:
    keys = resolve(context, sender, targets, force=force)
    names = (name.strip() for name in targets)
    target = ",".join(name.lower() if split(name)[0].lower() == ALL else name for name in names)
    fields = posting.subject_field(subject)
    return _send(context, sender, target, keys, fields, body, attach, dedupe)


def reply(
    context: Context, sender: Reader, parent: Task | Message, body: str, attach: Paths
) -> Message:
    """Reply to the other party, and acknowledge the parent message.

    The boss may answer anyone's question, and may name the task while only one is open there.
    """
    is_boss = BOSS in sender.source_keys
    asked = _open_questions(context, parent) if is_boss else []
    if len(asked) > 1:
        ids = listed([short_id(question.id) for question in asked[:10]], "or")
        context.store.warn(f"this answers none of its open questions; for that, reply to {ids}")
        return remark(context, sender, parent, _other_party(sender, parent), body, attach)
    parent = asked[0] if asked else parent
    is_mine = isinstance(parent, Message) and not sender.message_keys.isdisjoint(parent.recipients)
    inbox = message_inbox.MessageInbox(context, sender)
    if isinstance(parent, Message) and parent.source == POSTBOX:
        inbox.acknowledge(parent)
        cause = f"{short_id(parent.id)} is from postbox itself, which reads no messages"
        raise NoRecipients(cause, "It is acknowledged, and nothing was sent.", recipients=[])
    keys, link = _other_party(sender, parent), {"in_reply_to": parent.id}
    answer = send_in_thread(context, sender, parent, keys, link, body, attach)
    if isinstance(parent, Message) and is_mine:
        inbox.acknowledge(parent)
    elif asked:
        questions.close_as_answered(context, asked[0])
    return answer


def remark(
    context: Context,
    sender: Reader,
    parent: Task | Message,
    keys: list[str],
    body: str,
    attach: Paths = (),
) -> Message:
    """Write in a thread without answering any of its messages."""
    return send_in_thread(context, sender, parent, keys, {}, body, attach)


def _open_questions(context: Context, parent: Task | Message) -> list[Message]:
    """Those of others that a reply to `parent` could be meant for."""
    return [
        question
        for question in questions.unanswered(context)
        if parent.id == (question.thread if isinstance(parent, Task) else question.id)
        and address_key(question.source or "") != BOSS
    ]


def send_in_thread(
    context: Context,
    sender: Reader,
    parent: Task | Message,
    keys: list[str],
    link: dict[str, Any],
    body: str,
    attach: Paths,
) -> Message:
    thread = parent.thread if isinstance(parent, Message) else parent.id
    fields = {"subject": reply_subject(parent.subject), "thread": thread, **link}
    target = keys[0] if len(keys) == 1 else parent.target
    return _send(context, sender, target, keys, fields, body, attach, False)


def _other_party(sender: Reader, parent: Task | Message) -> list[str]:
    stored = parent._stored if isinstance(parent, Message) else parent
    source = address_key(parent.source or "")
    others = parent.recipients if isinstance(parent, Message) else [address_key(worker_of(parent))]
    # Where both parties share an address, only the session tells them apart.
    by_session = field_text(stored, "source_session") == sender.owner
    if source in sender.source_keys and (by_session or sender.message_keys.isdisjoint(others)):
        return others
    if not source:
        cause = f"{short_id(parent.id)} names no sender"
        raise NoRecipients(cause, Fix("Use ", Command("tell"), "."), recipients=[])
    return [source]


def _send(
    context: Context,
    sender: Reader,
    target: str,
    keys: list[str],
    fields: dict[str, Any],
    body: str,
    attach: Paths,
    dedupe: bool,
) -> Message:
    has_own_subject = "subject" in fields and "thread" not in fields
    if not (posting.accepted_text(context, body) or attach or has_own_subject):
        fix = Fix("Add it: ", Command("tell", "TO", '"TEXT"'))
        raise UsageError("the message has no text", fix)
    ongoing = exchanges(context.store, sender, target, keys)
    if not context.attended and (ended := [exchange for exchange in ongoing if exchange.is_over]):
        raise _end_exchanges(context, sender, ended)

    def is_open(earlier: Task) -> bool:
        return message_inbox.awaits_anyone(context.store, earlier.id, recipients(earlier))

    fields = {**_heading(context, sender.address, sender.owner, target, keys), **fields}
    repeat_test = is_open if dedupe else None
    sent = posting.post(context, MESSAGES, fields, body, attach, is_open=repeat_test)
    for exchange in () if sent.repeated else ongoing:
        exchange.record(afresh=context.attended)
    return Message(sent)


def _heading(
    context: Context, source: str, owner: str, target: str, keys: list[str]
) -> dict[str, Any]:
    fields = posting.heading(context, "message", source, owner)
    return {**fields, "target": target, "recipients": ",".join(keys)}


def _end_exchanges(context: Context, sender: Reader, ended: list[Exchange]) -> HopLimit:
    """Tell the other parties once that the exchange is over, and return the sender's error."""
    cause = f"this exchange has gone back and forth {MAX_HOPS} times, so postbox has ended it"
    fix = f"Do not answer; ask your user. It reopens after {span(QUIET_MS)} of quiet."
    keys = [key for exchange in ended if exchange.is_first_refusal() for key in exchange.others]
    if keys:
        fields = _heading(context, POSTBOX, POSTBOX, keys[0], keys)
        fields["subject"] = f"Your exchange with {display(sender.address)} was ended"
        posting.post(context, MESSAGES, fields, f"{cause.capitalize()}. {fix}", ())
    return HopLimit(cause, f"Nothing was sent. {fix}")
