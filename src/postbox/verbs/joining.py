"""`link invite` and `link join`. This module needs the links extra."""

from __future__ import annotations

import sys
from shlex import quote
from typing import Any

from postbox.config.links import Link, read_links
from postbox.desk import Desk
from postbox.errors import UsageError
from postbox.links import bridged, inviting, kinds
from postbox.model.text import listed, one_line
from postbox.model.times import DAY, clock_time, duration_ms, iso
from postbox.sites.parcels.identity import Identity
from postbox.sites.parcels.invitation import MAX_TEXT_LENGTH, BadInvitation, Invitation
from postbox.verbs import link_edits
from postbox.verbs.spec import Call, Result

# A NATS server keeps a site's roster, which lists the invitation, for no longer.
_MAX_TTL_MS = 7 * DAY
_FILE_FLAGS = ("creds", "tls_ca", "tls_cert", "tls_key")
_NEW_LINK = "postbox link invite git|nats URL --site NAME"


def invite(
    call: Call,
    which: str | None,
    url: str | None,
    name: str | None,
    flags: dict[str, Any],
    *,
    ttl: str | None,
    trust_others: bool,
) -> Result:
    box, which = call.box, which and which.lower()
    if not 0 < (ttl_ms := DAY if ttl is None else duration_ms(ttl)) <= _MAX_TTL_MS:
        raise UsageError("an invitation lasts for up to 7 days", "Give a --ttl such as 2h.")
    if not url:
        link = _only_link(box, which or name, flags)
    elif which in inviting.KINDS:
        link, own_flags = _checked(call, which, url, name, flags)
        if own_flags is not None:
            inviting.look_before_adding(box, link, flags["site"])
            link_edits.add(box, link, own_flags)
    else:
        raise UsageError("only a git or a NATS link has invitations", f"Write {_NEW_LINK}")
    invitation, text = inviting.invite(box, link, ttl_ms, trust_others)
    where = kinds.load(link).describe(link)
    words = [text] if invitation.url else [text, quote(where)]
    words += (f"--{flag.replace('_', '-')} FILE" for flag in _FILE_FLAGS if flag in link.settings)
    command = f"postbox link join {' '.join(words)}"
    until = clock_time(invitation.expires_ms, box.now_ms())
    lines = [
        f"This is the site {invitation.site}, on {where}. On the other machine, run:",
        f"\n  {command}\n",
        f"Add --site NAME to name that site, and --trust-others if it is to trust the sites that "
        f"{invitation.site} trusts.",
        f"It works once, until {until}. Whoever has it can join, so pass it on in private.",
    ]
    if where != link.url and link.url != invitation.url:
        lines.append("It holds no login. To give one, put the whole URL after the invitation.")
    data = {"ok": True, "name": link.name, "site": invitation.site, "key": invitation.key}
    data |= {"invitation": text, "command": command, "expires": iso(invitation.expires_ms)}
    return Result(lambda: data, lambda: lines)


def join(
    call: Call,
    typed: str | None,
    url: str | None,
    name: str | None,
    flags: dict[str, Any],
    *,
    trust_others: bool,
) -> Result:
    box, invitation = call.box, Invitation.read(_text(typed, url))
    inviter = invitation.site
    if invitation.expires_ms <= box.now_ms():
        cause = "the invitation has expired, by this machine's clock"
        raise BadInvitation(cause, f"Ask {inviter} for a new one: postbox link invite")
    if invitation.kind not in inviting.KINDS:
        raise BadInvitation("the invitation is to an unknown kind of link", "Upgrade postbox.")
    if not url:
        offered = Link(invitation.kind, invitation.kind, invitation.url, None, {})
        if not invitation.url or inviting.load(offered).url_to_share(offered) != invitation.url:
            cause = "the invitation names no host, and postbox takes no path or command from one"
            raise BadInvitation(cause, "Put the remote's URL or path after the invitation.")
        flags = {**flags, "tls_first": flags["tls_first"] or invitation.tls_first}
    link, own_flags = _checked(call, invitation.kind, url or invitation.url, name, flags)
    version = inviting.look_before_joining(box, link, flags["site"], invitation)
    if own_flags is not None:
        link_edits.add(box, link, own_flags)
    inviting.join(box, link, invitation, version, trust_others)
    outcome = bridged.sync_now(box, link)
    if outcome.error:
        fix = f"{outcome.error.fix} The link is added, and its next sync asks again."
        raise type(outcome.error)(outcome.error.cause, fix.strip())
    identity, where = Identity(box.directory), kinds.load(link).describe(link)
    if (pending := identity.keyring.joins.get(link.name)) and pending.refusal:
        raise BadInvitation(f"the invitation {pending.refusal}", f"Ask {inviter} for a new one.")
    lines = [
        f"This is the site {identity.site}, on {where}. It has asked to join {inviter}.",
        f"They trust each other once {inviter} has synced, which it does by itself when in use.",
    ]
    data = {"ok": True, "name": link.name, "where": where, "inviter": inviter}
    return Result(lambda: {**data, "site": identity.site, "key": identity.key}, lambda: lines)


def _text(typed: str | None, url: str | None) -> str:
    if typed not in (None, "-"):
        return typed or ""
    if url == "-":
        raise UsageError("stdin can supply only one thing", "Give the invitation as an argument.")
    if not sys.stdin or (typed is None and sys.stdin.isatty()):
        raise UsageError("link join needs an invitation", "Run postbox link invite at a site.")
    return sys.stdin.buffer.read(MAX_TEXT_LENGTH).decode("ascii", "ignore")


def _only_link(box: Desk, name: str | None, flags: dict[str, Any]) -> Link:
    links = [link for link in _own_links(box) if name is None or name.lower() == link.name]
    if not links:
        called = f' called "{one_line(name, 40)}"' if name else ""
        raise UsageError(f"this mailbox has no git or NATS link{called}", f"Write {_NEW_LINK}")
    if len(links) > 1:
        names = listed([link.name for link in links], "or")
        raise UsageError("link invite needs the link's name", f"Name {names}.")
    if stray := next((flag for flag in flags if flags[flag] and flag != "site"), None):
        raise UsageError(f"--{stray.replace('_', '-')} is for a new link", "Drop it.")
    Identity(box.directory).require_name(flags["site"])
    return links[0]


def _checked(
    call: Call, kind: str, url: str, name: str | None, flags: dict[str, Any]
) -> tuple[Link, dict[str, Any] | None]:
    """A new link with the flags for adding it, or with None the link that leads there already."""
    new, own_flags = link_edits.draft(call.box, kind, url, name, flags)
    inviting.load(new).check(new, **{k: v for k, v in own_flags.items() if k != "site"})
    for old in _own_links(call.box):
        if bridged.is_same_place(old, new):
            Identity(call.box.directory).require_name(flags["site"])
            has_new_login = new.url not in (old.url, inviting.load(old).url_to_share(old))
            if has_new_login or new.settings not in ({}, old.settings):
                call.warn(f"the link {old.name} leads there already, and keeps its settings")
            return old, None
    return new, own_flags


def _own_links(box: Desk) -> list[Link]:
    links = read_links(box.directory).values()
    return [e for e in links if e.kind in inviting.KINDS and e.serves(box.config.tenant)]
