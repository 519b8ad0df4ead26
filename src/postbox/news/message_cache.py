"""Messages for a long-running reader. One never changes, so it need not be read twice."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.model.location import MESSAGES, Location, location_named
from postbox.model.message import Message
from postbox.store import reading
from postbox.tasks.searching import searched_text

_MAX_KEPT_REPLY_LENGTH = 65_536


class MessageCache:
    def __init__(self, context: Context) -> None:
        self._store = context.store
        self._replies: dict[str, tuple[str, str] | None] = {}
        self._messages: dict[str, Message] = {}

    def messages(self, ids: list[str]) -> list[Message]:
        """Only those of the last call are kept."""
        unread = (Location(MESSAGES, each) for each in ids if each not in self._messages)
        known = self._messages | {t.id: Message(t) for t in reading.read_all(self._store, unread)}
        self._messages = {each: known[each] for each in ids if each in known}
        return list(self._messages.values())

    def thread_texts(self) -> dict[str, str]:
        """What a search can find in each thread's replies, by the id of the thread."""
        store, known = self._store, self._replies

        def read(name: str) -> tuple[str, str] | None:
            location = location_named(MESSAGES, name)
            if not (location and (stored := reading.read_listed(store, location))):
                return None
            return Message(stored).thread, searched_text(stored)[:_MAX_KEPT_REPLY_LENGTH]

        names = store.disk.names(store.path(MESSAGES))
        self._replies = {name: known[name] if name in known else read(name) for name in names}
        threads: dict[str, list[str]] = {}
        for thread, text in filter(None, self._replies.values()):
            threads.setdefault(thread, []).append(text)
        return {thread: "\n".join(texts) for thread, texts in threads.items()}
