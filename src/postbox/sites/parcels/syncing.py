"""One pass over one link: take in what has come, and hand over what is to leave."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from postbox.config.links import Link, read_links
from postbox.desk import Desk
from postbox.errors import ConfigError, PostboxError
from postbox.model.text import count, listed
from postbox.model.times import MINUTE, SECOND, span
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels.carrier import Carrier
from postbox.sites.parcels.identity import Identity
from postbox.sites.parcels.intake import ParcelIntake, SyncTotals
from postbox.sites.parcels.outbox import Outbox
from postbox.sites.parcels.verifying import held_back

# How often a watch looks at what seldom changes: the roster, trust, and mail to send again.
_CHORES_S = 1.0
# They list the outbox, so they are rarer while it is full, and take a steady share of the time.
_CHORES_S_PER_PARCEL = 0.0005
_RECORD_MS = 5 * SECOND
_SOONEST_MS, _LATEST_MS = 5 * SECOND, MINUTE
_CONTACT, _TRAFFIC = "contact", "traffic"


@dataclass
class SyncResult:
    """`sent` and `received` count tasks, messages and news of them. `text` is for a person."""

    sent: int = 0
    received: int = 0
    error: PostboxError | None = None
    remarks: tuple[str, ...] = ()
    needs_someone: bool = False
    text: str = ""

    @property
    def ok(self) -> bool:
        return not (self.error or self.needs_someone)


class Route:
    """A link's carrier with the bridge behind it. It is for one thread."""

    def __init__(self, desk: Desk, link: Link, carrier: Carrier) -> None:
        self.name, self.carrier, self.site_store = link.name, carrier, SiteStore(desk.context)
        self._desk, self._link = desk, link
        self._outbox = Outbox(self.site_store, link, carrier)
        self._times = self.site_store.shelves.times(link.name)
        self._identity = Identity(desk.directory)
        self._chores_at = float("-inf")
        self._recorded: tuple[object, int] = (None, 0)
        self._held_back: dict[str, bool] = {}
        self._sites: set[str] = set()
        self._others: tuple[str, ...] = ()

    def has_news(self) -> bool:
        """Whether anything waits to be handed over for the first time."""
        with self.site_store.exclusively():
            self._outbox.pack(self._identity, thorough=True)
            mail = self._outbox.due(self._reached(), again=False)
            return (
                bool(mail) or self._outbox.has_new_roster(self._identity) or self.carrier.has_news()
            )

    def sync(self, *, thorough: bool = True) -> SyncResult:
        """A failure is in the outcome and in `status`. Unless `thorough`, it costs per change."""
        outcome, now, totals = SyncResult(), self.site_store.clock.elapsed(), SyncTotals()
        if chores := thorough or now >= self._chores_at:
            self._chores_at = now + max(_CHORES_S, self._outbox.size * _CHORES_S_PER_PARCEL)
        try:
            with self._desk.guard, self.site_store.lock(f"link {self.name}"):
                self._take_in(totals, thorough, chores)
                outcome.sent = self._hand_over(totals, thorough, chores or totals.met_a_site)
                for site, name, why in self.carrier.undelivered():
                    with self.site_store.exclusively():
                        self._outbox.fail_tasks(self._identity, site, name, why)
                self.carrier.settle()
        except PostboxError as error:
            outcome.error = error
        aside = f"{count(totals.set_aside, 'bad parcel')} came: see postbox status."
        own = self.carrier.own_work()
        outcome.sent, outcome.received = outcome.sent + own.sent, totals.items + own.received
        self._others = own.reaches
        remarks = {**self._held_back, **own.remarks, **({aside: True} if totals.set_aside else {})}
        outcome.remarks, outcome.needs_someone = tuple(remarks), any(remarks.values())
        with suppress(OSError):  # A full disk must not end a watch.
            self._record(outcome, totals.met_a_site)
        return outcome

    def sync_while_linked(self, *, thorough: bool) -> SyncResult:
        """For a watch. Removing the link waits for this, so no pass undoes the removal."""
        with self.site_store.keeping_link(self.name):
            now = read_links(self._desk.directory).get(self.name)
            if not now or (now.url, now.tenant) != (self._link.url, self._link.tenant):
                fix = "To watch the links that there are now, run this again."
                raise ConfigError(f"the link {self.name} was removed", fix)
            return self.sync(thorough=thorough)

    def next_sync_ms(self, outcome: SyncResult) -> int:
        """Soon after mail has crossed or a site has joined, as more is likely to come."""
        now_ms = self.site_store.clock.now_ms()
        quiet_ms = abs(now_ms - (self._times.time_ms(_TRAFFIC) or 0))
        pause_ms = max(_SOONEST_MS, min(quiet_ms // 4, _LATEST_MS))
        return now_ms + (_LATEST_MS if outcome.error else pause_ms)

    def close(self) -> None:
        self.carrier.close()

    def _reached(self) -> set[str]:
        return self.site_store.reached_by(self.name) & self._identity.trusted.keys()

    def _take_in(self, totals: SyncTotals, thorough: bool, chores: bool) -> None:
        site_store = self.site_store
        if chores:
            self._identity = Identity(self._desk.directory)
        intake = ParcelIntake(site_store, self._outbox, self._identity, self._link, totals)
        with site_store.exclusively():
            if chores:
                site_store.name_site(self._identity.site)
            # First, as a task's next round would overwrite the news of its last.
            self._outbox.pack(self._identity, thorough=thorough)
            if chores:
                intake.take_held()
        for data in self.carrier.receive():
            with site_store.exclusively():
                intake.take(data)
        if drawn := self.carrier.draw():
            with site_store.exclusively():
                intake.take(*drawn)

    def _hand_over(self, totals: SyncTotals, thorough: bool, chores: bool) -> int:
        site_store, outbox, due = self.site_store, self._outbox, {}
        with site_store.exclusively():
            if totals.items or totals.met_a_site:
                outbox.pack(self._identity, thorough=thorough or totals.met_a_site)
            if chores:
                due = outbox.roster(self._identity, again=totals.met_a_site)
                self._sites = self._reached()
                self._held_back = held_back(site_store, self._identity, self.name)
            due |= outbox.due(self._sites, again=chores)
            finished = outbox.finished() if chores else {}
        self.carrier.send([*due.values(), *totals.receipts.values()], list(finished.values()))
        return outbox.record(list(due), list(finished))

    def _record(self, outcome: SyncResult, met_a_site: bool) -> None:
        now_ms, error = self.site_store.clock.now_ms(), outcome.error
        if error:
            contact_ms = self._times.time_ms(_CONTACT)
            last = (
                f"last contact {span(now_ms - contact_ms)} earlier"
                if contact_ms
                else "no contact yet"
            )
            outcome.text = f"{error.cause} ({last}). Nothing is lost. {error.fix}".strip()
        else:
            reached = listed([*self._others, *sorted(self._sites)]) or "no other site yet"
            traffic = f"sent {outcome.sent}, received {outcome.received}; it reaches {reached}."
            outcome.text = " ".join((traffic, *outcome.remarks))
        state = (error and error.cause, outcome.remarks, outcome.ok, self._sites)
        if state != self._recorded[0] or abs(now_ms - self._recorded[1]) > _RECORD_MS:
            self._recorded = state, now_ms
            self.site_store.record_link(self._link.kind, self.name, outcome.text, ok=outcome.ok)
            if not error:
                self._times.stamp(_CONTACT)
            if outcome.sent or outcome.received or met_a_site:
                self._times.stamp(_TRAFFIC)
