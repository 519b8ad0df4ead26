"""Topics. A subscription may have wildcards: `*` is any text and `?` one character."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.model.matching import glob_matches
from postbox.model.message import ALL, TOPIC
from postbox.model.names import address_key, check_name
from postbox.store import agents, audit, topics
from postbox.talk import who

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.context.reader import Reader
    from postbox.store.layout import Store


def check_pattern(typed: str) -> str:
    pattern = address_key(check_name(typed.strip().removeprefix(TOPIC), "a topic", who.MAX_BYTES))
    if "," in pattern or " " in pattern:
        raise UsageError(f'"{typed}" cannot be a topic', "Use no comma or space.")
    return pattern


def join(context: Context, reader: Reader, typed: str) -> bool:
    pattern, key = check_pattern(typed), address_key(who.check_agent(reader.address))
    who.make_known(context, reader.address)
    if joined := pattern != ALL and topics.join(context.store, pattern, key):
        audit.record(context.store, "join", reader.owner, reader.address, topic=pattern)
    return joined


def leave(context: Context, reader: Reader, typed: str) -> bool:
    pattern = check_pattern(typed)
    if left := topics.leave(context.store, pattern, address_key(reader.address)):
        audit.record(context.store, "leave", reader.owner, reader.address, topic=pattern)
    return left


def subscriptions(store: Store, typed: str | None) -> dict[str, list[str]]:
    asked = "*" if typed is None else check_pattern(typed)
    wanted = (p for p in topics.patterns(store) if covers(asked, p) or covers(p, asked))
    return {pattern: keys for pattern in wanted if (keys := topics.subscribers(store, pattern))}


def listeners(store: Store, typed: str) -> list[str]:
    topic = check_pattern(typed)
    if "*" in topic or "?" in topic:
        raise UsageError(f"{typed} has a wildcard", "Send to one topic; subscribers use wildcards.")
    if topic == ALL:
        return agents.keys(store)
    matching = (p for p in topics.patterns(store) if covers(p, topic))
    return sorted({key for pattern in matching for key in topics.subscribers(store, pattern)})


def covers(pattern: str, topic: str) -> bool:
    return glob_matches(pattern.replace("*", "**"), topic)
