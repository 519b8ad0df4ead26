"""Check the signatures of the parcels that are kept, and say whose mail waits for trust."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from postbox.errors import MalformedEnvelope
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels import wire
from postbox.sites.parcels.carrier import ROSTER
from postbox.sites.parcels.identity import Identity


@dataclass
class Verification:
    verified: int = 0
    bad: dict[str, str] = field(default_factory=dict)
    """What is wrong, by path."""
    untrusted: dict[str, str] = field(default_factory=dict)
    """The key that each such site claims."""
    waiting: int = 0
    """Parcels of theirs that hold more than a roster."""


def verify(site_store: SiteStore, identity: Identity) -> Verification:
    verdict, shelves = Verification(), site_store.shelves
    for shelf in (shelves.received, shelves.outbox, shelves.held, shelves.aside):
        for file in sorted(shelf.names()):
            if not (data := shelf.read(file)) and shelf is not shelves.aside:
                continue
            try:
                parcel = wire.unseal(data)
            except MalformedEnvelope as error:
                verdict.bad[shelf.path(file)] = error.cause
                continue
            key = identity.key_of(parcel.sender)
            was_trusted = identity.former.get(parcel.key) == parcel.sender
            if key == parcel.key or (was_trusted and shelf is shelves.received):
                verdict.verified += 1
            elif key:
                cause = f"it is not signed with the key trusted for {parcel.sender}"
                verdict.bad[shelf.path(file)] = cause
            else:
                verdict.untrusted[parcel.sender] = parcel.key
                verdict.waiting += shelf is shelves.held and parcel.kind != ROSTER
    return verdict


def trust(site_store: SiteStore, identity: Identity, keys: dict[str, str]) -> None:
    """What was set aside for want of one of these keys is tried again by the next sync."""
    with site_store.exclusively():
        # A site that was installed anew counts its rosters anew.
        for site in (s for s, key in keys.items() if key and key != identity.trusted.get(s)):
            links = site_store.links_to(site)
            site_store.remember_site(site, {name: {**e, "version": 0} for name, e in links.items()})
        identity.trust(keys)
        for file in site_store.shelves.aside.names():
            try:
                parcel = wire.unseal(site_store.shelves.aside.read(file))
            except MalformedEnvelope:
                continue
            if keys.get(parcel.sender) == parcel.key:
                site_store.shelves.take_back(file)


def sign_anew(site_store: SiteStore, identity: Identity) -> None:
    """Mail that waits under a key that is lost would be turned away for ever."""
    outbox = site_store.shelves.outbox
    with site_store.exclusively():
        for file in outbox.names():
            with suppress(MalformedEnvelope):
                old = wire.unseal(outbox.read(file))
                if old.sender == identity.site and old.key != identity.key:
                    payload = old.payload.decode(errors="replace")
                    outbox.put({file: wire.seal(identity, old.kind, old.to, old.name, payload)})


def held_back(site_store: SiteStore, identity: Identity, link: str) -> dict[str, bool]:
    """A sentence for each site that cannot be heard yet, and whether mail of its is waiting."""
    said: dict[str, bool] = {}
    for file in sorted(site_store.shelves.held.names()):
        on, site, _, kind = [*file.split("+"), "", "", ""][:4]
        if on != link or not site:
            continue
        if identity.key_of(site):
            said[f"{site} runs a newer postbox; upgrade this one."] = True
        else:
            sentence = f"{site} is not trusted: see postbox link verify."
            said[sentence] = said.get(sentence, False) or kind != ROSTER
    return said
