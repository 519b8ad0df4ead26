"""Checks the signatures of stored parcels, and reports which sites are not trusted yet."""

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
    """The key that each untrusted site claims."""
    waiting: int = 0
    """The number of held parcels from untrusted sites, not counting site rosters."""


def verify(site_store: SiteStore, identity: Identity) -> Verification:
    verdict, dirs = Verification(), site_store.dirs
    for folder in (dirs.received, dirs.outbox, dirs.held, dirs.aside):
        for file in sorted(folder.names()):
            if not (data := folder.read(file)) and folder is not dirs.aside:
                continue
            try:
                parcel = wire.unseal(data)
            except MalformedEnvelope as error:
                verdict.bad[folder.path(file)] = error.cause
                continue
            key = identity.key_of(parcel.sender)
            was_trusted = identity.former.get(parcel.key) == parcel.sender
            if key == parcel.key or (was_trusted and folder is dirs.received):
                verdict.verified += 1
            elif key:
                cause = f"it is not signed with the key trusted for {parcel.sender}"
                verdict.bad[folder.path(file)] = cause
            else:
                verdict.untrusted[parcel.sender] = parcel.key
                verdict.waiting += folder is dirs.held and parcel.kind != ROSTER
    return verdict


def trust(site_store: SiteStore, identity: Identity, keys: dict[str, str]) -> None:
    """Trusts the keys. The next sync retries quarantined parcels that were signed with them."""
    with site_store.exclusively():
        # A reinstalled site may restart its roster versions, so forget the last one seen.
        for site in (s for s, key in keys.items() if key and key != identity.trusted.get(s)):
            links = site_store.links_to(site)
            site_store.remember_site(site, {name: {**e, "version": 0} for name, e in links.items()})
        identity.trust(keys)
        for file in site_store.dirs.aside.names():
            try:
                parcel = wire.unseal(site_store.dirs.aside.read(file))
            except MalformedEnvelope:
                continue
            if keys.get(parcel.sender) == parcel.key:
                site_store.dirs.take_back(file)


def sign_anew(site_store: SiteStore, identity: Identity) -> None:
    """Re-signs outbox parcels that were signed with a lost key, which receivers would refuse."""
    outbox = site_store.dirs.outbox
    with site_store.exclusively():
        for file in outbox.names():
            with suppress(MalformedEnvelope):
                old = wire.unseal(outbox.read(file))
                if old.sender == identity.site and old.key != identity.key:
                    payload = old.payload.decode(errors="replace")
                    outbox.put({file: wire.seal(identity, old.kind, old.to, old.name, payload)})


def held_back(site_store: SiteStore, identity: Identity, link: str) -> dict[str, bool]:
    """Maps a sentence about each site with held parcels to whether a person has to act."""
    remarks: dict[str, bool] = {}
    for file in sorted(site_store.dirs.held.names()):
        held_on, site, _, kind = [*file.split("+"), "", "", ""][:4]
        if held_on != link or not site:
            continue
        if identity.key_of(site):
            remarks[f"{site} runs a newer postbox; upgrade postbox here."] = True
        else:
            sentence = f"{site} is not trusted: see postbox link verify."
            remarks[sentence] = remarks.get(sentence, False) or kind != ROSTER
    return remarks
