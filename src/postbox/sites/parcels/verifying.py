"""Checks the signatures of stored parcels, and reports which sites are not trusted yet."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from postbox.errors import MalformedEnvelope, UsageError
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels import wire
from postbox.sites.parcels.carrier import ROSTER
from postbox.sites.parcels.identity import Identity
from postbox.sites.parcels.keyring import Keyring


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
            was_trusted = identity.keyring.former.get(parcel.key) == parcel.sender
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
    """Trusts the keys. An empty one withdraws the trust."""
    if keys.get(identity.site, identity.key) != identity.key:
        raise UsageError(f"{identity.site} is this site", "Name another site with its key.")
    with site_store.exclusively():
        with changing_trust(site_store, identity) as keyring:
            for site in keys.keys() - {identity.site}:
                if keys[site]:
                    keyring.trust(site, keys[site])
                else:
                    keyring.withdraw(site)
        _retry_quarantined(site_store, keys)


@contextmanager
def changing_trust(site_store: SiteStore, identity: Identity) -> Iterator[Keyring]:
    """As `Identity.changing`, and has the mailbox follow the change."""
    with identity.changing() as keyring:
        yield keyring
        before, now = identity.trusted, keyring.trusted()
        changed = {site: now.get(site, "") for site, _ in before.items() ^ now.items()}
        # A reinstalled site may restart its roster versions, so forget the last one seen.
        for site, key in changed.items():
            news, links = {"version": 0, "withdrawn": not key}, site_store.links_to(site)
            site_store.remember_site(site, {name: e | news for name, e in links.items()})
    _retry_quarantined(site_store, changed)


def _retry_quarantined(site_store: SiteStore, keys: dict[str, str]) -> None:
    """The next sync takes in the quarantined parcels that were signed with these keys."""
    for file in site_store.dirs.aside.names() if any(keys.values()) else ():
        with suppress(MalformedEnvelope):
            parcel = wire.unseal(site_store.dirs.aside.read(file))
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
    join = identity.keyring.joins.get(link)
    for file in sorted(site_store.dirs.held.names()):
        held_on, site, _, kind = [*file.split("+"), "", "", ""][:4]
        if held_on != link or not site:
            continue
        if identity.key_of(site):
            remarks[f"{site} runs a newer postbox; upgrade postbox here."] = True
        elif not join:  # The join has a sentence of its own, which says why no site is trusted.
            sentence = f"{site} is not trusted: see postbox link verify."
            remarks[sentence] = remarks.get(sentence, False) or kind != ROSTER
    return remarks
