"""Archive old finished tasks, and delete them if asked. Outcomes not yet seen are kept."""

from __future__ import annotations

from postbox.model.lifecycle import successor_of
from postbox.model.location import CLAIMED, DEAD, DONE, MESSAGES, READY, REVIEW, STATES, Location
from postbox.model.names import key_hash, short_id
from postbox.model.summary import Summary, summary_of
from postbox.model.task import Task, plan_of
from postbox.store import archive, cache_file, catalog, commit, finding, purge, reading
from postbox.store.receipts import Receipts
from postbox.store.sites import outbound
from postbox.store.sites.ledger import SiteLedger
from postbox.tasks import listing
from postbox.tasks.delivery import Deliveries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.context.context import Context


class Cleanup:
    """Counts of tasks and messages, and of `residue`: stale marker files and rotated audit logs.

    Without `delete`, `deletable` and `residue` are what `delete` would remove.
    """

    __slots__ = ("archived", "deletable", "deleted", "residue", "unseen")

    def __init__(self) -> None:
        self.archived = self.deletable = self.deleted = self.residue = self.unseen = 0

    def __repr__(self) -> str:
        return f"<Cleanup: {', '.join(f'{getattr(self, n)} {n}' for n in self.__slots__)}>"


def clean_up(context: Context, *, delete: bool) -> Cleanup:
    store, counts = context.store, Cleanup()
    before_ms, deliveries = context.now_ms() - context.config.retention_ms, Deliveries(store)
    old: dict[str, list[tuple[str, str]]] = {DONE: [], DEAD: []}
    staying_groups = set()
    for state in STATES:
        for summary in listing.summaries(context, state, None):
            is_old = state in old and summary.changed_ms < before_ms
            if (
                is_old
                and _concerns_sender(summary)
                and deliveries.is_owed(summary, summary.marker, 0)
            ):
                counts.unseen += 1
            elif is_old:
                old[state].append((summary.location.task_id, summary.group))
                continue
            staying_groups.add(summary.group)
    # Without its dead tasks, what is left of a group would pass for a group that has succeeded.
    old[DEAD] = [(i, group) for i, group in old[DEAD] if not (group and group in staying_groups)]
    for state, tasks in old.items():
        counts.archived += archive.put(store, state, (Location(state, i) for i, _ in tasks))
    _prune_archive(context, before_ms, counts, delete=delete)
    for path in purge.residue(store, before_ms, context.config.dedupe_window_ms):
        counts.residue += 1
        if delete:
            purge.remove(store, path)
    if counts.deleted:  # The index of `search` has their text, and the other caches would pile up.
        cache_file.discard(store, "search", "audit", "bookmark")
    return counts


def _prune_archive(context: Context, before_ms: int, counts: Cleanup, *, delete: bool) -> None:
    store, deliveries, deleted = context.store, Deliveries(context.store), set()
    blockers, sessions = _blockers_in_use(context), Receipts.of_every_session(context.store)
    untold = _untold(context)
    for state in (DONE, DEAD):
        for task in archive.tasks(store, state):
            summary = summary_of(task)
            is_needed = summary.changed_ms >= before_ms or task.id in untold
            if is_needed or not context.sees(task.tenant):
                continue
            # The Node tool kept receipts per session only, so any session's receipt counts.
            receipts = [deliveries.to(summary.source_key), *(sessions if summary.foreign else ())]
            if _concerns_sender(summary) and not any(summary.marker in r for r in receipts):
                counts.unseen += 1
            elif short_id(task.id) in blockers or _leads_to_replacement(context, task):
                continue
            elif delete:
                key = task.envelope.fields.get("key")
                purge.delete(store, task, key and key_hash(task.tenant, key))
                deleted.add(task.id)
            else:
                counts.deletable += 1
    for message in reading.read_all(store, _settled_messages(context, before_ms)):
        if message.id in untold:
            continue
        if delete:
            purge.delete(store, message, None)
            deleted.add(message.id)
        else:
            counts.deletable += 1
    counts.deleted = len(deleted)
    if deleted:
        purge.delete_receipts(store, deleted)


def _untold(context: Context) -> set[str]:
    """The ids that another site has, and whose last change is not yet packed for it."""
    return set(filter(SiteLedger(context.store).get, outbound.marks(context.store)))


def _leads_to_replacement(context: Context, task: Task) -> bool:
    """A plan finds an item's present task by way of the one that it sent."""
    successor = successor_of(task) if plan_of(task) else ""
    return bool(successor and finding.find(context.store, successor))


def _settled_messages(context: Context, before_ms: int) -> Iterator[Location]:
    """Yield the old messages that every recipient has acknowledged."""
    for summary in listing.summaries(context, MESSAGES, None):
        acknowledgements = (Receipts.acknowledged_by(context.store, k) for k in summary.recipients)
        if summary.changed_ms < before_ms and all(summary.marker in a for a in acknowledgements):
            yield summary.location


def _concerns_sender(summary: Summary) -> bool:
    """Nobody waits for a task without a sender, or for one that its sender withdrew."""
    withdrawn = summary.location.state == DEAD and not summary.just_lapsed_or_failed
    by_sender = bool(summary.source_session) and summary.changed_by == summary.source_session
    return bool(summary.source_key) and not (withdrawn and by_sender)


def _blockers_in_use(context: Context) -> set[str]:
    """Return the short ids of blockers. Deleting one would leave a task waiting for ever."""
    store = context.store
    names: set[str] = set()
    # Scan twice, as a moving task is in no state directory. Dead tasks may yet be retried.
    for state in (READY, CLAIMED, REVIEW, DEAD) * 2:
        for entry in commit.entries(store):
            commit.recover(store, entry)
        for summary in catalog.scan(store, state):
            names.update(short_id(name).lower() for name in summary.blocked_by)
    for task in archive.tasks(store, DEAD):
        names.update(short_id(name).lower() for name in task.blocked_by)
    return names
