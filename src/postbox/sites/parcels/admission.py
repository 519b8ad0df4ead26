"""Trust that comes over a link: by an invitation, or on the word of a site that is trusted.

It all travels in site rosters. The inviter lists its invitations, and the joiner adds its proof of
one. The inviter alone decides who has used it, and the joiner trusts nobody until it reads that.
"""

from __future__ import annotations

import hmac
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from postbox.errors import MalformedEnvelope, UsageError
from postbox.model.sites import check_site
from postbox.sites.items.item import ParcelItem
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels import wire
from postbox.sites.parcels.carrier import ROSTER
from postbox.sites.parcels.identity import Identity
from postbox.sites.parcels.invitation import BadInvitation, Invitation, name_of, proof
from postbox.sites.parcels.keyring import INVITED, INVITER, GivenInvitation, check_key
from postbox.sites.parcels.verifying import changing_trust
from postbox.sites.parcels.wire import SignedParcel

_USED, _CLOSED = "has been used already", "has expired, or was taken back"
_NAME_TAKEN = "was refused, as it knows another site of this name"


class Admission:
    """For one link. Only for the holder of the bridge's lock."""

    def __init__(self, site_store: SiteStore, identity: Identity, link: str) -> None:
        self._site_store, self._identity, self._link = site_store, identity, link

    def roster_fields(self, reached: set[str]) -> dict[str, Any]:
        """What this site says of trust. It passes on no key that it has only on another's word."""
        keyring, now_ms = self._identity.keyring, self._site_store.clock.now_ms()
        if not keyring.takes_part:
            return {}
        sites = sorted(reached & keyring.first_hand.keys())
        join = keyring.joins.get(self._link)
        asks = join and not join.refusal and {"invitation": join.invitation, "proof": join.proof}
        return {
            "trusts": [{"site": site, "key": keyring.first_hand[site]} for site in sites],
            "invitations": {
                name: given.answer
                for name, given in keyring.invitations.items()
                if given.link == self._link and (given.answer or given.expires_ms > now_ms)
            },
            "join": asks or {},
        }

    def hear(self, roster: SignedParcel) -> None:
        """Acts on a request or an answer in any site's roster, whether it is trusted or not."""
        self._identity.reload()  # A command may have changed it since a watch last looked.
        keyring = self._identity.keyring
        with suppress(MalformedEnvelope):
            if self._link in keyring.joins:
                self._hear_answer(roster)
            if any(given.secret for given in keyring.invitations.values()):
                self._hear_request(roster)

    def hear_introductions(self, roster: ParcelItem) -> None:
        """Takes the newest roster of a trusted site. A key that it has dropped is dropped here."""
        lists = self._identity.keyring.introducers.get(roster.site)
        if lists is not None and lists.get(self._link, {}) != (keys := _trusted_by(roster)):
            with changing_trust(self._site_store, self._identity) as keyring:
                keyring.introducers[roster.site][self._link] = keys

    def _hear_request(self, roster: SignedParcel) -> None:
        content = ParcelItem(roster.content(), roster.sender)
        name = content.part("join").line("invitation")
        given = self._identity.keyring.invitations.get(name)
        if not (given and given.secret and given.link == self._link):
            return
        if given.expires_ms > self._site_store.clock.now_ms() and _proves(roster, given.secret):
            is_free = self._is_name_free(roster, given)
            with changing_trust(self._site_store, self._identity) as keyring:
                given = keyring.invitations[name]
                given.secret, given.barred = "", []
                given.answer = {"key": roster.key} | ({} if is_free else {"refused": "name"})
                if is_free:
                    keyring.trust(roster.sender, roster.key, INVITED)
                if is_free and given.trusts_others:
                    keyring.trust_via(roster.sender)

    def _is_name_free(self, roster: SignedParcel, given: GivenInvitation) -> bool:
        """A name that is known here is only for the key that it is known with."""
        site, keyring = roster.sender, self._identity.keyring
        if site == self._identity.site or site in given.barred:
            return False
        if key := self._identity.key_of(site):
            return key == roster.key
        is_known = site in (*keyring.withdrawn, *keyring.former.values())
        is_known = is_known or bool(self._site_store.links_to(site))
        return not is_known or keyring.former.get(roster.key) == site

    def _hear_answer(self, roster: SignedParcel) -> None:
        join = self._identity.keyring.joins[self._link]
        if join.refusal or (roster.sender, roster.key) != (join.site, join.key):
            return
        content = ParcelItem(roster.content(), roster.sender)
        answer = _answer(content, join.invitation)
        if content.number("version") < join.version or answer == {}:
            return
        with changing_trust(self._site_store, self._identity) as keyring:
            if answer == {"key": self._identity.key}:
                del keyring.joins[self._link]
                keyring.trust(join.site, join.key, INVITER)
                if join.trusts_others:
                    keyring.trust_via(join.site)
            else:
                is_ours = answer and answer.get("key") == self._identity.key
                refusal = _NAME_TAKEN if is_ours else _USED if answer else _CLOSED
                keyring.joins[self._link].refusal = refusal


def remarks(identity: Identity, link: str) -> dict[str, bool]:
    """A sentence for `status` about a join that is not complete, and whether a person must act."""
    if not (join := identity.keyring.joins.get(link)):
        return {}
    if join.refusal:
        return {f"The invitation from {join.site} {join.refusal}: ask for a new one.": True}
    return {f"{join.site} accepts this site at its next sync.": False}


def signed_rosters(parcels: Iterable[bytes]) -> Iterator[SignedParcel]:
    for data in parcels:
        with suppress(MalformedEnvelope):
            if (parcel := wire.unseal(data)).kind == ROSTER:
                yield parcel


def require_free_name(site: str, key: str, rosters: list[SignedParcel]) -> None:
    if any(roster.sender == site and roster.key != key for roster in rosters):
        raise _name_taken(site)


def require_open(invitation: Invitation, site: str, key: str, rosters: list[SignedParcel]) -> int:
    """Refuses what the link shows to be hopeless. Returns the version of the inviter's roster."""
    inviter, fix = invitation.site, f"Ask {invitation.site} for a new one: postbox link invite"
    theirs = next((r for r in rosters if (r.sender, r.key) == (inviter, invitation.key)), None)
    if not theirs:
        cause = f"no site called {inviter} with the invitation's key is on that link"
        raise BadInvitation(cause, fix)
    content = ParcelItem(theirs.content(), inviter)
    answer = _answer(content, name_of(invitation.secret))
    if answer or any(_proves(roster, invitation.secret) for roster in rosters):
        raise BadInvitation(f"the invitation {_USED}", fix)
    if answer is None:
        raise BadInvitation(f"the invitation {_CLOSED}", fix)
    if site == inviter or _trusted_by(content).get(site, key) != key:
        raise _name_taken(site)
    return content.number("version")


def _name_taken(site: str) -> UsageError:
    return UsageError(f"a site on that link is called {site} already", "Give another --site.")


def _answer(roster: ParcelItem, invitation: str) -> dict[str, Any] | None:
    """Empty while the invitation is open, and None if the roster does not list it."""
    listed = roster.part("invitations")
    return listed.part(invitation).fields if invitation in listed.fields else None


def _proves(roster: SignedParcel, secret: str) -> bool:
    try:
        given = ParcelItem(roster.content(), roster.sender).part("join").line("proof")
    except MalformedEnvelope:
        return False
    return hmac.compare_digest(given.encode(), proof(secret, roster.sender, roster.key).encode())


def _trusted_by(roster: ParcelItem) -> dict[str, str]:
    try:
        return {
            check_site(e.line("site")): check_key(e.line("key")) for e in roster.parts("trusts")
        }
    except UsageError as error:
        raise MalformedEnvelope(f"in its list of trusted sites, {error.cause}") from None
