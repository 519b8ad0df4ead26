"""What waits for one reader, in a few numbers, and a pulse that tells when they may be out of date.

Nothing is marked as shown, read or delivered, and the reader is not recorded as present.
"""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import Reader, target_needles
from postbox.model.location import DEAD, DONE, MESSAGES, READY, STATES
from postbox.model.names import file_key
from postbox.model.progress import LANDING
from postbox.model.summary import Summary
from postbox.model.times import SECOND
from postbox.pulse import Pulse
from postbox.store import layout, stamps
from postbox.store.receipts import Receipts
from postbox.talk.message_inbox import MessageInbox
from postbox.tasks import activity, leases, listing
from postbox.tasks.delivery import Deliveries
from postbox.tasks.obstacles import Obstacles
from postbox.tasks.status import status
from postbox.tasks.sweeping import sweep_in_passing

# A worker's death changes no file, so what depends on a worker is looked at again this often.
RECHECK_MS = 10 * SECOND
_DIRECTORIES = (
    *(*STATES, MESSAGES, layout.QUARANTINE, layout.SESSIONS),
    *(layout.SERVICES, layout.PAUSES, layout.SCHEDULES),
)


class Glance:
    """`ready`, `messages` and `outcomes` count what the reader can claim, or has not yet seen."""

    def __init__(self, context: Context, session: str | None, pulse: Pulse) -> None:
        """Each path is added to `pulse` before it is read, so that no change can slip between."""
        self._context, self._store, self._pulse = context, context.store, pulse
        for directory in _DIRECTORIES:
            pulse.watch(self._store.path(directory))
        self._reader = reader = Reader.of(context, session)
        # Newly planned due work is announced by this stamp alone.
        stamps.make(self._store, stamps.EVERYONE)
        pulse.watch(stamps.path_to(self._store, stamps.EVERYONE))
        activity.watch(context, pulse)
        context.start_due_work(pulse)
        sweep_in_passing(self._store, pulse)
        self._obstacles = Obstacles(self._store, pulse)
        listing.watch_due_times(context, pulse)
        self.address = reader.address
        self.ready = self._count_ready()
        self.messages = self._count_messages()
        self.outcomes = self._count_outcomes()
        self.held = leases.held_by(context, reader.owner)
        overview = status(context, session, None)
        if overview.progress[LANDING]:
            pulse.wake_at(pulse.taken_ms + RECHECK_MS)
        self.attention = overview.attention

    def _count_ready(self) -> int:
        audience = self._reader.audience
        return sum(
            audience.accepts(summary.target)
            and not (summary.awaits_landing or self._obstacles.before(summary))
            for summary in listing.summaries(self._context, READY, target_needles(audience))
        )

    def _count_messages(self) -> int:
        keys = self._reader.message_keys
        for key in keys:
            self._watch_receipts(layout.READ, key)
            self._watch_receipts(layout.ACKED, key)
        read = [Receipts.read_by(self._store, key) for key in keys]
        waiting = MessageInbox(self._context, self._reader).waiting()
        return sum(not any(message_id in each for each in read) for message_id in waiting)

    def _count_outcomes(self) -> int:
        """The dead are watched too, as one stays in `attention` until its sender has seen it."""
        reader, deliveries = self._reader, Deliveries(self._store)

        def is_unseen(summary: Summary) -> bool:
            if not reader.sent(summary):
                return False
            self._watch_receipts(layout.DELIVERED, summary.source_key)
            return deliveries.is_owed(summary, summary.marker, 0)

        wanted, question = reader.sent_needles(), ("unseen", reader.owner)
        return sum(
            state == DONE
            for state in (DONE, DEAD)
            for _ in listing.outstanding(self._context, state, wanted, is_unseen, question)
        )

    def _watch_receipts(self, directory: str, key: str) -> None:
        self._pulse.watch(self._store.path(directory, file_key(key)))
