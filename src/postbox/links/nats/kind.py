"""Adds, describes, removes and connects a `nats` link."""

from __future__ import annotations

import os
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from postbox.config.links import Link, read_links
from postbox.desk import Desk
from postbox.errors import ConfigError, PostboxError, UsageError
from postbox.links import bridged
from postbox.links.nats import access
from postbox.model.lock import Lock
from postbox.model.sites import qualified
from postbox.model.task import DEFAULT_TENANT
from postbox.runtime import extras
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels.carrier import Carrier

if TYPE_CHECKING:  # `link list` loads this module without the extra.
    from postbox.links.nats.locks import FleetLocks


def check(link: Link, *, tls_first: bool, **files: str | None) -> None:
    """Only the files' paths are kept, so that each can be renewed in place."""
    link.settings = {
        flag: os.path.abspath(os.path.expanduser(path)) for flag, path in files.items() if path
    }
    link.settings |= {"tls_first": True} if tls_first else {}
    try:
        access.connection_options(link)
    except ConfigError as error:
        raise UsageError(error.cause, error.fix) from None


def add(box: Desk, link: Link, *, site: str | None, **flags: Any) -> dict[str, Any]:
    check(link, **flags)
    added = bridged.add(box, link, site)
    SiteStore(box.context).pooled.invite_workers()
    added["advice"].append("Keep postbox link sync --watch running: only that draws from the pool.")
    return added


def describe(link: Link) -> str:
    try:
        return ",".join(map(access.without_secret, access.servers(link.url)))
    except ConfigError:
        return "?"


def url_to_share(link: Link) -> str:
    """It says `tls://` if this site insists on TLS, so that the joiner does too."""
    url = describe(link).removeprefix("?")
    return url.replace("nats://", "tls://") if url and access.uses_tls(link) else url


def rosters(link: Link) -> list[bytes]:
    from postbox.links.nats.connection import Connection
    from postbox.links.nats.messages import ParcelMessages

    with closing(Connection(link)) as connection:
        messages = ParcelMessages(connection, "")
        connection.open()
        connection.call(messages.prepare())
        return [data for _, data in messages.read(messages.rosters, 0) if data]


take_turn = bridged.take_turn
verify = bridged.verify


def remove(box: Desk, link: Link) -> None:
    bridged.remove(box, link)
    if not any(other.kind == link.kind for other in read_links(box.directory).values()):
        SiteStore(box.context).pooled.dismiss_workers()
    if extras.is_present("links"):
        from postbox.links.nats.connection import Connection
        from postbox.links.nats.messages import ParcelMessages
        from postbox.links.nats.pool import Pool
        from postbox.sites.parcels.outbox import offers_in

        offers = offers_in(SiteStore(box.context))
        with suppress(PostboxError), closing(Connection(link)) as connection:
            messages = ParcelMessages(connection, bridged.own_site(box)["site"])
            connection.open()
            # Remove the site roster, so that the name can be used again with another key.
            connection.call(messages.withdraw_roster())
            connection.call(Pool(connection).withdraw_undrawn(map(messages.subject, offers)))


def connect(box: Desk, link: Link, site: str) -> Carrier:
    from postbox.links.nats.carrier import NatsCarrier

    return NatsCarrier(SiteStore(box.context), link, site)


def fleet_locks(box: Desk, me: Lock) -> FleetLocks:
    links = read_links(box.directory).values()
    found = [e for e in links if e.kind == "nats" and e.tenant in (None, box.config.tenant)]
    if len(found) != 1:
        cause = f"--fleet needs exactly one NATS link, and this mailbox has {len(found)}"
        raise UsageError(cause, "See postbox link list, and postbox link add nats URL.")
    extras.require("links", "a lock across the fleet")
    from postbox.links.nats.locks import FleetLocks

    site, tenant = bridged.own_site(box)["site"], box.config.tenant or DEFAULT_TENANT
    return FleetLocks(found[0], tenant, qualified(me.holder, site), qualified(me.address, site))
