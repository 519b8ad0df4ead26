"""Checks each incoming parcel, and then applies it, holds it or quarantines it."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field

from postbox.config.links import Link
from postbox.errors import MalformedEnvelope, TooLarge
from postbox.sites.items.item import ParcelItem
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels import wire
from postbox.sites.parcels.admission import Admission
from postbox.sites.parcels.carrier import EVERYONE, MAIL, POOL, RECEIPT, ROSTER, LinkDown, Parcel
from postbox.sites.parcels.identity import Identity
from postbox.sites.parcels.outbox import Outbox
from postbox.sites.parcels.wire import SignedParcel

# The limit on held parcels, and on quarantined ones, so that a stranger cannot fill the disk. A
# parcel that is dropped gets no receipt, so it is sent again.
MAX_KEPT = 1000


@dataclass
class SyncTotals:
    """What one pass has taken in."""

    items: int = 0
    set_aside: int = 0
    met_a_site: bool = False
    receipts: dict[tuple[str, str], Parcel] = field(default_factory=dict)


class ParcelIntake:
    """A held parcel's file is `<link>+<site>+<digest>+<kind>`. A quarantined one's has no site."""

    def __init__(
        self,
        site_store: SiteStore,
        outbox: Outbox,
        identity: Identity,
        link: Link,
        totals: SyncTotals,
    ) -> None:
        self._site_store, self._dirs, self._outbox = site_store, site_store.dirs, outbox
        self._identity, self._link, self._prefix = identity, link, f"{link.name}+"
        self._admission = Admission(site_store, identity, link.name)
        self.totals = totals

    def take(self, *parcels: bytes) -> None:
        """Takes in the parcels, and commits their new tasks and messages together."""
        for data in parcels:
            try:
                parcel = wire.unseal(data)
                if parcel.kind == ROSTER and not parcel.is_newer:
                    self._admission.hear(parcel)
                if parcel.is_newer or not self._identity.key_of(parcel.sender):
                    self._hold(parcel, data)
                else:
                    self._admit(parcel, data)
            except MalformedEnvelope as error:
                self._set_aside(data, error.cause)
        self._site_store.imports.finish()

    def take_held(self) -> None:
        """Retries held parcels whose site is now trusted, or that were moved out of quarantine."""
        held = self._dirs.held
        for file in held.names():
            site = [*file.split("+"), ""][1]
            if file.startswith(self._prefix) and (not site or self._identity.key_of(site)):
                data = held.read(file)
                if not _is_newer(data):
                    self.take(data)
                    held.remove(file)

    def require_no_rival(self) -> None:
        if self._site_store.continuity.has_rival:
            raise LinkDown(
                f"a copy of this mailbox is the site {self._identity.site} too, so this one has "
                "stopped syncing",
                "To be the site here and stop the other, run: postbox link sync --this-copy",
            )

    def _admit(self, parcel: SignedParcel, data: bytes) -> None:
        own = self._identity.site
        if parcel.key != self._identity.key_of(parcel.sender):
            if parcel.sender == own and parcel.kind == ROSTER:
                fix = (
                    "Remove the link, and add it with another --site. If this site lost its key, "
                    f"delete its old data from the link (in git, the branch postbox/{own})."
                )
                raise LinkDown(f"another mailbox on this link is called {own} too", fix)
            raise MalformedEnvelope(f"it is not signed with the key trusted for {parcel.sender}")
        if parcel.to not in (own, POOL, EVERYONE):
            raise MalformedEnvelope(f"it is for the site {parcel.to}")
        content = ParcelItem(parcel.content(), parcel.sender)
        if parcel.sender == own:
            if parcel.kind == ROSTER:
                self._site_store.continuity.hear_own_roster(content)
                self.require_no_rival()
                self._outbox.adopt_roster(self._identity, data, content.number("version"))
            for item in content.parts("items") if parcel.to == POOL else ():
                self._site_store.imports.take_back(item)
                self.totals.items += 1
            return
        is_new_roster = self._record_site(parcel, content)
        self._site_store.continuity.hear(content, own, is_new_roster=is_new_roster)
        self.require_no_rival()
        if parcel.kind == MAIL:
            self._take_mail(parcel, content, data)
        elif parcel.kind == RECEIPT:
            self._take_receipt(parcel, content)
        stem = parcel.sender if parcel.kind == ROSTER else f"{parcel.sender}+{parcel.name}"
        self._dirs.received.put({f"{stem}+{parcel.kind}": data}, sync=False)

    def _record_site(self, parcel: SignedParcel, content: ParcelItem) -> bool:
        """Returns whether the parcel is a site roster of a higher version."""
        links, name = self._site_store.links_to(parcel.sender), self._link.name
        heard = links.get(name) or {"version": 0, "agents": [], "tenant": self._link.tenant}
        self.totals.met_a_site |= name not in links
        if is_new := parcel.kind == ROSTER and content.number("version") > heard["version"]:
            keys = ("tenant", "address", "harness", "description")
            agents = [{key: agent.line(key) for key in keys} for agent in content.parts("agents")]
            if (mailbox := content.line("mailbox")) != heard.get("mailbox"):
                # The site may have a new, empty mailbox, so resend every open task.
                self._site_store.exports.mark_all(self._site_store.clock.now_ms())
                self.totals.met_a_site = True
            heard = {**heard, "version": content.number("version")}
            heard |= {"mailbox": mailbox, "agents": agents}
        if heard != links.get(name):
            self._site_store.remember_site(parcel.sender, {**links, name: heard})
        if parcel.kind == ROSTER and content.number("version") == heard["version"]:
            self._admission.hear_introductions(content)
        return is_new

    def _take_mail(self, parcel: SignedParcel, content: ParcelItem, data: bytes) -> None:
        items, refused = content.parts("items"), []
        for item in items:
            try:
                self._site_store.imports.take(item, self._link.tenant, pooled=parcel.to == POOL)
            except (MalformedEnvelope, TooLarge) as error:
                about = {key: item.fields.get(key) for key in ("kind", "id", "round")}
                about = {key: value for key, value in about.items() if type(value) in (str, int)}
                refused.append({**about, "why": error.cause})
        self.totals.items += len(items) - len(refused)
        if refused:
            self._set_aside(data, f"part of it was refused: {refused[0]['why']}")
        if parcel.to != POOL:
            numbering = self._site_store.continuity.number(parcel.sender)
            payload = json.dumps({"items": len(items), "refused": refused, **numbering})
            receipt = wire.seal(self._identity, RECEIPT, parcel.sender, parcel.name, payload)
            answer = Parcel(RECEIPT, parcel.sender, parcel.name, lambda: receipt)
            self.totals.receipts[parcel.sender, parcel.name] = answer

    def _take_receipt(self, parcel: SignedParcel, content: ParcelItem) -> None:
        for refusal in content.parts("refused"):
            with suppress(MalformedEnvelope):  # Otherwise the parcel would be resent for ever.
                self._site_store.imports.take_refusal(refusal)
        self._outbox.receipted(parcel.sender, parcel.name, content.number("items"))

    def _hold(self, parcel: SignedParcel, data: bytes) -> None:
        held = self._dirs.held
        digest = _digest(parcel.key.encode() if parcel.kind == ROSTER else data)
        file = f"{self._prefix}{parcel.sender}+{digest}+{parcel.kind}"
        if len(held.names()) < MAX_KEPT:
            held.put({file: data})

    def _set_aside(self, data: bytes, problem: str) -> None:
        aside, file = self._dirs.aside, self._prefix + "+" + _digest(data)
        if file not in aside:
            self.totals.set_aside += 1
            if len(aside.names()) < MAX_KEPT:
                self._dirs.set_aside(file, data, problem)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def _is_newer(data: bytes) -> bool:
    try:
        return wire.unseal(data).is_newer
    except MalformedEnvelope:
        return False
