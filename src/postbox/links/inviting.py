"""Gives invitations to a link, and asks to join by one."""

from __future__ import annotations

import secrets
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

from postbox.config.links import Link
from postbox.context.site_key import site_without_key
from postbox.desk import Desk
from postbox.links import bridged, kinds
from postbox.model.sites import check_site
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels import admission
from postbox.sites.parcels.identity import Identity, host_name
from postbox.sites.parcels.invitation import BadInvitation, Invitation, name_of, proof
from postbox.sites.parcels.keyring import GivenInvitation, PendingJoin

# Only these keep each site's roster for whoever comes later.
KINDS = ("git", "nats")
_SECRET_BYTES = 18


class InvitingKind(Protocol):
    """What the module of such a kind defines, besides all that a `BridgedKind` does."""

    def check(self, link: Link, *args: Any, **flags: Any) -> None:
        """The part of `add` that checks the URL and the flags, and fills `link.settings`."""

    def url_to_share(self, link: Link) -> str:
        """The URL without its login. Empty if it is not safe to take such a URL from another."""

    def rosters(self, link: Link) -> list[bytes]:
        """Every site's roster. The link need not have been added, and nothing is kept of it."""


if TYPE_CHECKING:
    import postbox.links.git.kind
    import postbox.links.nats.kind

    _CHECKED: tuple[InvitingKind, InvitingKind] = (postbox.links.git.kind, postbox.links.nats.kind)


def load(link: Link) -> InvitingKind:
    return import_module(kinds.kind_of(link).module)


def look_before_adding(box: Desk, link: Link, site: str | None) -> None:
    """Raises if the link is down, or if another mailbox on it has the name."""
    rosters = [*admission.signed_rosters(load(link).rosters(link))]
    admission.require_free_name(*_name_and_key(box, site), rosters)


def look_before_joining(box: Desk, link: Link, site: str | None, invitation: Invitation) -> int:
    """Raises if the invitation cannot be used. Returns the version that `join` needs."""
    inviter, (name, key) = invitation.site, _name_and_key(box, site)
    if key == invitation.key:
        raise BadInvitation("this mailbox made that invitation", "Use it on the other machine.")
    if key and Identity(box.directory).trusted.get(inviter, invitation.key) != invitation.key:
        fix = f"If its key has changed, first run: postbox link verify --trust {inviter}="
        raise BadInvitation(f"{inviter} is trusted here with another key", fix)
    rosters = [*admission.signed_rosters(load(link).rosters(link))]
    version = admission.require_open(invitation, name, key, rosters)
    admission.require_free_name(name, key, rosters)
    return version


def invite(box: Desk, link: Link, ttl_ms: int, trusts_others: bool) -> tuple[Invitation, str]:
    """Returns it, and its text, once the link shows that it is open."""
    identity, site_store, now_ms = Identity(box.directory), SiteStore(box.context), box.now_ms()
    secret, expires_ms = secrets.token_urlsafe(_SECRET_BYTES), now_ms + ttl_ms
    with site_store.exclusively(), identity.changing() as keyring:
        kept = {n: e for n, e in keyring.invitations.items() if e.answer or e.expires_ms > now_ms}
        given = GivenInvitation(link.name, secret, expires_ms, trusts_others)
        keyring.invitations = {**kept, name_of(secret): given}
    if error := bridged.sync_now(box, link).error:
        with site_store.exclusively(), identity.changing() as keyring:
            keyring.invitations.pop(name_of(secret), None)
        raise error
    way = link.kind, load(link).url_to_share(link), "tls_first" in link.settings
    invitation = Invitation(identity.site, identity.key, secret, expires_ms, *way)
    return invitation, invitation.text(identity)


def join(box: Desk, link: Link, invitation: Invitation, version: int, trusts_others: bool) -> None:
    """Records the request, which the next sync publishes. The secret itself is not kept."""
    identity, secret = Identity(box.directory), invitation.secret
    asked = name_of(secret), proof(secret, identity.site, identity.key)
    pending = PendingJoin(invitation.site, invitation.key, *asked, version, trusts_others)
    with SiteStore(box.context).exclusively(), identity.changing() as keyring:
        keyring.joins[link.name] = pending


def _name_and_key(box: Desk, site: str | None) -> tuple[str, str]:
    """Those that this mailbox will have. The key is empty if it has yet to be made."""
    own = Identity.find(box.directory)
    name = own.site if own else site_without_key(box.context) or host_name()
    return check_site(name if site is None else site), own.key if own else ""
