"""What several parts of one answer need to know of the mailbox. Each is worked out at most once."""

from __future__ import annotations

import re
from functools import cached_property

from postbox.desk import Desk
from postbox.model.lanes import BOSS
from postbox.model.location import DOING, TODO
from postbox.model.message import Message
from postbox.model.names import address_key
from postbox.news.message_cache import MessageCache
from postbox.news.overview import Overview, Row
from postbox.talk import questions
from postbox.talk.who import Agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.store.services import Service

MAX_MESSAGES = 500
# One that ends a sentence, unlike that of a URL.
_QUESTION_MARK = re.compile(r"\?(?![\w=&?.])|\uff1f")


class Facts:
    def __init__(self, desk: Desk, overview: Overview, messages: MessageCache) -> None:
        self._desk, self._overview, self._messages = desk, overview, messages

    @cached_property
    def lanes(self) -> dict[str, list[Row]]:
        return self._overview.rows()

    @cached_property
    def rows(self) -> list[Row]:
        return [row for rows in self.lanes.values() for row in rows]

    @cached_property
    def stuck_ids(self) -> set[str]:
        return self._overview.stuck_ids(self.rows)

    @cached_property
    def thread_texts(self) -> dict[str, str]:
        return self._messages.thread_texts()

    @cached_property
    def agents(self) -> list[Agent]:
        return self._desk.who()

    @cached_property
    def services(self) -> list[Service]:
        return self._desk.services()

    @cached_property
    def orphaned_addresses(self) -> set[str]:
        """The keys of those whose worker has died, and at which no other session is open."""
        if not (keys := {key for each in self.services if each.has_died for key in each.addresses}):
            return keys
        return keys - {address_key(agent.address) for agent in self.agents if agent.sessions}

    @cached_property
    def questions(self) -> dict[str, Message]:
        """Those whose senders wait for an answer, from the boss or from anyone else, by id."""
        if not (asked := questions.unanswered(self._desk.context)):
            return {}
        # An agent that has finished its task no longer waits for what it asked about it.
        ended = {
            row.id: row.summary.changed_ms for row in self.rows if row.lane not in (TODO, DOING)
        }
        return {
            question.id: question
            for question in asked
            if address_key(question.source or "") != BOSS
            and question.created_ms > ended.get(question.thread, 0)
        }

    @cached_property
    def mail_ids(self) -> list[str]:
        """The messages to the boss that have not been acknowledged, the oldest first."""
        return self._desk.unacknowledged(BOSS)

    @cached_property
    def open_messages(self) -> dict[str, Message]:
        """What the boss can answer, by id: the questions, and then the newest mail."""
        mail = self._messages.messages(self.mail_ids[::-1][:MAX_MESSAGES])
        return self.questions | {message.id: message for message in mail}

    def has_died(self, session: str) -> bool:
        dead = (service.process for service in self.services if service.has_died)
        return session.rpartition(".")[0] in dead

    def is_question(self, message: Message) -> bool:
        """An agent in a terminal may ask and then end its turn, with no wait."""
        return message.id in self.questions or bool(_QUESTION_MARK.search(message.body))
