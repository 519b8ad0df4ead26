"""The messages in a task's thread that are meant for whoever works on it."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import Reader
from postbox.model.history import worker_of
from postbox.model.location import MESSAGES
from postbox.model.matching import Audience
from postbox.model.message import Message
from postbox.model.task import Claim
from postbox.pulse import Pulse
from postbox.talk.message_inbox import MessageInbox


class TaskMessages:
    """For a worker, which passes them on to its agent."""

    def __init__(self, context: Context, claim: Claim) -> None:
        self._context, self._task_id = context, claim.task_id
        addresses = [worker_of(claim.task), claim.task.target]
        self._reader = Reader(Audience(()), addresses, claim.session, claim.session)
        self._taken: dict[str, Message] = {}
        self._pulse: Pulse | None = None

    def take_all(self) -> list[Message]:
        """The oldest first."""
        self._take(skip_shown=False)
        return sorted(self._taken.values(), key=lambda message: message.id)

    def take_new(self) -> list[Message]:
        """Leaves out an answer that the agent waited for itself. Cheap if nothing has come."""
        is_quiet = self._pulse and self._pulse.is_quiet(self._context.now_ms())
        return [] if is_quiet else self._take(skip_shown=True)

    def acknowledge(self) -> None:
        """Call this only after the run, since a wait by the agent skips what is acknowledged."""
        inbox = MessageInbox(self._context, self._reader)
        for message in self._taken.values():
            inbox.acknowledge(message)

    def _take(self, *, skip_shown: bool) -> list[Message]:
        pulse = Pulse(self._context.now_ms())
        pulse.watch(self._context.store.path(MESSAGES))
        inbox = MessageInbox(self._context, self._reader)
        in_thread = (s for s in inbox.addressed(f"\t{self._task_id}\t") if s.group == self._task_id)
        ids = {summary.location.task_id for summary in in_thread} - self._taken.keys()
        new = list(inbox.read(sorted(ids)))
        for message in new:
            inbox.mark_read(message)
        self._taken.update((message.id, message) for message in new)
        self._pulse = pulse
        return [message for message in new if not (skip_shown and message.id in inbox.shown)]
