"""A reader's inbox: tasks for it, the results of tasks that it sent, and tasks it holds or lost."""

from __future__ import annotations

from postbox.context.reader import Reader, needles, target_needles
from postbox.model.history import records
from postbox.model.location import CLAIMED, DEAD, DONE, READY, REVIEW, Location
from postbox.model.names import ID_LENGTH, address_key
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
    from collections.abc import Callable, Iterable, Iterator

    from postbox.context.context import Context
    from postbox.model.message import Message
    from postbox.model.notices import Notice
    from postbox.model.summary import Summary
    from postbox.model.task import Task

    # Its kind, task id and revision, the key to deliver it to, the task's place, and its time.
    OthersMove = tuple[str, str, int, str, Location, int]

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
        source: str | None = None,
    ) -> None:
        self._context = context
        self._reader = reader = Reader.of(context, session, source)
        self._speaks_for_any = not context.is_limited_to_own_tasks()
        sweep_in_passing(context.store)
        self._seen = Receipts.of_session(context.store, reader.session) if unseen else None
        self._deliveries = Deliveries(context.store)
        self.obstacles = Obstacles(context.store)
        self.ids: dict[str, list[str]] = {name: [] for name in (READY, "waiting", *_RESULTS)}
        """A result's id is followed by the time of its last move."""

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
        self.moves: list[OthersMove] = []
        if as_source is None or reader.audience.keys is not None:
            self._collect_tasks(reader)
        if as_source is not None:
            self._collect_results_of(address_key(as_source))
        elif not as_other:
            self._collect_own_results(reader)
        if self._worker:
            for state in (CLAIMED, *(_RESULTS if as_other and as_source is None else ())):
                self._results(state, [], lambda _: False, "moves")
        self.held = leases.held_by(context, reader.owner)
        self.quarantined = quarantine.contents(context.store)

    def in_reading_order(self, section: str) -> list[str]:
        """Tasks as they would be claimed, and results the newest first."""
        ids = self.ids[section]
        if section not in _RESULTS:
            return ids
        return sorted(ids, key=lambda each: int(each[ID_LENGTH:]))[::-1]

    def read(
        self,
        section: str,
        ids: Iterable[str] | None = None,
        *,
        mark: bool = False,
        deliver: bool = True,
    ) -> Iterator[Task]:
        """`mark` records each task as shown to the session, and `deliver` as seen by its sender."""
        state, ids = section if section in _RESULTS else READY, ids or self.ids[section]
        locations = (Location(state, each[:ID_LENGTH]) for each in ids)
        for task in reading.read_all(self._context.store, locations):
            if mark and self._seen and section != "waiting":
                if not self._seen.take(summary_of(task).marker):
                    continue
            yield task
            if deliver and state != READY:
                # Viewing another sender's results does not count as delivering them.
                if self._speaks_for_any or self._reader.sent(summary_of(task)):
                    self._deliveries.record(summary_of(task))

    def notices(
        self, moves: Iterable[OthersMove] | None = None, *, mark: bool = False, deliver: bool = True
    ) -> Iterator[Notice]:
        """What others did to the reader's work, lost claims first. The flags are as for `read`."""
        now_ms = self._context.now_ms()
        for kind, task_id, number, key, location, _ in moves or sorted(self.moves, key=_by_kind):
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

    def _results(
        self, state: str, wanted: list[str], is_listed: Callable[[Summary], bool], name: str
    ) -> list[str]:
        """Notices are collected in passing, since a second scan would cost as much again."""
        found = []

        def is_outstanding(summary: Summary) -> bool:
            if (is_result := is_listed(summary)) and self._is_unseen(summary.marker):
                found.append(f"{summary.location.task_id}{summary.changed_ms}")
            return self._collect_moves(summary) or is_result

        question = "inbox", name, self._reader.owner, self._reader.address
        wanted = self._with_moves(wanted)
        for _ in listing.outstanding(self._context, state, wanted, is_outstanding, question):
            pass
        return sorted(found)

    def _with_moves(self, wanted: list[str]) -> list[str]:
        return [*wanted, *others_moves.needles(self._worker)] if self._worker else wanted

    def _collect_moves(self, summary: Summary) -> bool:
        """Returns whether any is owed, even if this session has seen it."""
        if not (reader := self._worker) or summary.is_uneventful:
            return False
        task_id, is_any_owed = summary.location.task_id, False
        ended, is_loss = others_moves.ended_claim(reader, summary)
        found = [(MOVED, *move) for move in others_moves.to_tell(reader, summary, ended)]
        if is_loss:  # The summary has no time for a loss, so `notices` checks that again.
            found.append((LOST, ended, address_key(reader.address), summary.changed_ms))
        for kind, number, key, at_ms in found:
            marker = others_moves.marker(task_id, number, kind)
            if self._is_owed(marker, key, at_ms):
                is_any_owed = True
                if self._is_unseen(marker):
                    self.moves.append((kind, task_id, number, key, summary.location, at_ms))
        return is_any_owed

    def _is_owed(self, marker: str, key: str, at_ms: int) -> bool:
        is_recent = self._context.now_ms() - at_ms < RECENT_MS
        return is_recent or marker not in self._deliveries.to(key)

    def _is_unseen(self, marker: str) -> bool:
        return self._seen is None or marker not in self._seen

    def _collect_tasks(self, reader: Reader) -> None:
        audience, ready, waiting = reader.audience, self.ids["ready"], self.ids["waiting"]
        wanted = target_needles(audience)
        wanted = None if wanted is None else self._with_moves(wanted)
        for summary in listing.summaries(self._context, READY, wanted):
            self._collect_moves(summary)
            if audience.accepts(summary.target) and self._is_unseen(summary.marker):
                ids = waiting if self.obstacles.before(summary) else ready
                ids.append(f"{summary.rank}{summary.location.task_id}")
        for ids in (ready, waiting):
            ids.sort()
            for index, ranked in enumerate(ids):
                ids[index] = ranked[1:]  # Drop the rank in place, to save memory.

    def _collect_results_of(self, key: str) -> None:
        def is_listed(summary: Summary) -> bool:
            return summary.source_key == key

        for state in _RESULTS:
            self.ids[state] = self._results(state, needles([key]), is_listed, "all")

    def _collect_own_results(self, reader: Reader) -> None:
        def is_listed(summary: Summary) -> bool:
            return reader.sent(summary) and (
                summary.location.state == REVIEW
                or self._deliveries.is_owed(summary, summary.marker, RECENT_MS)
            )

        for state in _RESULTS:
            self.ids[state] = self._results(state, reader.sent_needles(), is_listed, "own")


def _by_kind(move: OthersMove) -> tuple[str, str, int]:
    return move[:3]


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
