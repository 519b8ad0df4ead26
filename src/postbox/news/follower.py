"""Follow the whole queue for a person. Nothing is marked as shown, read or delivered."""

from __future__ import annotations

from postbox.model import notices
from postbox.model.location import CLAIMED, DONE, MESSAGES, READY, STATES
from postbox.model.notices import Notice
from postbox.news.pending import News
from postbox.pulse import Pulse
from postbox.store import reading
from postbox.store.layout import QUARANTINE, SERVICES
from postbox.talk.message_inbox import MessageInbox
from postbox.tasks import listing
from postbox.tasks.sweeping import sweep_in_passing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.context.reader import Reader


class Follower:
    def __init__(self, context: Context, reader: Reader) -> None:
        self._context, self._reader = context, reader
        self._began_ms = context.now_ms()
        self._pulse: Pulse | None = None
        self._known: set[str] | None = None

    def has_changed(self) -> bool:
        """Since the last time that it had. While nothing does, this only reads a few times."""
        context, store = self._context, self._context.store
        if self._pulse and self._pulse.is_quiet(context.now_ms()):
            return False
        self._pulse = pulse = Pulse(context.now_ms())
        for room in (*STATES, MESSAGES, QUARANTINE, SERVICES):
            pulse.watch(store.path(room))
        sweep_in_passing(store, pulse)
        for state in (READY, CLAIMED):
            for summary in listing.summaries(context, state, None):
                if summary.due_ms > pulse.taken_ms:
                    pulse.wake_at(summary.due_ms)
        return True

    def news(self) -> list[Notice]:
        """What its sessions would be told, and has come since the last call; at first, nothing."""
        context, reader, now_ms = self._context, self._reader, self._context.now_ms()
        look, mail = (
            News(context, reader, self._pulse or Pulse(now_ms)),
            MessageInbox(context, reader),
        )
        pending_notices, letters = look.pending_notices(), mail.unshown(self._began_ms)
        # Someone who looks on from no folder sent nothing, and hears of every outcome.
        finished = listing.summaries(context, DONE, None) if reader.audience.keys is None else ()
        outcomes = {s.marker: s.location for s in finished if s.changed_ms >= self._began_ms}
        pending_notices = [lead for lead in pending_notices if lead.marker not in outcomes]
        known, self._known = (
            self._known,
            {*letters, *outcomes, *(lead.marker for lead in pending_notices)},
        )
        if known is None:
            return []
        done = reading.read_all(context.store, (outcomes[m] for m in outcomes if m not in known))
        messages = mail.read(letter for letter in letters if letter not in known)
        return [
            *(notices.of_message(message, now_ms) for message in messages),
            *filter(
                None, (look.notice(lead) for lead in pending_notices if lead.marker not in known)
            ),
            *map(notices.of_outcome, done),
        ]
