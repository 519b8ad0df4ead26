"""People who are reached by email, as `mail:<address>`, and what must still be sent to them.

That is worked out from the queue and its receipts. The audit log is not reliable enough: a process
that is killed just after a move never writes its line.
"""

from __future__ import annotations

from postbox.errors import HopLimit
from postbox.model.correspondents import is_from_a_person
from postbox.model.envelope import MAX_ATTACHED_BYTES
from postbox.model.location import CLAIMED, DEAD, DONE, MESSAGES, READY
from postbox.model.message import Message
from postbox.model.names import address_key
from postbox.model.sites import MAIL, person_at
from postbox.model.summary import Summary, summary_of
from postbox.model.times import DAY
from postbox.store import reading
from postbox.store.receipts import Receipts
from postbox.talk import telling, threads
from postbox.tasks import listing, sending
from postbox.tasks.delivery import Deliveries
from postbox.tasks.obstacles import Obstacles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.context.context import Context
    from postbox.context.reader import Reader
    from postbox.model.task import Task

# How long to wait for an answer. Acknowledging a message any sooner would end the sender's wait.
ANSWER_TIMEOUT_MS = 7 * DAY
MAX_STATUS_REPORTS = 5


def is_status_report(message: Message) -> bool:
    """It is in a thread but replies to nothing, so its sender waits for no answer."""
    return message.thread != message.id and not message.in_reply_to


class People:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store

    def owed(self) -> Iterator[tuple[str, Task | Message]]:
        """Yield (person, item) to email: claimed and claimable tasks, messages, then outcomes."""
        store = self._store
        obstacles, deliveries = Obstacles(store), Deliveries(store)
        for state in (CLAIMED, READY):
            for summary in self._summaries(state, "\t"):
                if state == CLAIMED or not obstacles.before(summary):
                    yield from self._read(summary.target_key, summary)
        # These are listed first, so that no outcome overtakes a status report on its task.
        ended = [summary for state in (DONE, DEAD) for summary in self._summaries(state, "\t")]
        for summary in self._summaries(MESSAGES, ","):
            for key in filter(person_at, summary.recipients):
                if summary.location.task_id in Receipts.acknowledged_by(store, key):
                    continue
                if summary.location.task_id not in Receipts.read_by(store, key):
                    yield from self._read(key, summary)
                elif self._context.now_ms() - summary.changed_ms > ANSWER_TIMEOUT_MS:
                    Receipts.acknowledged_by(store, key).write(summary.location.task_id)
        for summary in ended:
            if deliveries.is_owed(summary, summary.marker, 0):
                yield from self._read(summary.source_key, summary)

    def settle(self, person: str, item: Task | Message) -> None:
        """Record that a message or an outcome has been emailed."""
        if isinstance(item, Message):
            Receipts.read_by(self._store, MAIL + person).write(item.id)
        else:
            Receipts.of_address(self._store, MAIL + person).write(summary_of(item).marker)

    def report_status(self, sender: Reader, task: Task, text: str) -> bool:
        """Write to the person who sent the task, here or on another site.

        Returns False if no person did, or if `sender` has said this, or enough, already.
        """
        if not is_from_a_person(task):
            return False
        thread = (it for it in threads.whole(self._context, task) if isinstance(it, Message))
        said = [it.body for it in thread if is_status_report(it) and it.source == sender.address]
        if len(said) >= MAX_STATUS_REPORTS or text.strip() in said:
            return False
        try:
            telling.remark(self._context, sender, task, [address_key(task.source or "")], text)
        except HopLimit:
            return False
        return True

    def waiting(self, session: str, before_ms: int) -> list[str]:
        """The ids of this session's ready tasks from people, but for those that are just new."""
        return [
            summary.location.task_id
            for summary in self._summaries(READY, "\t")
            if summary.source_session == session
            and (summary.revision or summary.changed_ms <= before_ms)
        ]

    def agent(self, name: str) -> str:
        """Resolve a name as a send would, refusing one that looks like a typo."""
        return sending.task_address(self._context, name, force=False)

    def attachment(self, path: str) -> bytes | None:
        """Return None if the file is gone, or is a symlink, which could expose any user file."""
        try:
            self._store.disk.require_directory(path.rsplit("/", 2)[0])
            self._store.disk.require_directory(path.rpartition("/")[0])
            return self._store.disk.read(path, MAX_ATTACHED_BYTES)
        except OSError:
            return None

    def _summaries(self, state: str, separator: str) -> list[Summary]:
        found = listing.summaries(self._context, state, [separator + MAIL])
        ours = (summary for summary in found if summary.tenant == self._store.tenant)
        return sorted(ours, key=lambda summary: (summary.changed_ms, summary.location.task_id))

    def _read(self, address: str, summary: Summary) -> Iterator[tuple[str, Task | Message]]:
        if person := person_at(address):
            for item in reading.read_all(self._store, [summary.location]):
                yield person, Message(item) if item.state == MESSAGES else item
