"""This mailbox's name among the sites, and the addresses that the others have published."""

from __future__ import annotations

from postbox.model import sites
from postbox.model.envelope import MAX_FILE_BYTES
from postbox.model.text import one_line
from postbox.store import agents
from postbox.store.layout import BRIDGE, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


OWN, ROSTERS, _MAILBOX = "site", "sites", "mailbox"


def own(store: Store) -> str:
    """Empty if the mailbox was never linked."""
    return (store.read_small_file(BRIDGE, OWN) or "").strip()


def set_own(store: Store, site: str) -> None:
    if own(store) != site:
        store.write_small_file(f"{site}\n", BRIDGE, OWN, sync=True)


def own_mailbox(store: Store) -> str:
    """A token that distinguishes mailboxes that have used this site name. Only for the bridge."""
    if not (token := (store.read_small_file(BRIDGE, _MAILBOX) or "").strip()):
        set_own_mailbox(store, token := store.disk.new_token())
    return token


def set_own_mailbox(store: Store, token: str) -> None:
    store.write_small_file(f"{token}\n", BRIDGE, _MAILBOX, sync=True)


def mailbox_at(store: Store, site: str) -> str:
    return ",".join(sorted({heard["mailbox"] for heard in links_to(store, site).values()}))


def of(store: Store, address: str) -> str:
    """The site that a remote address is on, or "". A local address may also contain `@`."""
    site = sites.split(address)[1] if "@" in address else ""
    return site if site and own(store) and not agents.look_up(store, address) else ""


def known(store: Store) -> list[str]:
    return sorted(filter(sites.is_site, store.disk.names(store.path(BRIDGE, ROSTERS))))


def links_to(store: Store, site: str) -> dict[str, dict[str, Any]]:
    """For each link that the site was heard on: the link's `tenant`, and the site roster."""
    import json

    try:
        links = json.loads(store.disk.read(store.path(BRIDGE, ROSTERS, site), MAX_FILE_BYTES))
        return {
            name: {
                "tenant": heard["tenant"],
                "version": int(heard["version"]),
                "mailbox": str(heard.get("mailbox", "")),
                "withdrawn": bool(heard.get("withdrawn")),
                "agents": [{k: str(v) for k, v in agent.items()} for agent in heard["agents"]],
            }
            for name, heard in links.items()
        }
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def remember(store: Store, site: str, links: dict[str, dict[str, Any]]) -> None:
    import json

    if links:
        store.write_small_file(json.dumps(links), BRIDGE, ROSTERS, site, sync=True)
    else:
        store.disk.unlink(store.path(BRIDGE, ROSTERS, site))


def is_reached(store: Store, site: str, tenant: str) -> bool:
    return any(heard["tenant"] in (None, tenant) for heard in links_to(store, site).values())


def agents_at(store: Store, site: str) -> list[agents.AddressRecord]:
    """The site's addresses in this tenant, each as `name@site`. None once its trust is gone."""
    theirs = {
        one_line(agent["address"]): agent
        for heard in links_to(store, site).values()
        if heard["tenant"] in (None, store.tenant) and not heard["withdrawn"]
        for agent in heard["agents"]
        if agent.get("tenant") == store.tenant and agent.get("address")
    }
    return [
        agents.AddressRecord(
            sites.qualified(address, site),
            "",
            one_line(agent.get("harness", "")),
            one_line(agent.get("description", ""), 1024),
        )
        for address, agent in theirs.items()
    ]


def everyone(store: Store) -> list[agents.AddressRecord]:
    return [agent for site in known(store) for agent in agents_at(store, site)]
