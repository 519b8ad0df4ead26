"""What each hook does for a client's session, and which notices it shows."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import Reader
from postbox.locks import holding, paths
from postbox.model import notices
from postbox.model.activity import DIALOG, IDLE, WORKING
from postbox.model.history import last_claim
from postbox.model.matching import Audience
from postbox.model.notices import Notice
from postbox.model.task import Task
from postbox.news import tracking
from postbox.news.pending import News, PendingNotice
from postbox.pulse import MAX_AGE_MS, Pulse
from postbox.runtime.client_process import ClientProcess
from postbox.store import clients, lock_files, presence, sessions, stamps
from postbox.store.index import OutOfTime
from postbox.store.receipts import Receipts
from postbox.talk.message_inbox import MessageInbox
from postbox.tasks import leases
from postbox.tasks.introductions import introduce
from postbox.tasks.sweeping import sweep_in_passing

# The client cuts a hook's output at 10,000 characters.
MAX_NOTICES, MAX_CHARACTERS = 20, 6000
_MAX_REMINDERS, _MAX_PENDING = 10, 100
# A night's work comes back as one notice, and not spread over the next several prompts.
_MAX_GROUP_OUTCOMES = 10
# A hook's time limit. The first scan of a very large mailbox is spread over several prompts.
_BUDGET_S = 3.0


class Digest:
    """The notices for one hook run. `more` counts those that did not fit, which stay unmarked."""

    def __init__(self, pulse: Pulse) -> None:
        self.notices: list[Notice] = []
        self.more = 0
        self.pulse, self.room = pulse, MAX_CHARACTERS
        self.activity_file = ""
        """The file to touch in place of a run of this hook that is skipped, if there is one."""

    def fits(self, notice: Notice) -> bool:
        size = sum(len(shown.text) for shown in (*self.notices, notice))
        return len(self.notices) < MAX_NOTICES and (size <= self.room or not self.notices)

    def leave_out(self, number: int) -> None:
        self.more += number
        self.recheck_next_time()

    def recheck_next_time(self) -> None:
        self.pulse.wake_at(0)


class HookRun:
    """One run of a hook. `process` is the client's, if a person can type into it."""

    def __init__(
        self,
        context: Context,
        session: str | None,
        harness: str = "claude-code",
        process: ClientProcess | None = None,
    ) -> None:
        context.open()
        self._harness, self._process = harness, process
        self._context, self._session = context, context.session(session)
        self._deadline = context.store.clock.elapsed() + _BUDGET_S
        self._digest = Digest(Pulse(context.now_ms()))

    def start(self, cleared_client: str | None, *, in_mid_turn: bool = False) -> Digest:
        if cleared_client:
            sessions.succeed(self._context.store, cleared_client, self._session)
        held = leases.held_by(self._context, self._context.owner(self._session))
        self._digest.notices += map(notices.of_holding, held[:_MAX_REMINDERS])
        self._context.sync_soon()
        self._track(clients.TOOL if in_mid_turn else clients.STOP)
        if self._digest.activity_file:  # The next prompt uses this hook's pulse.
            owner = self._context.owner(self._session)
            self._digest.activity_file = clients.mark_path(
                self._context.store, owner, clients.PROMPT
            )
        return self._show_news()

    def prompt(self, room: int = MAX_CHARACTERS) -> Digest:
        """`room` is how many characters the notices may take, though the first always fits."""
        self._digest.room = min(room, MAX_CHARACTERS)
        self._track(clients.PROMPT, WORKING)
        return self._show_news()

    def _show_news(self) -> Digest:
        context, reader = self._context, Reader.of(self._context, self._session)
        try:
            introduce(context, self._session, self._harness)
        except OSError as error:
            context.store.warn(f"{context.store.root} cannot be written ({error.strerror})")
        reader.watch(context, self._digest.pulse)
        self._maintain(reader.owner)
        self._fill_with_messages(reader)
        news = News(context, reader, self._digest.pulse)
        found = news.pending_notices(
            self._deadline, _MAX_PENDING, of_groups=True, max_outcomes=_MAX_GROUP_OUTCOMES
        )
        self._fill(news, found)
        if not self._digest.more:
            self._digest.notices += news.take_quarantined(3)
        return self._digest

    def tool_use(self, *, tell: bool) -> Digest:
        """In the middle of a turn, only a lost claim or a message is worth an interruption."""
        self._track(clients.TOOL, WORKING)
        context, reader = self._context, Reader.of(self._context, self._session)
        reader.audience = Audience(())
        reader.watch(context, self._digest.pulse)
        self._maintain(reader.owner)
        session_only = Reader(Audience(()), [], self._session, reader.owner)
        news = News(context, session_only, self._digest.pulse)
        found = news.pending_notices(self._deadline, _MAX_PENDING)
        lost = [pending for pending in found if pending.kind == notices.LOST]
        news.left_out = 0
        if tell:
            self._fill(news, lost)
            self._fill_with_messages(reader)
        elif lost or MessageInbox(context, reader).unshown():
            self._digest.recheck_next_time()
        return self._digest

    def edit(self, edited: list[str], cwd: str) -> Digest:
        """Warn of other sessions' reservations on the files that this one is about to edit."""
        context, pulse = self._context, self._digest.pulse
        watched = stamps.make(context.store, stamps.LOCKS)
        pulse.watch(stamps.path_to(context.store, stamps.LOCKS))
        owner, now_ms = context.owner(self._session), context.now_ms()
        # Lapsed locks count here, since their holders can renew them without touching the stamp.
        others = [k for k in lock_files.every(context.store) if k.paths and k.holder != owner]
        if not watched or any(now_ms - lock.expires_ms < MAX_AGE_MS for lock in others):
            self._digest.recheck_next_time()
        for path in edited:
            for lock in paths.covering(others, path, cwd):
                if lock.expires_ms > now_ms and len(self._digest.notices) < MAX_NOTICES:
                    self._digest.notices.append(notices.of_reservation(path, lock, now_ms))
        return self._digest

    def stop(self, *, tell: bool) -> Digest:
        """Remind the session, once per claim, of the tasks that it has not reported."""
        owner = self._maintain_own()
        reminded = Receipts.of_session(self._context.store, owner)
        for task in leases.held_by(self._context, owner):
            if (marker := _reminder(task)) in reminded:
                continue
            if not tell or len(self._digest.notices) == _MAX_REMINDERS:
                self._digest.recheck_next_time()
            elif reminded.take(marker):
                self._digest.notices.append(notices.of_holding(task))
        if self._digest.notices and self._process:
            # The reminder gives it another turn, and the stop after that must be logged.
            self._track(clients.TOOL)
            self._digest.recheck_next_time()
        else:
            self._track(clients.STOP, IDLE)
        return self._digest

    def dialog(self) -> None:
        """The client is about to ask the person something."""
        self._track(clients.DIALOG, DIALOG)

    def command(self) -> None:
        """A slash command is about to run. No other hook may have, if the folder was just wired."""
        owner = self._context.owner(self._session)
        if self._process and not clients.is_running(self._context.store, owner):
            self._track(clients.STOP)
        self._maintain_own()

    def keep_alive(self) -> Pulse:
        """Keep the session's leases alive. The returned pulse says when to call this again."""
        self._maintain_own()
        return self._digest.pulse

    def end(self, cleared_client: str | None) -> None:
        context, owner = self._context, self._context.owner(self._session)
        if cleared_client:
            sessions.record_handover(context.store, cleared_client, self._session)
            return
        if self._process:
            clients.forget(context.store, owner, self._process)
        if clients.is_running(context.store, owner):
            return  # The session is also open in another window.
        leases.wind_down(context, owner)
        holding.wind_down(context, owner)
        presence.record_closed(context.store, context.identities_of(owner)[0], owner)

    def _track(self, mark: str, state: str = "") -> None:
        """Record that this hook ran, and log the session's new `state`, if it has one."""
        if not self._process:
            return
        context, owner = self._context, self._context.owner(self._session)
        try:
            self._digest.activity_file = tracking.mark(context, owner, self._process, mark)
            if state:
                tracking.log(context, owner, self._process, state)
        except OSError as error:
            context.store.warn(f"{context.store.root} cannot be written ({error.strerror})")

    def _maintain_own(self) -> str:
        owner = self._context.owner(self._session)
        stamps.watch(self._context.store, self._digest.pulse, [stamps.of_session(owner)])
        self._maintain(owner)
        return owner

    def _maintain(self, owner: str) -> None:
        leases.keep_alive(self._context, owner, self._digest.pulse)
        holding.keep_alive(self._context, owner, self._digest.pulse)
        sweep_in_passing(self._context.store, self._digest.pulse, self._deadline)
        self._context.start_due_work(self._digest.pulse)

    def _fill_with_messages(self, reader: Reader) -> None:
        context, digest, inbox = self._context, self._digest, MessageInbox(self._context, reader)
        here = presence.open_at(context.store, reader.address)
        since_ms = next((session.since_ms for session in here if session.id == reader.owner), None)
        try:
            unshown = inbox.unshown(since_ms, self._deadline)
        except OutOfTime:
            digest.recheck_next_time()
            return
        for index, message in enumerate(inbox.read(unshown)):
            notice = notices.of_message(message, context.now_ms())
            if not digest.fits(notice):
                digest.leave_out(len(unshown) - index)
                return
            if inbox.shown.take(message.id):
                inbox.mark_read(message)
                digest.notices.append(notice)

    def _fill(self, news: News, pending_notices: list[PendingNotice]) -> None:
        digest = self._digest
        if news.left_out:
            digest.leave_out(news.left_out)
        for index, pending in enumerate(pending_notices):
            notice = news.notice(pending)
            if notice is None:
                digest.recheck_next_time()
            elif not digest.fits(notice):
                digest.leave_out(len(pending_notices) - index)
                return
            elif news.take(pending):
                digest.notices.append(notice)


def _reminder(task: Task) -> str:
    return f"{task.id}.{last_claim(task).revision}.reminded"
