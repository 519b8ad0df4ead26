"""The `tell`, `reply`, `ack` and `topic` verbs."""

from __future__ import annotations

from postbox.errors import Command, Fix, UsageError, WaitTimeout
from postbox.model.message import ALL
from postbox.model.names import display, short_id
from postbox.model.text import count, listed
from postbox.model.times import duration_ms, iso, span
from postbox.verbs.spec import Call, Result
from postbox.verbs.texts import files, items, text_of
from postbox.verbs.views import labelled, message_data

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from postbox.model.message import Message
    from postbox.talk.answers import Answer

_MAX_DESCRIBED = 16


def tell(
    call: Call,
    *,
    to: str,
    text: str | None,
    subject: str | None,
    attach: list[str] | None,
    wait: bool,
    timeout: str | None,
    no_dedupe: bool,
    force: bool,
    body_file: str | None,
    source: str | None,
    session: str | None,
) -> Result:
    body = _prepare(call, text, body_file, timeout, session)
    message = call.box.tell(
        items([to]) or (),
        body,
        subject=subject,
        attach=files(call, attach),
        dedupe=not no_dedupe,
        force=force,
        source=source,
        session=session,
    )
    return _sent(call, message, wait, timeout, source, session)


def reply(
    call: Call,
    *,
    item_id: str,
    text: str | None,
    attach: list[str] | None,
    wait: bool,
    timeout: str | None,
    body_file: str | None,
    source: str | None,
    session: str | None,
) -> Result:
    body = _prepare(call, text, body_file, timeout, session)
    message = call.box.reply(
        item_id, body, attach=files(call, attach), source=source, session=session
    )
    return _sent(call, message, wait, timeout, source, session)


def ack(
    call: Call,
    *,
    message_ids: list[str] | None,
    all: bool,
    status: str | None,
    source: str | None,
    session: str | None,
) -> Result:
    if all == bool(message_ids):
        fix = Fix(Command("inbox"), " lists your messages.")
        raise UsageError("ack needs either IDs or --all", fix)
    ids = call.box.unacknowledged(session, source) if all else message_ids or []
    messages = call.box.ack(*ids, status=status, source=source, session=session)
    done = [message.id for message in messages]
    line = f"Acknowledged {count(len(done), 'message')}."
    return Result(lambda: {"ok": True, "acknowledged": done}, lambda: [line])


def topic(
    call: Call, *, action: str, pattern: str | None, source: str | None, session: str | None
) -> Result:
    box, action = call.box, action.lower()
    if action == "list":
        topics = box.topics(pattern)
        lines = [f"#{name}: {listed(keys)}" for name, keys in topics.items()]
        return Result(lambda: {"topics": topics}, lambda: lines or ["Nobody has joined a topic."])
    if action not in ("join", "leave") or pattern is None:
        fix = "Write join PATTERN, leave PATTERN or list; quote a pattern that has # or *."
        raise UsageError("topic needs an action and a pattern", fix)
    box.introduce(session)
    changed = (box.join if action == "join" else box.leave)(pattern, source=source, session=session)
    name = f"#{pattern.lstrip('#')}"
    line = f"You get {name} from now on." if action == "join" else f"You no longer get {name}."
    if name[1:].lower() == ALL:
        line = f"Every agent gets {ALL}, so it is neither joined nor left."
    elif action == "leave" and not changed:
        call.warn(f"you had not joined {name}; postbox topic list shows the patterns")
    return Result(lambda: {"ok": True, "topic": name[1:], "changed": changed}, lambda: [line])


def answered(answers: list[Answer]) -> Result:
    def data() -> dict[str, Any]:
        return {
            "ok": True,
            "replies": [message_data(answer.reply) for answer in answers if answer.reply],
            "acknowledged": sorted({key for answer in answers for key in answer.acknowledged}),
        }

    def lines() -> Iterator[str]:
        for answer in answers:
            if got := answer.reply:
                yield labelled(f"REPLY {short_id(got.id)} from {display(got.source)}", got.body)
            else:
                yield f"{listed(answer.acknowledged)} acknowledged {short_id(answer.message.id)}."

    return Result(data, lines)


def _prepare(
    call: Call, text: str | None, body_file: str | None, timeout: str | None, session: str | None
) -> str:
    if timeout is not None:
        duration_ms(timeout)  # Reject an invalid timeout before anything is sent.
    call.box.introduce(session)
    return text_of(call, text, body_file)


def _sent(
    call: Call,
    message: Message,
    wait: bool,
    timeout: str | None,
    source: str | None,
    session: str | None,
) -> Result:
    box, short, keys = call.box, short_id(message.id), message.recipients
    seen = {key: box.last_seen_ms(key) for key in keys} if len(keys) <= _MAX_DESCRIBED else {}
    if len(keys) == 1 and box.takes_only_tasks(keys[0]):
        fix = "Use send, with --after ID to follow up a task."
        call.warn(f"{keys[0]} is a model-driven agent, which reads no messages. {fix}")
    data = {
        "ok": True,
        "id": message.id,
        "thread": message.thread,
        "recipients": keys,
        "lastSeen": {key: at_ms and iso(at_ms) for key, at_ms in seen.items()},
        "path": message.path,
        "repeated": message.repeated,
    }
    if wait or timeout is not None:
        hint = f"It was sent; to go on waiting: postbox wait {short}"
        try:
            result = answered(
                box.wait_for_answer(message.id, timeout=timeout, source=source, session=session)
            )
        except KeyboardInterrupt:
            call.warn(f"interrupted. {hint}")
            raise
        except WaitTimeout as error:
            error.fix, error.details["id"] = hint, message.id
            raise
        return Result(lambda: {**data, **result.data()}, result.lines)

    def lines() -> Iterator[str]:
        ages = {key: box.now_ms() - at_ms for key, at_ms in seen.items() if at_ms}
        names = [k + (f" (last seen {span(ages[k])} ago)" if k in ages else "") for k in keys]
        if message.repeated:
            yield f"{short} said the same, and still waits for {listed(names)}."
        else:
            yield f"Sent {short} to {listed(names)}."

    return Result(lambda: data, lines)
