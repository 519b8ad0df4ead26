"""Runs each link as a job of due work."""

from __future__ import annotations

from postbox.config.links import Link, read_links
from postbox.desk import Desk
from postbox.errors import PostboxError
from postbox.links import kinds
from postbox.model.times import MINUTE

PART = "link"


def desk_for(box: Desk, link: Link) -> Desk:
    """Returns a desk for the tenant that added the link, whichever tenant started this process."""
    own = Desk(box.directory, tenant=link.tenant, on_warning=lambda warning: None)
    own.context.starts_due_work = False
    own.require()
    return own


def prepare(box: Desk) -> None:
    for link in read_links(box.directory).values():
        kinds.require_extra(link)


def awaits_a_join(box: Desk) -> bool:
    """Whether mail waits while this site or one that it has invited is still to be accepted."""
    from postbox.runtime import extras
    from postbox.sites.items import leaving

    if not extras.is_present("links"):
        return False
    from postbox.sites.parcels.identity import Identity

    if not (identity := Identity.find(box.directory)):
        return False
    keyring, now_ms = identity.keyring, box.now_ms()
    is_asking = any(not join.refusal for join in keyring.joins.values())
    is_inviting = any(e.secret and e.expires_ms > now_ms for e in keyring.invitations.values())
    return (is_asking or is_inviting) and bool(leaving.waiting(box.context))


def take_turn(box: Desk, name: str, asked: bool) -> int | None:
    link = read_links(box.directory).get(name)
    if link is None:
        return None
    box = desk_for(box, link)
    try:
        with box.guard:
            box.require_own_settings()
            if needs := kinds.kind_of(link).needs:
                from postbox.runtime import extras

                if not extras.is_present(needs):
                    fix = f"Install it: {extras.install_command(needs)}"
                    raise PostboxError(f"it needs the {needs} extra", fix)
            return kinds.load(link).take_turn(box, link, asked)
    except Exception as error:  # Otherwise `link sync` would show the previous pass's result.
        problem = str(error) if isinstance(error, PostboxError) else repr(error)
        box.record_service(link.kind, name, problem, ok=False)
        return box.now_ms() + MINUTE
