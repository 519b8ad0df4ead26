"""A reader's inbox: tasks for it, the results of tasks that it sent, and tasks it holds or lost."""

from __future__ import annotations

from postbox.context.reader import Reader, needles, target_needles
from postbox.model.history import records
from postbox.model.location import CLAIMED, DEAD, DONE, READY, REVIEW, Location
from postbox.model.names import address_key
from postbox.model.notices import LOST, MOVED
from postbox.model.summary import summary_of
from postbox.model.times import DAY
from postbox.store import quarantine, reading
from postbox.store.receipts import Receipts
from postbox.tasks import leases, listing, others_moves
from postbox.tasks.delivery import Deliveries
from postbox.tasks.obstacles import Obstacles
from postbox.tasks.sweeping import sweep_in_passing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.context.context import Context
    from postbox.model.message import Message
    from postbox.model.notices import Notice
    from postbox.model.summary import Summary
    from postbox.model.task import Task

# An outcome or a notice stays in the inbox until it was seen, and at least this long.
RECENT_MS = DAY
_RESULTS = (REVIEW, DONE, DEAD)


class InboxIds:
    """An inbox as lists of ids. `read` opens one file at a time, which saves memory."""

    def __init__(
        self,
        context: Context,
        session: str | None,
        identities: Iterable[str] | None,
        cwd: str | None,
        as_source: str | None,
        unseen: bool,
    ) -> None:
        self._context = context
        self._reader = reader = Reader.of(context, session)
        self._speaks_for_any = not context.is_limited_to_own_tasks()
        sweep_in_passing(context.store)
        self._seen = Receipts.of_session(context.store, reader.session) if unseen else None
        self._deliveries = Deliveries(context.store)
        self.obstacles = Obstacles(context.store)
        self.ids: dict[str, list[str]] = {name: [] for name in (READY, "waiting", *_RESULTS)}

        as_other = identities is not None or cwd is not None
        if as_other:
            reader.audience = context.audience(reader.owner, identities, cwd)
        self.message_reader = reader
        if as_other:
            names = sorted(reader.audience.keys or ())
            self.message_reader = Reader(reader.audience, names, reader.session, reader.owner)
        elif as_source is not None:
            self.message_reader = Reader.of(context, session, as_source)
        # Asking for one sender's results is no question about the caller's own work.
        self._worker = self.message_reader if as_other or as_source is None else None
        self._is_own = not as_other
        self._moves: list[tuple[str, str, int, str, Location]] = []
        """For each notice: its kind, task id, revision, the key to deliver it to, and the place."""
        if as_source is None or reader.audience.keys is not None:
            self._collect_tasks(reader)
        if as_source is not None:
            self._collect_results_of(address_key(as_source))
        elif not as_other:
            self._collect_own_results(reader)
        if self._worker:
            for state in (CLAIMED, *(_RESULTS if as_other and as_source is None else ())):
                for _ in self._summaries(state, []):
                    pass
        self.held = leases.held_by(context, reader.owner)
        self.quarantined = quarantine.contents(context.store)

    def read(self, section: str, *, mark: bool = False, deliver: bool = True) -> Iterator[Task]:
        """`mark` records each task as shown to the session, and `deliver` as seen by its sender."""
        state = section if section in _RESULTS else READY
        locations = (Location(state, task_id) for task_id in self.ids[section])
        for task in reading.read_all(self._context.store, locations):
            if mark and self._seen and section != "waiting":
                if not self._seen.take(summary_of(task).marker):
                    continue
            yield task
            if deliver and state != READY:
                # Viewing another sender's results does not count as delivering them.
                if self._speaks_for_any or self._reader.sent(summary_of(task)):
                    self._deliveries.record(summary_of(task))

    def notices(self, *, mark: bool = False, deliver: bool = True) -> Iterator[Notice]:
        """What others did to the reader's work, lost claims first. The flags are as for `read`."""
        now_ms = self._context.now_ms()
        for kind, task_id, number, key, location in sorted(self._moves, key=lambda m: m[:3]):
            marker = others_moves.marker(task_id, number, kind)
            task = reading.read_listed(self._context.store, location)
            notice = task and others_moves.notice(task, number, kind, now_ms)
            if not (
                task and notice and self._is_owed(marker, key, records(task)[number - 1].at_ms)
            ):
                continue
            if mark and self._seen and not self._seen.take(marker):
                continue
            yield notice
            if deliver and self._is_own:
                self._deliveries.to(key).add(marker)

    def _summaries(self, state: str, wanted: list[str] | None) -> Iterator[Summary]:
        """Notices are collected in passing, since a second scan would cost as much again."""
        if self._worker and wanted is not None:
            wanted = [*wanted, *others_moves.needles(self._worker)]
        for summary in listing.summaries(self._context, state, wanted):
            if self._worker and not summary.is_uneventful:
                self._collect_moves(self._worker, summary)
            yield summary

    def _collect_moves(self, reader: Reader, summary: Summary) -> None:
        ended, is_loss = others_moves.ended_claim(reader, summary)
        found = [(MOVED, *move) for move in others_moves.to_tell(reader, summary, ended)]
        if is_loss:  # The summary has no time for a loss, so `notices` checks that again.
            found.append((LOST, ended, address_key(reader.address), summary.changed_ms))
        for kind, number, key, at_ms in found:
            marker = others_moves.marker(summary.location.task_id, number, kind)
            if self._is_owed(marker, key, at_ms) and self._is_unseen(marker):
                self._moves.append((kind, summary.location.task_id, number, key, summary.location))

    def _is_owed(self, marker: str, key: str, at_ms: int) -> bool:
        is_recent = self._context.now_ms() - at_ms < RECENT_MS
        return is_recent or marker not in self._deliveries.to(key)

    def _is_unseen(self, marker: str) -> bool:
        return self._seen is None or marker not in self._seen

    def _collect_tasks(self, reader: Reader) -> None:
        audience, ready, waiting = reader.audience, self.ids["ready"], self.ids["waiting"]
        for summary in self._summaries(READY, target_needles(audience)):
            if audience.accepts(summary.target) and self._is_unseen(summary.marker):
                ids = waiting if self.obstacles.before(summary) else ready
                ids.append(f"{summary.rank}{summary.location.task_id}")
        for ids in (ready, waiting):
            ids.sort()
            for index, ranked in enumerate(ids):
                ids[index] = ranked[1:]  # Drop the rank in place, to save memory.

    def _collect_results_of(self, key: str) -> None:
        for state in _RESULTS:
            self.ids[state] = sorted(
                summary.location.task_id
                for summary in self._summaries(state, needles([key]))
                if summary.source_key == key and self._is_unseen(summary.marker)
            )

    def _collect_own_results(self, reader: Reader) -> None:
        for state in _RESULTS:
            self.ids[state] = sorted(
                summary.location.task_id
                for summary in self._summaries(state, reader.sent_needles())
                if reader.sent(summary)
                and (
                    state == REVIEW or self._deliveries.is_owed(summary, summary.marker, RECENT_MS)
                )
                and self._is_unseen(summary.marker)
            )


class Inbox:
    """Lists of tasks, the most urgent and then the oldest first.

    `ready` can be claimed now, and `waiting` cannot yet. `review`, `done` and `dead` are what the
    caller sent, `held` is what its session holds, and `quarantined` has the paths of unreadable
    files. `messages` are those that the caller has not acknowledged. `notices` tell of claims
    that it lost, and of other people's moves of its tasks.
    """

    __slots__ = (
        "dead",
        "done",
        "held",
        "messages",
        "notices",
        "quarantined",
        "ready",
        "review",
        "waiting",
    )

    def __init__(self, ids: InboxIds, messages: list[Message], *, mark: bool) -> None:
        self.messages = messages
        self.ready = list(ids.read("ready", mark=mark))
        self.waiting = list(ids.read("waiting"))
        self.review = list(ids.read(REVIEW, mark=mark))
        self.done = list(ids.read(DONE, mark=mark))
        self.dead = list(ids.read(DEAD, mark=mark))
        self.notices = list(ids.notices(mark=mark))
        self.held = ids.held
        self.quarantined = [file.path for file in ids.quarantined]

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(getattr(self, name))} {name}" for name in self.__slots__)
        return f"<Inbox: {sizes}>"
