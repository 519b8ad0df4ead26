"""A Mailbox's methods for messages, topics and agents."""

from __future__ import annotations

from postbox.mailbox.base import Base, optional_ms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from postbox.model.message import Message
    from postbox.model.task import Task
    from postbox.model.times import Duration
    from postbox.store.attachments import Paths
    from postbox.talk.answers import Answer
    from postbox.talk.who import Agent


class Conversation(Base):
    def tell(
        self,
        to: str | Iterable[str],
        body: str = "",
        *,
        subject: str | None = None,
        attach: Paths = (),
        dedupe: bool = True,
        force: bool = False,
        source: str | None = None,
        session: str | None = None,
    ) -> Message:
        """Send a message to names, `#topic`, `@role` or `all`. Raises NoRecipients or HopLimit."""
        from postbox.talk import telling

        with self._guard:
            targets = to.split(",") if isinstance(to, str) else list(to)
            return telling.tell(
                self._context,
                self._reader(session, source),
                targets,
                body,
                subject=subject,
                attach=attach,
                dedupe=dedupe,
                force=force,
            )

    def reply(
        self,
        item_id: str,
        body: str = "",
        *,
        attach: Paths = (),
        source: str | None = None,
        session: str | None = None,
    ) -> Message:
        """Answer a message, which acknowledges it, or write to a task's other party."""
        from postbox.talk import telling, threads

        with self._guard:
            parent = threads.locate(self._context, item_id)
            return telling.reply(self._context, self._reader(session, source), parent, body, attach)

    def ack(
        self,
        *message_ids: str,
        status: str | None = None,
        source: str | None = None,
        session: str | None = None,
    ) -> list[Message]:
        """Acknowledge messages, which removes them from the inbox. Their senders can see this.

        A `status`, such as "declined", reaches each sender as a reply that has `ack_status`.
        """
        from postbox.talk import acknowledging, threads

        with self._guard:
            reader = self._reader(session, source)
            messages = [threads.locate_message(self._context, typed) for typed in message_ids]
            acknowledging.acknowledge(self._context, reader, messages, status)
            return messages

    def thread(self, item_id: str) -> list[Task | Message]:
        """The whole conversation that a task or a message is part of, the oldest first."""
        from postbox.talk import threads

        with self._guard:
            return threads.whole(self._context, threads.locate(self._context, item_id))

    def receipts(self, message_id: str) -> dict[str, str]:
        """For each recipient: `sent`, `read` or `acknowledged`."""
        from postbox.talk import message_inbox, threads

        with self._guard:
            message = threads.locate_message(self._context, message_id)
            return message_inbox.receipts(self._context.store, message)

    def wait_for_answer(
        self,
        *message_ids: str,
        any: bool = False,
        timeout: Duration | None = None,
        source: str | None = None,
        session: str | None = None,
    ) -> list[Answer]:
        """Wait for a reply or acknowledgement to each message, or to `any`. Raises WaitTimeout."""
        from postbox.talk import answers, threads

        with self._guard:
            messages = (threads.locate_message(self._context, typed) for typed in message_ids)
            asked = list({message.id: message for message in messages}.values())
            reader, timeout_ms = self._reader(session, source), optional_ms(timeout)
            return answers.for_messages(self._context, reader, asked, timeout_ms, first=any)

    def join(self, pattern: str, *, source: str | None = None, session: str | None = None) -> bool:
        """Subscribe to the topics that match. Returns False if already subscribed."""
        from postbox.talk import topics

        with self._guard:
            return topics.join(self._context, self._reader(session, source), pattern)

    def leave(self, pattern: str, *, source: str | None = None, session: str | None = None) -> bool:
        """Unsubscribe from a pattern. Returns False if there was no such subscription."""
        from postbox.talk import topics

        with self._guard:
            return topics.leave(self._context, self._reader(session, source), pattern)

    def topics(self, pattern: str | None = None) -> dict[str, list[str]]:
        """Map each subscribed pattern to its subscribers; `pattern` keeps those that overlap it."""
        from postbox.talk import topics

        with self._guard:
            self._context.open()
            return topics.subscriptions(self._context.store, pattern)

    def register(
        self,
        name: str | None = None,
        *,
        harness: str | None = None,
        description: str | None = None,
        session: str | None = None,
    ) -> Agent:
        """Register the caller as an agent. A `name` becomes its session's address."""
        from postbox.talk import who

        with self._guard:
            self._context.store.prepare()
            return who.register(self._context, self._reader(session), name, harness, description)

    def unregister(self, name: str | None = None, *, session: str | None = None) -> str:
        """Forget an agent, by default the caller, but keep its inbox. Returns its address."""
        from postbox.talk import who

        with self._guard:
            return who.remove(self._context, self._reader(session), name)

    def who(self) -> list[Agent]:
        """The known agents, when each was last seen and what it holds."""
        from postbox.talk import who

        with self._guard:
            self._context.open()
            return who.everyone(self._context)
