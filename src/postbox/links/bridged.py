"""What every kind of link between sites shares.

Such a kind is `bridged` in `kinds.py`, and its module is a `BridgedKind`. It takes `take_turn` and
`verify` from here, and calls `add` and `remove` from its own. `link list` and `link remove` import
that module without its extra, so it must import its carrier only within a function.
"""

from __future__ import annotations

import os
from contextlib import ExitStack, closing, suppress
from importlib import import_module

from postbox.config.links import SUBJECT, Link, read_links
from postbox.config.private import Private
from postbox.context.agenda import AT, LOG
from postbox.context.site_key import site_without_key
from postbox.errors import ConfigError, UsageError
from postbox.links import kinds
from postbox.links.due_job import PART, desk_for
from postbox.model.sites import check_site
from postbox.model.text import count
from postbox.model.times import MINUTE
from postbox.runtime import extras
from postbox.sites.items.site_store import SiteStore

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from postbox.desk import Desk
    from postbox.sites.parcels.syncing import Route, SyncResult


def add(box: Desk, link: Link, site: str | None) -> dict[str, Any]:
    from postbox.sites.parcels import verifying
    from postbox.sites.parcels.identity import Identity

    site_store = SiteStore(box.context)
    if site_store.has_exchanged_items() and (former := site_without_key(box.context)):
        if site is not None and check_site(site) != former:
            fix = "Drop --site: a site that has exchanged items keeps its name."
            raise UsageError(f"this mailbox is the site {former} already", fix)
        site = former
    others = (kinds.KINDS.get(other.kind) for other in read_links(box.directory).values())
    is_known = site_store.has_exchanged_items() or any(kind and kind.bridged for kind in others)
    identity = Identity.make(box.directory, site, may_rename=not is_known)
    site_store.name_site(identity.site)
    verifying.sign_anew(site_store, identity)
    box.agenda.plan((PART, link.name), box.now_ms())
    advice = [
        f"This is the site {identity.site}. To trust it by its key, run on each of the others:",
        f"  postbox link verify --trust {identity.site}={identity.key}",
        f"Its name and its secret key are kept in {identity.path}",
    ]
    return {"site": identity.site, "key": identity.key, "path": identity.path, "advice": advice}


def remove(box: Desk, link: Link) -> None:
    site_store = SiteStore(box.context)
    with site_store.keeping_link(link.name, shared=False), site_store.exclusively():
        site_store.forget_link(link.kind, link.name)
        # Removing a link needs no extra, but reading the keys does.
        if extras.is_present(kinds.kind_of(link).needs):
            from postbox.sites.parcels.identity import Identity
            from postbox.sites.parcels.verifying import changing_trust

            with suppress(ConfigError), changing_trust(site_store, Identity(box.directory)) as keys:
                keys.forget_link(link.name)


def is_same_place(one: Link, other: Link) -> bool:
    def place(link: Link) -> str:
        return kinds.load(link).describe(link).rstrip("/")

    return one.kind == other.kind and place(one) == place(other)


def take_turn(box: Desk, link: Link, asked: bool) -> int | None:
    """Syncs if due. An event that concerns no other site does not contact the remote."""
    job, now_ms = (PART, link.name), box.now_ms()
    entries = box.agenda.entries(job)
    if not asked and SiteStore(box.context).is_locked(_watching(link)):
        return now_ms + MINUTE
    if not any(entry.kind == LOG for entry in entries):
        box.agenda.follow_log(job)  # A watch had taken over, and removed this entry.
    planned_ms = min((entry.value for entry in entries if entry.kind == AT), default=now_ms)
    with closing(_route(box, link)) as route:
        if not (asked or planned_ms <= now_ms or route.has_news()):
            return min(planned_ms, now_ms + MINUTE)
        return route.next_sync_ms(route.sync())


def sync_now(box: Desk, link: Link) -> SyncResult:
    """For a step of a join. The other site's answer is then looked for soon."""
    box.require_own_settings()
    box.agenda.plan((PART, link.name), box.now_ms())
    with closing(_route(desk_for(box, link), link)) as route:
        route.expect_traffic()
        return route.sync()


def verify(box: Desk, link: Link) -> tuple[bool, str]:
    from postbox.sites.parcels import admission, verifying
    from postbox.sites.parcels.identity import Identity

    identity = Identity(box.directory)
    verdict = verifying.verify(SiteStore(box.context), identity)
    lines = [f"{count(verdict.verified, 'parcel')} verified."]
    lines += [f"{path}: {cause}." for path, cause in list(verdict.bad.items())[:10]]
    lines += [f"{len(verdict.bad) - 10} more are bad."] if len(verdict.bad) > 10 else []
    joining = admission.remarks(identity, link.name)
    for site, key in () if joining else verdict.untrusted.items():
        lines.append(f"{site} is not trusted; if its key is {key}, add --trust {site}={key}")
    is_well = not (verdict.bad or verdict.waiting or any(joining.values()))
    return is_well, " ".join([*lines, *joining])


def own_site(box: Desk) -> dict[str, Any]:
    from postbox.sites.parcels.identity import Identity

    identity = Identity(box.directory)
    return {
        "site": identity.site,
        "key": identity.key,
        "trusted": identity.trusted,
        "origins": identity.keyring.origins(),
        "trusts_via": list(identity.keyring.introducers),
        "withdrawn": sorted(identity.keyring.withdrawn),
    }


def trust(box: Desk, links: list[Link], typed: list[str]) -> None:
    from postbox.sites.parcels import verifying
    from postbox.sites.parcels.identity import Identity
    from postbox.sites.parcels.keyring import read_trust

    verifying.trust(SiteStore(box.context), Identity(box.directory), dict(map(read_trust, typed)))
    for link in links:
        box.agenda.plan((PART, link.name), box.now_ms())


def trust_via(box: Desk, site: str, *, does: bool) -> None:
    from postbox.sites.parcels.identity import Identity
    from postbox.sites.parcels.verifying import changing_trust

    site_store = SiteStore(box.context)
    with site_store.exclusively(), changing_trust(site_store, Identity(box.directory)) as keyring:
        (keyring.trust_via if does else keyring.end_trust_via)(check_site(site))


def keep_this_copy(box: Desk) -> None:
    """Makes this mailbox the site again, if it has stopped because a copy of it runs."""
    site_store = SiteStore(box.context)
    with site_store.exclusively():
        site_store.continuity.replace_rival()


def watch(
    box: Desk, links: list[Link], *, every: bool = False
) -> Iterator[tuple[Route, SyncResult]]:
    """Syncs the links, or `every` one that the mailbox has or gets, until none is left."""
    path, names = Private(box.directory).path(SUBJECT), {link.name for link in links}

    def version() -> tuple[int, int] | None:
        """It changes even if a link is removed and added again between two looks."""
        try:
            status = os.stat(path)
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def is_outdated() -> bool:
        return version() != seen

    while True:
        seen = version()
        SiteStore(box.context).require_there()
        links = [
            link
            for link in read_links(box.directory).values()
            if link.name in names or (every and link.serves(box.config.tenant))
            if link.kind in kinds.KINDS and kinds.kind_of(link).bridged
        ]
        for name in sorted(names - {link.name for link in links}):
            if not links:
                fix = "Run this command again to watch the current links."
                raise ConfigError(f"the link {name} was removed", fix)
            box.context.store.warn(f"the link {name} was removed, so it is no longer watched")
        names = {link.name for link in links}
        yield from _watch(box, links, is_outdated)


def _watch(
    box: Desk, links: list[Link], is_outdated: Callable[[], bool]
) -> Iterator[tuple[Route, SyncResult]]:
    """Meanwhile, events start no other process for these links."""
    from postbox.sites.parcels import watching

    site_store = SiteStore(box.context)
    with ExitStack() as stack:
        for link in links:
            stack.enter_context(site_store.lock(_watching(link), shared=True))
            job = (PART, link.name)
            box.agenda.forget(job)
            box.agenda.plan(job, box.now_ms() + MINUTE)  # In case this process is killed.
            stack.callback(box.agenda.follow_log, job)
        routes = [_route(desk_for(box, link), link) for link in links]
        yield from watching.watch(routes, is_outdated)


def _route(box: Desk, link: Link) -> Route:
    from postbox.sites.parcels.identity import Identity
    from postbox.sites.parcels.syncing import Route

    connect = import_module(kinds.kind_of(link).module).connect
    return Route(box, link, connect(box, link, Identity(box.directory).site))


def _watching(link: Link) -> str:
    return f"watch {link.name}"
