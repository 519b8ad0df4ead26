"""One sync pass over one link: receive the parcels that have arrived, and send those due."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from postbox.config.links import Link, read_links
from postbox.desk import Desk
from postbox.errors import PostboxError
from postbox.model.text import count, listed
from postbox.model.times import DAY, MINUTE, SECOND, span
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels import admission
from postbox.sites.parcels.carrier import Carrier, LinkRefused
from postbox.sites.parcels.identity import Identity
from postbox.sites.parcels.intake import ParcelIntake, SyncTotals
from postbox.sites.parcels.outbox import Outbox
from postbox.sites.parcels.verifying import held_back

# How often a watch does its chores: checking the site roster, trust, and parcels to resend.
_CHORES_S = 1.0
# Chores list the outbox, so the interval grows with it to keep their share of the time steady.
_CHORES_S_PER_PARCEL = 0.0005
# Drawn tasks share their syncs, but the free workers should not have to wait for the last.
_DRAWN_AT_ONCE = 16
_RECORD_MS = 5 * SECOND
_MIN_PAUSE_MS, _MAX_PAUSE_MS = 5 * SECOND, MINUTE
_CONTACT, _TRAFFIC, _REFUSAL = "contact", "traffic", "refusal"
_RENEWED = "This mailbox was restored or copied; the other sites send again what it lacks."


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
    """Connects one link's carrier to the mailbox. It is not thread-safe."""

    def __init__(self, desk: Desk, link: Link, carrier: Carrier) -> None:
        self.name, self.carrier, self.site_store = link.name, carrier, SiteStore(desk.context)
        self._desk, self._link = desk, link
        self._outbox = Outbox(self.site_store, link, carrier)
        self._times = self.site_store.dirs.times(link.name)
        self._identity = Identity(desk.directory)
        self._chores_at = float("-inf")
        self._recorded: tuple[object, int] = (None, 0)
        self._held_back: dict[str, bool] = {}
        self._sites: set[str] = set()
        self._others: tuple[str, ...] = ()

    def has_news(self) -> bool:
        """Whether anything is waiting to be sent for the first time, and may be taken."""
        if self._age_ms(_REFUSAL) < min(_MAX_PAUSE_MS, self._age_ms(_CONTACT)):
            return False
        with self.site_store.exclusively():
            self._outbox.pack(self._identity, thorough=True)
            has_parcels = bool(self._outbox.due(self._reached(), again=False))
            has_parcels = has_parcels or self._outbox.has_new_roster(self._identity)
            return has_parcels or self.carrier.has_news()

    def sync(self, *, thorough: bool = True) -> SyncResult:
        """Errors go to the result and `status`. Unless `thorough`, only what changed is read."""
        result, now, totals = SyncResult(), self.site_store.clock.elapsed(), SyncTotals()
        if chores := thorough or now >= self._chores_at:
            self._chores_at = now + max(_CHORES_S, self._outbox.size * _CHORES_S_PER_PARCEL)
        try:
            with self._desk.guard, self.site_store.using_link(self.name):
                self._take_in(totals, thorough, chores)
                result.sent = self._hand_over(totals, thorough, chores or totals.met_a_site)
                for site, name, why in self.carrier.undelivered():
                    with self.site_store.exclusively():
                        self._outbox.fail_tasks(self._identity, site, name, why)
                self.carrier.settle()
        except PostboxError as error:
            result.error = error
        aside = f"{count(totals.set_aside, 'bad parcel')} came: see postbox status."
        own = self.carrier.own_work()
        result.sent, result.received = result.sent + own.sent, totals.items + own.received
        self._others = own.reaches
        remarks = {**self._held_back, **own.remarks, **({aside: True} if totals.set_aside else {})}
        if abs(self.site_store.clock.now_ms() - self.site_store.continuity.renewed_ms) < DAY:
            remarks[_RENEWED] = False
        result.remarks, result.needs_someone = tuple(remarks), any(remarks.values())
        with suppress(OSError):  # A full disk must not end a watch.
            if self.site_store.is_there():  # Or the record would make a new mailbox.
                self._record(result, totals.met_a_site)
        return result

    def sync_while_linked(self, *, thorough: bool) -> SyncResult | None:
        """Syncs for a watch. `link remove` waits for this pass, so no pass undoes a removal."""
        self.site_store.require_there()
        with self.site_store.keeping_link(self.name):
            now = read_links(self._desk.directory).get(self.name)
            if not now or (now.url, now.tenant) != (self._link.url, self._link.tenant):
                return None
            return self.sync(thorough=thorough)

    def next_sync_ms(self, result: SyncResult) -> int:
        """When to sync next: sooner after recent traffic or a new site, as more is likely."""
        pause_ms = max(_MIN_PAUSE_MS, min(self._age_ms(_TRAFFIC) // 4, _MAX_PAUSE_MS))
        return self.site_store.clock.now_ms() + (_MAX_PAUSE_MS if result.error else pause_ms)

    def expect_traffic(self) -> None:
        self._times.stamp(_TRAFFIC)

    def close(self) -> None:
        self.carrier.close()

    def _age_ms(self, event: str) -> int:
        return abs(self.site_store.clock.now_ms() - (self._times.time_ms(event) or 0))

    def _reached(self) -> set[str]:
        return self.site_store.reached_by(self.name) & self._identity.trusted.keys()

    def _take_in(self, totals: SyncTotals, thorough: bool, chores: bool) -> None:
        site_store = self.site_store
        if chores:
            self._identity.reload()
        intake = ParcelIntake(site_store, self._outbox, self._identity, self._link, totals)
        with site_store.exclusively():
            intake.require_no_rival()
            token = site_store.continuity.own
            if chores:
                site_store.name_site(self._identity.site)
            # Pack first, or a task's next round would overwrite the progress of its last one.
            self._outbox.pack(self._identity, thorough=thorough)
            if chores:
                intake.take_held()
        trusted = self._identity.trusted
        for data in self.carrier.receive():
            with site_store.exclusively():
                intake.take(data)
        while trusted != self._identity.trusted:  # A roster has brought trust in another site.
            trusted, totals.met_a_site = self._identity.trusted, True
            with site_store.exclusively():
                intake.take_held()
        drawn = self.carrier.draw()
        for start in range(0, len(drawn), _DRAWN_AT_ONCE):
            with site_store.exclusively():
                intake.take(*drawn[start : start + _DRAWN_AT_ONCE])
        # To a mailbox that has just taken a new token, every site is new.
        totals.met_a_site |= site_store.continuity.own != token

    def _hand_over(self, totals: SyncTotals, thorough: bool, chores: bool) -> int:
        site_store, outbox, due = self.site_store, self._outbox, {}
        with site_store.exclusively():
            if totals.items or totals.met_a_site:
                outbox.pack(self._identity, thorough=thorough or totals.met_a_site)
            if totals.met_a_site:  # The site roster must not miss an invitation that was just made.
                self._identity.reload()
            if chores:
                due = outbox.roster(self._identity, again=totals.met_a_site, thorough=thorough)
                self._sites = self._reached()
                self._held_back = held_back(site_store, self._identity, self.name)
                self._held_back |= admission.remarks(self._identity, self.name)
            due |= outbox.due(self._sites, again=chores)
            finished = outbox.finished() if chores else {}
        self.carrier.send([*due.values(), *totals.receipts.values()], list(finished.values()))
        return outbox.record(list(due), list(finished))

    def _record(self, result: SyncResult, met_a_site: bool) -> None:
        now_ms, error = self.site_store.clock.now_ms(), result.error
        if error:
            last = "no contact yet"
            if contact_ms := self._times.time_ms(_CONTACT):
                last = f"last contact {span(now_ms - contact_ms)} earlier"
            result.text = f"{error.cause} ({last}). Nothing is lost. {error.fix}".strip()
        else:
            reached = listed([*self._others, *sorted(self._sites)]) or "no other site yet"
            traffic = f"sent {result.sent}, received {result.received}; it reaches {reached}."
            result.text = " ".join((traffic, *result.remarks))
        state = (error and error.cause, result.remarks, result.ok, self._sites)
        if state != self._recorded[0] or abs(now_ms - self._recorded[1]) > _RECORD_MS:
            self._recorded = state, now_ms
            self.site_store.record_link(self._link.kind, self.name, result.text, ok=result.ok)
            if not error:
                self._times.stamp(_CONTACT)
            elif isinstance(error, LinkRefused):
                self._times.stamp(_REFUSAL)
            if result.sent or result.received or met_a_site:
                self._times.stamp(_TRAFFIC)
