"""Decide when to wake an idle session, and whether its last wake-up achieved anything."""

from __future__ import annotations

from itertools import islice

from postbox.context.reader import Reader
from postbox.errors import PostboxError
from postbox.model import notices
from postbox.model.history import last_claim
from postbox.model.location import DEAD, DONE, READY
from postbox.model.message import POSTBOX, Message
from postbox.model.names import file_key
from postbox.model.task import Task, field_text
from postbox.news.pending import News, PendingNotice
from postbox.store import presence
from postbox.store.layout import WOKEN
from postbox.store.receipts import Receipts
from postbox.store.wake_turns import WakeTurns
from postbox.talk import message_inbox, threads
from postbox.tasks import leases
from postbox.tasks.active_pauses import ActivePauses
from postbox.tasks.sweeping import sweep_in_passing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.context.context import Context
    from postbox.model.summary import Summary
    from postbox.pulse import Pulse

# The results of a wake-up: it advanced a task, only dealt with messages, or did neither.
WORK, TALK, NOTHING = "work", "talk", "nothing"
# These ask nothing of the session, so they wait for its next prompt.
_QUIET_KINDS = (notices.LOST, notices.RETURNED, notices.MOVED, notices.IDLE)
_MAX_REASONS = 100


class Reason:
    """A reason to wake. `marker` names the item's revision; `turn` is the wake turn, once taken."""

    def __init__(self, kind: str, item: str, marker: str, turn: str = "") -> None:
        self.kind = kind
        self.item = item
        self.marker = marker
        self.turn = turn


class WakeCheck:
    """One check for an idle session. It marks nothing as shown; the prompt's hook does that."""

    def __init__(self, context: Context, session: str | None, pulse: Pulse) -> None:
        self._context, self._pulse = context, pulse
        self._reader = reader = Reader.of(context, session)
        reader.watch(context, pulse)
        self._active_pauses = ActivePauses(context, reader.owner, reader.audience)
        self._offered = Receipts(context.store, WOKEN, file_key(reader.owner))
        self._turns = WakeTurns(context.store, pulse)
        self._here = {here.id: here for here in presence.open_at(context.store, reader.address)}
        self.is_holding = bool(leases.held_by(context, reader.owner))

    def reasons(self) -> list[Reason]:
        """Return the reasons that have not woken this session, and whose wake turn is free."""
        if not self.is_holding:  # An idle session must not sweep away its own lapsed claim.
            sweep_in_passing(self._context.store, self._pulse)
        self._context.start_due_work(self._pulse)
        if self._active_pauses.keeps_everything():
            return []
        news = _Unoffered(
            self._context,
            self._reader,
            self._pulse,
            self._offered,
            set(self._here),
            self._active_pauses,
        )
        found = list(islice(self._messages(), _MAX_REASONS))
        for pending in news.pending_notices(most=_MAX_REASONS):
            found.append(Reason(pending.kind, pending.location.task_id, pending.marker))
        return [reason for reason in found if self._turns.is_free(reason.marker)]

    def take(self, reasons: list[Reason]) -> list[Reason]:
        """Return the reasons to wake for. Only one task is reserved; others can take the rest."""
        taken, has_task = [], False
        for reason in reasons:
            if not (has_task and reason.kind == notices.TASK):
                reason.turn = self._turns.take(reason.marker)
                if not reason.turn:
                    continue
                has_task |= reason.kind == notices.TASK
            if self._offered.write(reason.marker):
                taken.append(reason)
        return taken

    def conclude(self, reasons: list[Reason]) -> str:
        """Call this when the woken session is idle again. Returns WORK, TALK or NOTHING."""
        for reason in reasons:
            if reason.turn:
                self._turns.give_up(reason.turn)
        results = set(map(self._result_of, reasons))
        # It did work, or a pause kept it from claiming, so offer it the remaining tasks again.
        if WORK in results or self._active_pauses.causes():
            for reason in reasons:
                if reason.kind == notices.TASK:
                    self._offered.drop(reason.marker)
        return WORK if WORK in results else TALK if TALK in results else NOTHING

    def _result_of(self, reason: Reason) -> str:
        item = self._item(reason.item)
        if isinstance(item, Message):
            keys = self._reader.message_keys.intersection(item.recipients)
            is_open = message_inbox.awaits_anyone(self._context.store, item.id, keys)
            return NOTHING if is_open else TALK
        if item is None or item.state in (READY, DEAD):
            return NOTHING  # Even if it was claimed: release and retry could loop for ever.
        if reason.kind == notices.TASK:
            return WORK if last_claim(item).session == self._reader.owner else NOTHING
        return WORK if item.state == DONE else NOTHING

    def _messages(self) -> Iterator[Reason]:
        reader, store = self._reader, self._context.store
        inbox, own = message_inbox.MessageInbox(self._context, reader), self._here.get(reader.owner)
        for message in inbox.read(inbox.unshown(own.since_ms if own else None)):
            keys = reader.message_keys.intersection(message.recipients)
            if keys and all(self._active_pauses.keeps(store.tenant, key) for key in keys):
                continue
            key = min(keys, default="")
            marker = f"{message.id}.{file_key(key, 100)}"
            if message.source == POSTBOX or marker in self._offered:
                continue
            party = self._party_to(message)
            is_unread = message_inbox.receipts(store, message).get(key) == "sent"
            if party == reader.owner or (party not in self._here and is_unread):
                yield Reason(notices.MESSAGE, message.id, marker)

    def _party_to(self, message: Message) -> str | None:
        """The session that a reply is meant for, though it goes to the whole address."""
        parent = self._item(message.in_reply_to) if message.in_reply_to else None
        if parent is None:
            return None
        stored = parent._stored if isinstance(parent, Message) else parent
        parties = (field_text(stored, "source_session"), stored.holder)
        writer = field_text(message._stored, "source_session")
        return next((party for party in parties if party != writer and party in self._here), None)

    def _item(self, item_id: str) -> Task | Message | None:
        try:
            return threads.locate(self._context, item_id)
        except PostboxError:
            return None


class _Unoffered(News):
    """A task is news until a wake-up offered it; a notice alone gave no chance to claim it."""

    def __init__(
        self,
        context: Context,
        reader: Reader,
        pulse: Pulse,
        offered: Receipts,
        here: set[str],
        active_pauses: ActivePauses,
    ) -> None:
        super().__init__(context, reader, pulse)
        self._seen_tasks = self._offered = offered
        self._here, self._active_pauses = here, active_pauses

    def _about(self, summary: Summary) -> Iterator[PendingNotice]:
        for pending in super()._about(summary):
            if pending.kind in _QUIET_KINDS or pending.marker in self._offered:
                continue
            address = summary.target if pending.kind == notices.TASK else pending.sender or None
            if self._active_pauses.keeps(summary.tenant, address):
                continue
            if not pending.sender or summary.source_session == self._reader.owner:
                yield pending
            elif summary.source_session not in self._here:
                if pending.marker not in self._deliveries.to(pending.sender):
                    yield pending
