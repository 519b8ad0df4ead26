"""Applies the items of a parcel. A site can act only on what it sent or was sent."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial

from postbox.errors import MalformedEnvelope, NoSuchTask
from postbox.model.history import FAILED, last_record, was_reworded
from postbox.model.location import DEAD, MESSAGES, REPORTED
from postbox.model.message import POSTBOX
from postbox.model.sites import POOL, split
from postbox.model.summary import summary_of
from postbox.model.task import Task, field_text
from postbox.model.text import one_line
from postbox.sites.items import copies, home, late_reports, messages, payload
from postbox.sites.items.exporting import OVER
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
    from postbox.sites.items.continuity import Continuity
    from postbox.store.sites.ledger import SiteLedger


class Imports:
    """Call `take` for each item, then `finish`. Repeated or reordered items are harmless."""

    def __init__(self, context: Context, ledger: SiteLedger, continuity: Continuity) -> None:
        self._context, self._store, self._ledger = context, context.store, ledger
        self._arrivals, self._continuity = Arrivals(context.store, ledger), continuity
        self._unsynced = ExitStack()

    def recover(self) -> None:
        self._unsynced.close()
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
            PROGRESS: partial(self._progress, tenant=tenant),
            ACK: self._acknowledgement,
        }
        if not (handler := handlers.get(item.line("kind"))):
            raise MalformedEnvelope(f'this postbox knows no "{one_line(item.line("kind"), 40)}"')
        # An acknowledgement ends a wait, so the reply that goes with it must be there first.
        if item.id in self._arrivals.staged or item.line("kind") == ACK:
            self.finish()
        # A task must not reach the disk before its files, or a repeat would not store them again.
        if item.line("kind") == PROGRESS and not item.fields.get("files"):
            self._unsynced.enter_context(self._store.sharing_syncs())
        else:
            self._unsynced.close()
        handler(item)

    def finish(self) -> None:
        """Puts all that was taken on the disk."""
        self._unsynced.close()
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
        entry = self._from_its_site(item)
        if entry and _order_of(item) < _order_in(entry):
            return
        is_home_restored = bool(entry) and item.mailbox.epoch > entry.get("epoch", 0)
        epochs, is_taken = self._continuity.epochs(item.site), True
        if entry and self._copy(item):
            is_taken = copies.update(
                self._context,
                item,
                lambda copy: entry.get("told") == copies.news(copy, epochs),
                pooled=pooled,
                is_home_restored=is_home_restored,
            )
            if is_taken:
                self._ledger.put(item.id, {**entry, **_entry_for(item)})
        elif not entry or _order_of(item) > _order_in(entry):
            self._arrivals.stage(copies.new(self._store, item, pooled=pooled), _entry_for(item))
        if not is_taken or is_home_restored or (epochs and item.flag("claimed")):
            outbound.mark(self._store, item.id)

    def _withdrawal(self, item: ParcelItem) -> None:
        """A withdrawal may arrive before its task. The ledger entry then blocks that task."""
        entry = self._from_its_site(item)
        if entry and _order_of(item) < _order_in(entry):
            return
        if entry and self._copy(item):
            copy = copies.withdraw(self._context, item)
            if VIA in last_record(copy).fields:  # The sender ended it, so needs no notice.
                Deliveries(self._store).record(summary_of(copy))
        self._ledger.put(item.id, {**entry, **_entry_for(item)})

    def _message(self, item: ParcelItem) -> None:
        if not self._from_its_site(item):
            message = messages.new(self._store, item, lambda id_: self._shares(item.site, id_))
            self._arrivals.stage(message, {"from": item.site, "round": 0})

    def _progress(self, item: ParcelItem, tenant: str | None = None) -> None:
        told = self._told_to_its_site(item)
        mailbox = self._continuity.token_of(item.site)
        try:
            task, late = home.take_progress(self._context, item, mailbox)
        except NoSuchTask:
            if payload.look_up(self._store, item.id):
                raise MalformedEnvelope("it reports on a message") from None
            self._progress_of_missing_task(item, told, tenant)
            return
        for step in late:
            self._tell_once(late_reports.about_landing(self._context, task, step), item.site)
        is_behind = not home.is_of_this_round(task, item) or (
            task.state not in home.OPEN and not home.knows_its_end(task, item.site, mailbox)
        )
        has_left_pool = POOL in told and task.state not in home.OPEN
        if POOL in told or late or is_behind:
            # The site may need a withdrawal, or the current round once more. If the task has
            # ended, the other sites may need a withdrawal too.
            now_told = {**told, item.site: str(item.number("round"))}
            self._ledger.put(item.id, {**self._ledger.get(item.id), "to": now_told})
        if has_left_pool or late or is_behind:
            outbound.mark(self._store, item.id)

    def _progress_of_missing_task(
        self, item: ParcelItem, told: dict[str, str], tenant: str | None
    ) -> None:
        """Either `cleanup` deleted it, or another mailbox of this site sent it."""
        task, steps = late_reports.missing_task(item), item.parts("records")
        is_unknown = not self._ledger.get(item.id)
        was_withdrawn = told.get(item.site, "").startswith(OVER)
        if is_unknown or was_withdrawn or (item.site in told and item.mailbox.epoch):
            home.keep_outcomes(self._store, task, steps)
        if is_unknown and task.source and tenant in (None, task.tenant):
            payload.local(self._store, task.source)
            ends = [step for step in steps if step.line("to") in REPORTED][:1]
            for step in ends or [step for step in steps[-1:] if step.line("to") == DEAD]:
                message = late_reports.about_missing_task(self._context, task, item, step)
                self._tell_once(message, item.site)

    def _tell_once(self, message: Task | None, site: str) -> None:
        if message and not self._ledger.get(message.id):
            self._arrivals.stage(message, {"from": site, "round": 0})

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
        here = None if entry else payload.look_up(self._store, item.id)
        entry = copies.entry_for(self._store, here) if here else entry
        if entry.get("from") != item.site and (entry or here):
            raise MalformedEnvelope("its id is that of something else here")
        return entry

    def _told_to_its_site(self, item: ParcelItem) -> dict[str, str]:
        told: dict[str, str] = self._ledger.get(item.id).get("to", {})
        # An unknown id was sent by another mailbox of this site, so it is not refused.
        if {item.site, POOL}.isdisjoint(told) and (here := payload.look_up(self._store, item.id)):
            # A restored mailbox cannot know to whom it sent its own tasks after the backup.
            if not self._continuity.own.epoch or copies.entry_for(self._store, here):
                raise MalformedEnvelope(f"it is about something that was never sent to {item.site}")
        return told

    def _shares(self, site: str, item_id: str) -> bool:
        entry = self._ledger.get(item_id)
        if entry.get("from") == site or not {site, POOL}.isdisjoint(entry.get("to", ())):
            return True
        here = payload.look_up(self._store, item_id)
        return site_names.of(self._store, here.target) == site if here else not entry


def _entry_for(item: ParcelItem) -> dict[str, Any]:
    epoch, round_ = _order_of(item)
    return {"from": item.site, "round": round_, **({"epoch": epoch} if epoch else {})}


def _order_of(item: ParcelItem) -> tuple[int, int]:
    """Any round of a restored home is later than all that it began before."""
    return item.mailbox.epoch, item.number("round")


def _order_in(entry: dict[str, Any]) -> tuple[int, int]:
    return entry.get("epoch", 0), entry["round"]
