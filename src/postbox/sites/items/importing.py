"""Applies the items of a parcel. A site can act only on what it sent or was sent."""

from __future__ import annotations

from functools import partial

from postbox.errors import MalformedEnvelope
from postbox.model.history import FAILED, last_record, was_reworded
from postbox.model.location import DEAD, MESSAGES
from postbox.model.message import POSTBOX
from postbox.model.sites import POOL, split
from postbox.model.summary import summary_of
from postbox.model.task import Task, field_text
from postbox.model.text import one_line
from postbox.sites.items import copies, home, late_landing, messages, payload
from postbox.sites.items.item import (
    ACK,
    MESSAGE,
    NOT_AN_OBJECT,
    PROGRESS,
    TASK,
    WITHDRAWAL,
    ParcelItem,
)
from postbox.sites.items.payload import VIA
from postbox.store.sites import outbound, site_names
from postbox.store.sites.arrivals import Arrivals
from postbox.store.sites.parcels import MAX_PARCEL_BYTES
from postbox.tasks import moves
from postbox.tasks.delivery import Deliveries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from postbox.context.context import Context
    from postbox.model.lifecycle import Move
    from postbox.store.sites.ledger import SiteLedger


class Imports:
    """Call `take` for each item, then `finish`. Repeated or reordered items are harmless."""

    def __init__(self, context: Context, ledger: SiteLedger) -> None:
        self._context, self._store, self._ledger = context, context.store, ledger
        self._arrivals = Arrivals(context.store, ledger)

    def recover(self) -> None:
        self._arrivals.recover()

    def take(self, item: ParcelItem, tenant: str | None, *, pooled: bool) -> None:
        """Raises MalformedEnvelope to refuse the item, such as one that is not for `tenant`."""
        if item.fields.get("too_large"):
            raise MalformedEnvelope(f"it is over the {MAX_PARCEL_BYTES >> 20} MiB that can cross")
        if tenant and item.line("kind") in (TASK, MESSAGE) and item.line("tenant") != tenant:
            raise MalformedEnvelope(f"this link serves only the tenant {tenant}")
        handlers: dict[str, Callable[[ParcelItem], None]] = {
            TASK: partial(self._task, pooled=pooled),
            WITHDRAWAL: self._withdrawal,
            MESSAGE: self._message,
            PROGRESS: self._progress,
            ACK: self._acknowledgement,
        }
        if not (handler := handlers.get(item.line("kind"))):
            raise MalformedEnvelope(f'this postbox knows no "{one_line(item.line("kind"), 40)}"')
        # An acknowledgement ends a wait, so the reply that goes with it must be there first.
        if item.id in self._arrivals.staged or item.line("kind") == ACK:
            self.finish()
        handler(item)

    def finish(self) -> None:
        staged = [task for _, task in self._arrivals.staged.values()]
        self._arrivals.publish()
        for message in staged:
            if message.state == MESSAGES:
                messages.count_hop(self._store, message)

    def take_back(self, item: ParcelItem) -> None:
        """Readdresses a task that this site drew from its own offer. No copy is needed."""

        def plan(task: Task) -> Move | None:
            is_current = task.state in home.OPEN and home.round_of(task) == item.number("round")
            if not is_current or site_names.of(self._store, task.target) != POOL:
                return None
            return home.retargeted(task, split(task.target)[0], self._context.now_ms())

        if payload.look_up(self._store, item.id):
            moves.change(self._context, item.id, plan)
            outbound.mark(self._store, item.id)

    def take_refusal(self, refusal: ParcelItem) -> None:
        """Fails a task that the other site refused, so that its sender is told."""
        if refusal.fields.get("kind") == TASK:
            note = f"{refusal.site} refused it: {refusal.line('why')}"
            task = refusal.line("why") == NOT_AN_OBJECT and payload.look_up(self._store, refusal.id)
            if task and was_reworded(task):
                note = (
                    f"The postbox on {refusal.site} is too old to take an edited text. "
                    "Upgrade it and retry this, or send the text as a new task."
                )
            step = {"to": DEAD, "by": POSTBOX, "reason": FAILED, "note": note}
            fields = {**refusal.fields, "records": [step], "dead_reason": FAILED}
            self._progress(ParcelItem(fields, refusal.site))
            self.finish()

    def _task(self, item: ParcelItem, *, pooled: bool) -> None:
        entry, round_ = self._from_its_site(item), item.number("round")
        if entry and round_ < entry["round"]:
            return
        if entry and self._copy(item):
            copies.update(self._context, item, entry.get("told", ""), pooled=pooled)
            self._ledger.put(item.id, {**entry, "round": round_})
        elif not entry or round_ > entry["round"]:
            self._arrivals.stage(copies.new(self._store, item, pooled=pooled), item.site, round_)

    def _withdrawal(self, item: ParcelItem) -> None:
        """A withdrawal may arrive before its task. The ledger entry then blocks that task."""
        entry = self._from_its_site(item)
        if entry and self._copy(item):
            copy = copies.withdraw(self._context, item)
            if VIA in last_record(copy).fields:  # The sender ended it, so needs no notice.
                Deliveries(self._store).record(summary_of(copy))
        round_ = max(item.number("round"), entry.get("round", 0))
        self._ledger.put(item.id, {**entry, "from": item.site, "round": round_})

    def _message(self, item: ParcelItem) -> None:
        if not self._from_its_site(item):
            message = messages.new(self._store, item, lambda id_: self._shares(item.site, id_))
            self._arrivals.stage(message, item.site, 0)

    def _progress(self, item: ParcelItem) -> None:
        told = self._told_to_its_site(item)
        task = payload.look_up(self._store, item.id)
        if not task:
            return  # Deleted long after it ended.
        if task.state == MESSAGES:
            raise MalformedEnvelope("it reports on a message")
        late = home.take_progress(self._context, item)
        for step in late:
            message = late_landing.message_about(self._context, task, step)
            if message and not self._ledger.get(message.id):
                self._arrivals.stage(message, item.site, 0)
        if POOL in told or late:
            # The site may need a withdrawal, or the current round once more. If the task has
            # ended, the other sites may need a withdrawal too.
            now_told = {**told, item.site: str(item.number("round"))}
            self._ledger.put(item.id, {**self._ledger.get(item.id), "to": now_told})
            outbound.mark(self._store, item.id)

    def _acknowledgement(self, item: ParcelItem) -> None:
        self._told_to_its_site(item)
        if message := payload.look_up(self._store, item.id):
            messages.take_acknowledgements(self._store, message, item)

    def _copy(self, item: ParcelItem) -> Task | None:
        copy = payload.look_up(self._store, item.id)
        if copy and field_text(copy, "home") != item.site:
            raise MalformedEnvelope("its id is that of something else here")
        return copy

    def _from_its_site(self, item: ParcelItem) -> dict[str, Any]:
        """Returns the ledger entry (empty for a new id). Refuses an id that is not the site's."""
        entry = self._ledger.get(item.id)
        if entry.get("from") != item.site and (entry or payload.look_up(self._store, item.id)):
            raise MalformedEnvelope("its id is that of something else here")
        return entry

    def _told_to_its_site(self, item: ParcelItem) -> dict[str, str]:
        told: dict[str, str] = self._ledger.get(item.id).get("to", {})
        # An unknown id was sent by an earlier mailbox of this site, so it is ignored, not refused.
        if {item.site, POOL}.isdisjoint(told) and payload.look_up(self._store, item.id):
            raise MalformedEnvelope(f"it is about something that was never sent to {item.site}")
        return told

    def _shares(self, site: str, item_id: str) -> bool:
        entry = self._ledger.get(item_id)
        if entry.get("from") == site or not {site, POOL}.isdisjoint(entry.get("to", ())):
            return True
        here = payload.look_up(self._store, item_id)
        return site_names.of(self._store, here.target) == site if here else not entry
