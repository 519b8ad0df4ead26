"""Follow the whole queue for a person. Nothing is marked as shown, read or delivered."""

from __future__ import annotations

from postbox.model import notices
from postbox.model.location import DONE, MESSAGES, STATES
from postbox.model.notices import Notice
from postbox.news.pending import News
from postbox.pulse import Pulse
from postbox.store import processes, reading, services
from postbox.store.layout import QUARANTINE, SERVICES
from postbox.talk.message_inbox import MessageInbox
from postbox.tasks import activity, listing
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
        self._worker_locks: list[str] = []

    def has_changed(self) -> bool:
        """Whether anything changed since this last returned True. If not, it costs a few stats."""
        context, store = self._context, self._context.store
        is_quiet = self._pulse and self._pulse.is_quiet(context.now_ms())
        if is_quiet and all(map(store.disk.is_locked, self._worker_locks)):
            return False
        self._pulse = pulse = Pulse(context.now_ms())
        for directory in (*STATES, MESSAGES, QUARANTINE, SERVICES):
            pulse.watch(store.path(directory))
        self._worker_locks = processes.held_locks(store)
        for service in services.known(store):
            if service.has_died:
                pulse.wake_at(service.at_ms + services.DEATH_SHOWN_MS)
        activity.watch(context, pulse)
        sweep_in_passing(store, pulse)
        listing.watch_due_times(context, pulse)
        return True

    def news(self) -> list[Notice]:
        """Return the notices that are new since the last call. The first call returns none."""
        context, reader, now_ms = self._context, self._reader, self._context.now_ms()
        news = News(context, reader, self._pulse or Pulse(now_ms))
        inbox = MessageInbox(context, reader)
        pending, unshown = news.pending_notices(of_groups=True), inbox.unshown(self._began_ms)
        # A viewer outside any wired folder has sent nothing, so it is told of every outcome.
        finished = listing.summaries(context, DONE, None) if reader.audience.keys is None else ()
        outcomes = {s.marker: s.location for s in finished if s.changed_ms >= self._began_ms}
        pending = [each for each in pending if each.marker not in outcomes]
        known = self._known
        self._known = {*unshown, *outcomes, *(each.marker for each in pending)}
        if known is None:
            return []
        done = reading.read_all(context.store, (outcomes[m] for m in outcomes if m not in known))
        messages = inbox.read(message_id for message_id in unshown if message_id not in known)
        return [
            *(notices.of_message(message, now_ms) for message in messages),
            *filter(None, (news.notice(each) for each in pending if each.marker not in known)),
            *map(notices.of_outcome, done),
        ]
