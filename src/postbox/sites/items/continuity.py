"""Finds out that this site, or another, was restored from a backup or copied.

A site numbers its mail and receipts, and the receiver echoes the latest number. A mailbox that is
echoed a number which it never gave is not the one that gave it. It then takes a new token, with a
higher epoch, and so each side sends again all that it has for the other.
"""

from __future__ import annotations

import random

from postbox.model.mailbox_token import MailboxToken
from postbox.store.sites import site_names
from postbox.store.sites.serials import Serials, SiteSerials

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from postbox.context.context import Context
    from postbox.sites.items.item import ParcelItem
    from postbox.store.layout import Store
    from postbox.store.sites.ledger import SiteLedger

# A serial follows the clock, and rises by a random step, so that two copies give different ones.
_PER_MS, _MAX_STEP = 100, 1000
_MAX_SPANS = 8


class Continuity:
    """Only for the holder of the bridge's lock. `mark_all` has every item looked at again."""

    def __init__(self, store: Store, ledger: SiteLedger, mark_all: Callable[[], None]) -> None:
        self._store, self._ledger, self._mark_all = store, ledger, mark_all
        self._serials = Serials(store)
        self.own = MailboxToken("")

    @property
    def has_rival(self) -> bool:
        return bool(self._serials.rival)

    @property
    def renewed_ms(self) -> int:
        """When this mailbox found that it was restored or copied, or 0."""
        return self.own.epoch // _PER_MS

    def load(self) -> None:
        """Reads the files anew. What a watch remembers shows a restore as an echo would."""
        was, remembered = self.own, self._serials.sites
        self.own = MailboxToken.read(site_names.own_mailbox(self._store))
        self._serials.load()
        if was != self.own:
            self._ledger.forget_read()
        if was.origin == self.own.origin and remembered is not self._serials.sites:
            for site, numbers in remembered.items():
                if not self._is_own(site, was, numbers.spans[-1]):
                    self._renew(was, numbers.spans[-1])

    def epochs(self, site: str) -> str:
        """Ends each record of what the site was told, so that none counts after a restore."""
        ours, theirs = self.own.epoch, self.token_of(site).epoch
        return f".{ours}-{theirs}" if ours or theirs else ""

    def token_of(self, site: str) -> MailboxToken:
        numbers = self._serials.sites.get(site)
        return MailboxToken.read(numbers and numbers.mailbox)

    def number(self, site: str) -> dict[str, Any]:
        """Gives the next serial. Returns the fields for mail or a receipt to that site."""
        numbers = self._with(site)
        serial = self._after(*numbers.spans)
        numbers.given = _shortened([*numbers.given, serial, serial])
        self._serials.save()
        return {"mailbox": str(self.own), "serials": numbers.spans, "echo": self.echoes(site)}

    def echoes(self, *sites: str) -> dict[str, Any]:
        known = ((site, self._serials.sites.get(site)) for site in sites)
        return {s: {"mailbox": e.mailbox, "serial": e.heard} for s, e in known if e and e.mailbox}

    def hear(self, parcel: ParcelItem, own_site: str, *, is_new_roster: bool) -> None:
        """Takes note of another site's parcel, before its items are taken."""
        echo = parcel.part("echo").part(own_site)
        self._hear_echo(parcel.site, echo.mailbox, echo.number("serial"))
        token, known = parcel.mailbox, self.token_of(parcel.site)
        numbers, spans = self._with(parcel.site), parcel.numbers("serials")
        is_another = token.origin != known.origin and (is_new_roster or not known.origin)
        if token.origin and (is_another or token.is_later_than(known)):
            if token.epoch:
                self._mark_all()
            numbers.mailbox, numbers.heard, known = str(token), 0, token
            self._serials.save(sync=True)
        # A serial that the sender does not know as its own stays, to be echoed until it notices.
        if token == known and _covers(spans, numbers.heard):
            numbers.heard = max(numbers.heard, spans[-1])
        self._serials.save()

    def hear_own_roster(self, roster: ParcelItem) -> None:
        if roster.mailbox.is_later_than(self.own):
            self._overtaken_by(roster.mailbox, 0)

    def replace_rival(self) -> None:
        if self.has_rival:
            self._renew(MailboxToken.read(self._serials.rival), 0)

    def _hear_echo(self, site: str, token: MailboxToken, serial: int) -> None:
        numbers = self._with(site)
        if not self._is_own(site, token, serial):
            self._overtaken_by(token, serial)
        elif token == self.own and serial > numbers.echoed:
            numbers.echoed = serial
            numbers.given = [end for s in _spans(numbers.given) if s[1] > serial for end in s]

    def _is_own(self, site: str, token: MailboxToken, serial: int) -> bool:
        """Whether this mailbox gave the serial, or has replaced the mailbox that did."""
        numbers = self._with(site)
        if token == self.own:
            return _covers(numbers.spans, serial)
        if token.origin == self.own.origin:
            return token.epoch < self.own.epoch
        # A mailbox that starts afresh is echoed the serials of the one before it, at first.
        return not numbers.echoed or serial <= max(numbers.echoed, self.own.epoch)

    def _overtaken_by(self, token: MailboxToken, serial: int) -> None:
        """Two live copies would replace each other for ever, so the first to see that stops."""
        if self.has_rival or token.is_rival_of(self.own):
            self._serials.rival = self._serials.rival or str(token)
            self._serials.save(sync=True)
        else:
            self._renew(token, serial)

    def _renew(self, replaced: MailboxToken, serial: int) -> None:
        self._ledger.forget_read()
        self._mark_all()
        epoch = self._after(serial, replaced.epoch, self.own.epoch)
        self.own = MailboxToken(self.own.origin, self.own.epoch, epoch)
        site_names.set_own_mailbox(self._store, str(self.own))
        self._serials.rival = ""
        self._serials.save(sync=True)

    def _after(self, *serials: int) -> int:
        now = self._store.clock.now_ms() * _PER_MS
        return max([now, *serials]) + random.SystemRandom().randint(1, _MAX_STEP)

    def _with(self, site: str) -> SiteSerials:
        return self._serials.sites.setdefault(site, SiteSerials())


def has_stopped_for_a_copy(context: Context) -> bool:
    """It only reads, so it needs no lock."""
    serials = Serials(context.store)
    serials.load()
    return bool(serials.rival)


def _spans(ends: list[int]) -> list[tuple[int, int]]:
    return list(zip(ends[::2], ends[1::2]))


def _covers(ends: list[int], serial: int) -> bool:
    return any(first <= serial <= last for first, last in _spans(ends))


def _shortened(ends: list[int]) -> list[int]:
    """Closes the shortest gap if there are too many. A restore leaves one as long as it undid."""
    if len(ends) <= 2 * _MAX_SPANS:
        return ends
    at = min(range(1, len(ends) - 1, 2), key=lambda index: ends[index + 1] - ends[index])
    return ends[:at] + ends[at + 2 :]
