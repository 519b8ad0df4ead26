"""Turns the marks on changed tasks and messages into items for other sites."""

from __future__ import annotations

from functools import cache, partial

from postbox.errors import MalformedEnvelope
from postbox.model.history import was_reworded
from postbox.model.location import DEAD, MESSAGES, READY, STATES
from postbox.model.sites import POOL
from postbox.model.summary import summary_of
from postbox.model.times import MINUTE
from postbox.sites.items import copies, home, messages, payload
from postbox.sites.items.item import ACK
from postbox.store import catalog
from postbox.store.sites import outbound, site_names
from postbox.tasks.delivery import Deliveries
from postbox.tasks.obstacles import Obstacles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from postbox.model.task import Task
    from postbox.sites.items.continuity import Continuity
    from postbox.store.layout import Store
    from postbox.store.sites.ledger import SiteLedger

# The ledger stores `<round>.<notes>.<mailbox>` for each site told, or this after a withdrawal.
# Like all that it stores of what was told, either ends with `Continuity.epochs`.
OVER = "over"
# How long to skip an item that cannot be sent yet, so that many of them do not slow the rest.
_DEFER_S = 1.0
_MAX_IDS, _MAX_BYTES = 200, 8 << 20


class Batch:
    """Store its `items` durably, and then call `settle`."""

    def __init__(self, store: Store, ledger: SiteLedger) -> None:
        self._store, self._ledger = store, ledger
        self.items: dict[tuple[str, str], list[dict[str, Any]]] = {}
        """Keyed by destination site and tenant, because a link may serve only one tenant."""
        self.left_pool: list[str] = []
        """`<id>.<round>` of each offer to the pool that no longer stands."""
        self.entries: dict[str, dict[str, Any]] = {}
        self.marks: list[str] = []
        self.ended: list[Task] = []
        self.size = 0

    def add(self, site: str, about: Task, item: dict[str, Any]) -> None:
        self.items.setdefault((site, about.tenant), []).append(item)
        self.size += len(item.get("body", "")) + sum(len(f["data"]) for f in item.get("files", ()))

    def settle(self) -> None:
        for item_id, entry in self.entries.items():
            self._ledger.put(item_id, entry)
        # No sync is needed: if this write is lost, the items are only sent once more.
        self._ledger.write(sync=False)
        for copy in self.ended:
            Deliveries(self._store).record(summary_of(copy))
        for path in self.marks:
            self._store.disk.unlink(path)


class Exports:
    def __init__(self, store: Store, ledger: SiteLedger, continuity: Continuity) -> None:
        self._store, self._ledger, self._continuity = store, ledger, continuity
        self._deferred: dict[str, tuple[list[str], float]] = {}
        self.is_settling = False
        """Whether a move was still in progress, so that another pass should follow shortly."""

    def batches(self, *, thorough: bool) -> Iterator[Batch]:
        store, now = self._store, self._store.clock.elapsed()
        marks, self.is_settling = outbound.marks(store), False
        deferred = {} if thorough else self._deferred
        self._deferred = {i: r for i, r in deferred.items() if marks.get(i) == r[0] and r[1] > now}
        self._obstacles = Obstacles(store)
        self._is_reached = cache(partial(site_names.is_reached, store))
        self._mailbox_at = cache(partial(site_names.mailbox_at, store))
        batch = Batch(store, self._ledger)
        for item_id, paths in marks.items():
            if item_id not in self._deferred:
                self._consider(batch, item_id, paths)
            if len(batch.entries) >= _MAX_IDS or batch.size >= _MAX_BYTES:
                yield self._sealed(batch)
                batch = Batch(store, self._ledger)
        yield self._sealed(batch)

    def mark_all(self, since_ms: int) -> None:
        """Marks what may lack a mark: a file added by hand, or a send before the first link."""
        store = self._store
        for state in (*STATES, MESSAGES):
            for summary in catalog.scan(store, state, ["@"]):
                names = "".join((summary.target, summary.source_key, *summary.recipients))
                if "@" in names and (state in home.OPEN or summary.changed_ms >= since_ms):
                    outbound.mark(store, summary.location.task_id)

    def _sealed(self, batch: Batch) -> Batch:
        # The ledger says which sites may answer, so it must be on disk before anything is sent.
        self._ledger.write(sync=True)
        return batch

    def _consider(self, batch: Batch, item_id: str, paths: list[str]) -> None:
        store = self._store
        finished = [path for path in paths if not outbound.is_under_way(store, path)]
        try:
            item = payload.look_up(store, item_id)
        except MalformedEnvelope:
            item = None
        if not item or finished != paths:
            age_ms = abs(store.clock.now_ms() - max(map(store.disk.time_of, paths)) // 1_000_000)
            self.is_settling |= age_ms < 1000
            if not item:
                batch.marks += paths if age_ms > MINUTE else []
                return
        entry = self._ledger.get(item_id) or copies.entry_for(store, item)
        if "from" in entry:
            self._tell_home(batch, item, entry)
        elif not self._tell_sites(batch, item, entry):
            self._deferred[item_id] = paths, store.clock.elapsed() + _DEFER_S
            return
        batch.marks += finished

    def _tell_home(self, batch: Batch, item: Task, entry: dict[str, Any]) -> None:
        store, site = self._store, entry["from"]
        by = messages.acknowledgers(store, item) if item.state == MESSAGES else []
        epochs = self._continuity.epochs(site)
        acknowledged = f"{len(by)}{epochs}" if by else ""
        news = acknowledged if item.state == MESSAGES else copies.news(item, epochs)
        if news and news != entry.get("told"):
            ack = {"kind": ACK, "id": item.id, "by": by}
            batch.add(site, item, ack if by else self._with_token(copies.progress(store, item)))
            batch.entries[item.id] = {**entry, "told": news}
        if item.state not in (*home.OPEN, MESSAGES):
            batch.ended.append(item)

    def _tell_sites(self, batch: Batch, item: Task, entry: dict[str, Any]) -> bool:
        """Adds the items that other sites need. Returns False if some cannot be sent yet."""
        told: dict[str, str] = entry.get("to", {})
        now_told = dict(told)
        first_round = entry.get("first", 0) if told else home.round_of(item)
        if item.state == MESSAGES:
            is_complete = self._tell_of_message(batch, item, now_told)
        else:
            is_complete = self._tell_of_task(batch, item, now_told, first_round)
        first = {"first": first_round} if first_round else {}
        if now_told != told:
            batch.entries[item.id] = {"to": now_told, **first}
        if now_told.keys() != told.keys():
            self._ledger.put(item.id, {"to": {**dict.fromkeys(now_told, ""), **told}, **first})
        return is_complete

    def _tell_of_message(self, batch: Batch, message: Task, told: dict[str, str]) -> bool:
        wanted = messages.sites_of(self._store, message)
        reached = {site for site in wanted if self._is_reached(site, message.tenant)}
        for site in reached:
            if told.get(site) != (version := f"sent{self._continuity.epochs(site)}"):
                batch.add(site, message, messages.item_for(self._store, message, site))
                told[site] = version
        return wanted == reached

    def _tell_of_task(
        self, batch: Batch, task: Task, told: dict[str, str], first_round: int
    ) -> bool:
        to_site = site_names.of(self._store, task.target) if task.state in home.OPEN else ""
        round_, epochs = str(home.round_of(task)), self._continuity.epochs

        def withdraw_from(site: str) -> None:
            batch.add(site, task, self._with_token(home.withdrawal(task, site)))
            told[site] = OVER + epochs(site)

        for site, version in told.items():
            last_told = version.partition(".")[0]
            # No withdrawal could end an undone round and leave round 0, which may yet be drawn.
            is_wanted = site == to_site != POOL or (to_site == POOL and round_ in (last_told, "0"))
            if is_wanted or version == OVER + epochs(site):
                continue
            if site == POOL:
                batch.left_pool.append(f"{task.id}.{last_told}")
                told[site] = OVER + epochs(site)
            elif not home.knows_its_end(task, site, self._continuity.token_of(site)):
                withdraw_from(site)
            elif task.state == DEAD and last_told != round_:
                # The site may be back in an earlier round. It can still revive this one.
                withdraw_from(site)
                told[site] = round_
        if not to_site:
            return True
        version = round_
        if to_site != POOL:
            version += f".{len(home.notes_for(task, to_site))}.{self._mailbox_at(to_site)}"
        version += epochs(to_site)
        if told.get(to_site) != version:
            if to_site != POOL and not self._is_reached(to_site, task.tenant):
                return False
            # A pool's earlier offer was withdrawn above, but a named site may still have its copy.
            last_told = told.get(to_site, OVER).partition(".")[0]
            is_outdated = round_ != "0" and last_told not in (OVER, round_)
            if task.state == READY and self._obstacles.before(task):
                if is_outdated:
                    withdraw_from(to_site)
                return False
            offer = home.offer(self._store, task, to_site, first_round)
            batch.add(to_site, task, self._with_token(offer))
            if is_outdated and was_reworded(task, first_round):
                # This ends the old copy on a site that refuses the edit. Any other ignores it.
                withdraw_from(to_site)
            told[to_site] = version
        return True

    def _with_token(self, item: dict[str, Any]) -> dict[str, Any]:
        return {**item, "mailbox": str(self._continuity.own)}
