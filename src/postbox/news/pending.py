"""Work out the notices that a session has not seen. They are derived from tasks, not queued."""

from __future__ import annotations

import sys

from postbox.context.reader import needles
from postbox.model import notices
from postbox.model.activity import WORKING
from postbox.model.history import CANCELLED, MOVED, TAKEN_OVER, records
from postbox.model.location import CLAIMED, DEAD, DONE, READY, REPORTED, STATES, Location
from postbox.model.notices import Notice
from postbox.model.progress import BLOCKED
from postbox.model.times import HOUR
from postbox.store import quarantine, reading
from postbox.store.index import OutOfTime
from postbox.store.receipts import Receipts
from postbox.tasks import activity, listing, others_moves
from postbox.tasks.delivery import Deliveries
from postbox.tasks.group_endings import SentGroup, final_progress, is_withdrawn_by_sender
from postbox.tasks.obstacles import Obstacles, way_out

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.context.context import Context
    from postbox.context.reader import Reader
    from postbox.model.summary import Summary
    from postbox.pulse import Pulse

# After one session at an address has seen a notice, other sessions still get it for this long.
FRESH_MS = HOUR


class PendingNotice:
    """A notice whose task file has not been read yet. It is small, as there may be very many."""

    __slots__ = ("kind", "location", "marker", "number", "sender")

    def __init__(
        self, kind: str, location: Location, marker: str, number: int, sender: str
    ) -> None:
        self.kind = kind
        self.location = location
        self.marker = marker
        self.number = number
        """A task's rank, or the revision of the move that this is about."""
        self.sender = sender
        """The address that gets a delivery receipt when this is shown, if any."""


class News:
    """One scan of the mailbox for one reader."""

    def __init__(self, context: Context, reader: Reader, pulse: Pulse) -> None:
        self._context, self._reader, self._pulse = context, reader, pulse
        self.left_out = 0
        self._now_ms = context.now_ms()
        self._obstacles = Obstacles(context.store, pulse)
        # `/clear` empties the model's memory, so waiting tasks are shown again; outcomes are not.
        self._seen_tasks = Receipts.of_session(context.store, reader.session)
        self._seen = Receipts.of_session(context.store, reader.owner)
        self._deliveries = Deliveries(context.store)
        self._group_endings: dict[str, tuple[dict[str, int], list[PendingNotice]]] = {}
        """For a group's marker: its counts, and the outcomes that its notice stands for."""

    def pending_notices(
        self,
        deadline: float | None = None,
        most: int = sys.maxsize,
        *,
        of_groups: bool = False,
        max_outcomes: int = sys.maxsize,
    ) -> list[PendingNotice]:
        """Return the most urgent first. At the deadline it stops; the next scan finds the rest.

        If a group has ended with more than `max_outcomes` unseen, its notice stands for them.
        """
        reader = self._reader
        found: list[PendingNotice] = []
        groups: dict[str, tuple[SentGroup, list[PendingNotice]]] = {}
        question = ("news", reader.owner, sorted(reader.message_keys), of_groups)
        bookmark, is_complete = listing.bookmark_for(self._context, *question), True
        for state in STATES:
            wanted, place = reader.news_needles(state), bookmark if state == DONE else None
            try:
                for summary in listing.summaries(self._context, state, wanted, deadline, place):
                    about = list(self._about(summary))
                    if about and place:
                        place.hold()
                    if of_groups and summary.group and reader.sent(summary):
                        group, outcomes = groups.setdefault(summary.group, (SentGroup(), []))
                        group.add(summary)
                        if any(pending.kind == notices.STUCK for pending in about):
                            group.last = group.last or summary
                        outcomes += [pending for pending in about if pending.kind == notices.DONE]
                        about = [pending for pending in about if pending.kind != notices.DONE]
                    found += about
                    if len(found) > 10 * most:
                        found = self._first(found, most)
            except OutOfTime:
                self._pulse.wake_at(0)
                is_complete = False
        if is_complete and bookmark.start:
            self._add_earlier_members({key: group for key, (group, _) in groups.items()})
        for key, (group, outcomes) in groups.items():
            if is_complete and (ending := self._ending_of(key, group)):
                found.append(ending)
                if len(outcomes) > max_outcomes:
                    self._group_endings[ending.marker][1].extend(outcomes)
                    continue
            found += outcomes
        if is_complete and not self._group_endings:
            bookmark.save()
        return self._first(found, most)

    def _add_earlier_members(self, groups: dict[str, SentGroup]) -> None:
        """Those before the bookmark were seen, so they cannot make an old ending news."""

        def may_be_news(group: SentGroup) -> bool:
            is_owed = group.last and self._deliveries.is_owed(group.last, group.last.marker, 0)
            return not group.is_busy and bool(is_owed or self._now_ms - group.changed_ms < FRESH_MS)

        if keys := {key for key, group in groups.items() if may_be_news(group)}:
            for summary in listing.summaries(self._context, DONE, needles(keys)):
                if summary.group in keys and self._reader.sent(summary):
                    groups[summary.group].add(summary)

    def _ending_of(self, key: str, group: SentGroup) -> PendingNotice | None:
        last, marker = group.last, group.marker
        if not (last and marker) or marker in self._seen:
            return None
        is_own_doing = is_withdrawn_by_sender(last)
        # An old ending is news only together with its last outcome, or an upgrade would tell all.
        if self._now_ms - group.changed_ms >= FRESH_MS:
            owed = (self._deliveries.is_owed(last, each, 0) for each in (last.marker, marker))
            if is_own_doing or not all(owed):
                return None
        counts = final_progress(self._context, key)
        if not counts or (is_own_doing and not counts[BLOCKED]):
            return None
        self._group_endings[marker] = counts, []
        return PendingNotice(notices.GROUP, last.location, marker, 0, last.source_key)

    def _first(self, found: list[PendingNotice], most: int) -> list[PendingNotice]:
        self.left_out += max(0, len(found) - most)
        found.sort(key=lambda pending: pending.location.task_id)
        found.sort(key=lambda pending: pending.number if pending.kind == notices.TASK else 0)
        found.sort(key=lambda pending: notices.KINDS.index(pending.kind))
        del found[most:]
        return found

    def notice(self, pending: PendingNotice) -> Notice | None:
        """Return None if the task has moved since the scan; that move has its own notice."""
        task, now_ms = reading.read_listed(self._context.store, pending.location), self._now_ms
        if not task:
            return None
        if pending.kind in (notices.LOST, notices.MOVED):
            return others_moves.notice(task, pending.number, pending.kind, now_ms)
        if pending.kind == notices.RETURNED:
            for record in records(task)[pending.number - 1 : pending.number]:
                return notices.of_return(task, record)
            return None
        if pending.kind == notices.STUCK:
            if not (obstacle := self._obstacles.before(task)):
                return None
            return notices.of_stuck(task, obstacle.text, way_out(task, obstacle))
        if pending.kind == notices.GROUP:
            counts, covered = self._group_endings[pending.marker]
            return notices.of_group(task, counts, len(covered))
        if pending.kind == notices.IDLE:
            sessions = activity.interactive_sessions(self._context.store)
            holder = next((each for each in sessions if each.id == task.holder), None)
            if not (holder and holder.activity):
                return None
            return notices.of_idle_claim(task, holder.folder, holder.activity, now_ms)
        if pending.kind == notices.OVERDUE:
            return notices.of_overdue(task, now_ms)
        if pending.kind == notices.TASK:
            return notices.of_task(task, now_ms)
        return notices.of_death(task) if pending.kind == notices.DEAD else notices.of_outcome(task)

    def take(self, pending: PendingNotice) -> bool:
        """Record a notice as shown. Return False if another hook of this session just did so."""
        self._deliver(pending)
        return self._receipts_for(pending).take(pending.marker)

    def acknowledge(self, pending: PendingNotice) -> None:
        self._deliver(pending)
        self._receipts_for(pending).add(pending.marker)

    def take_quarantined(self, most: int) -> Iterator[Notice]:
        """The owner of an unreadable file is unknown, so every session is told once."""
        for file in quarantine.contents(self._context.store):
            marker = f"quarantined.{file.token}"
            if most > 0 and marker not in self._seen and self._seen.take(marker):
                most -= 1
                yield notices.of_quarantine(str(file))

    def _receipts_for(self, pending: PendingNotice) -> Receipts:
        return self._seen_tasks if pending.kind == notices.TASK else self._seen

    def _deliver(self, pending: PendingNotice) -> None:
        if pending.sender:
            self._deliveries.to(pending.sender).add(pending.marker)
        if pending.kind == notices.GROUP:
            for outcome in self._group_endings[pending.marker][1]:
                self.acknowledge(outcome)

    def _about(self, summary: Summary) -> Iterator[PendingNotice]:
        reader, location = self._reader, summary.location
        ended, is_loss = others_moves.ended_claim(reader, summary)
        if is_loss:
            marker = others_moves.marker(location.task_id, ended, notices.LOST)
            if marker not in self._seen:
                yield PendingNotice(notices.LOST, location, marker, ended, "")
        just_sent = not (summary.revision or reader.is_shell) and reader.wrote(summary)
        own_doing = just_sent or self._just_edited(summary) or 0 < ended == summary.revision
        offered = location.state == READY and reader.audience.accepts(summary.target)
        if offered and not (own_doing or summary.awaits_landing):
            if not self._obstacles.before(summary) and summary.marker not in self._seen_tasks:
                yield PendingNotice(notices.TASK, location, summary.marker, summary.rank, "")
        yield from self._for_assignee(summary, ended)
        if reader.sent(summary):
            for kind, marker, number in self._for_sender(summary):
                sent_by_session = summary.source_session == reader.owner
                owed = sent_by_session or self._deliveries.is_owed(summary, marker, FRESH_MS)
                if owed and marker not in self._seen:
                    sender = sys.intern(summary.source_key)
                    yield PendingNotice(kind, location, marker, number, sender)

    def _just_edited(self, summary: Summary) -> bool:
        """The editor of a task that had to wait is still told when it can be claimed."""
        if summary.changed_by != self._reader.owner or self._reader.is_shell:
            return False
        had_to_wait = summary.blocked_by or summary.not_before_ms > summary.changed_ms
        return summary.revision in summary.edits and not had_to_wait

    def _for_assignee(self, summary: Summary, ended: int) -> Iterator[PendingNotice]:
        for number, key, at_ms in others_moves.to_tell(self._reader, summary, ended):
            marker = others_moves.marker(summary.location.task_id, number, notices.MOVED)
            if marker in self._seen:
                continue
            if self._now_ms - at_ms < FRESH_MS or marker not in self._deliveries.to(key):
                yield PendingNotice(notices.MOVED, summary.location, marker, number, key)

    def _for_sender(self, summary: Summary) -> Iterator[tuple[str, str, int]]:
        task_id, state = summary.location.task_id, summary.location.state
        if state in REPORTED:
            yield notices.DONE if state == DONE else notices.REVIEW, summary.marker, 0
        elif state == DEAD:
            if summary.just_lapsed_or_failed or summary.changed_by != self._reader.owner:
                yield notices.DEAD, summary.marker, 0
        else:
            for number, reason, holder in summary.setbacks[-1:]:
                recent = summary.moves_since(number) <= (state == CLAIMED)
                by_self = summary.changed_by == self._reader.owner
                own_move = reason in (MOVED, TAKEN_OVER) and by_self
                if recent and reason != CANCELLED and holder != self._reader.owner and not own_move:
                    yield notices.RETURNED, f"{task_id}.{number}.returned", number
            if summary.due_ms > self._now_ms:
                self._pulse.wake_at(summary.due_ms)
            elif summary.due_ms:
                yield notices.OVERDUE, f"{task_id}.{summary.due_ms}.overdue", 0
            if state == CLAIMED and (since_ms := self._long_idle_since(summary.location.session)):
                yield notices.IDLE, f"{task_id}.{since_ms}.idle", 0
            obstacle = self._obstacles.before(summary) if state == READY else None
            if obstacle and obstacle.stuck:
                yield notices.STUCK, f"{task_id}.{obstacle.blocker[-8:] or 'missing'}.stuck", 0

    def _long_idle_since(self, holder: str) -> int:
        """0 unless the holder has done nothing for a whole lease, which lapses other claims."""
        if holder == self._reader.owner:
            return 0
        if not (doing := activity.of_session(self._context.store, holder)):
            return 0
        # A session that works now may stop at once, and no stamp of the sender's would show that.
        due_ms = self._now_ms if doing.state == WORKING else doing.since_ms
        due_ms += self._context.config.lease_ms
        if due_ms > self._now_ms:
            self._pulse.wake_at(due_ms)
            return 0
        return doing.since_ms
