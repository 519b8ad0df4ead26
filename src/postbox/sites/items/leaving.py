"""Counts what is waiting to be sent to other sites, for `status`."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.model.location import MESSAGES
from postbox.model.sites import is_site
from postbox.model.task import Task
from postbox.sites.items import messages, payload
from postbox.store.layout import BRIDGE, Store
from postbox.store.sites import outbound, parcels, site_names

_MAX_READ = 1000


def waiting(context: Context) -> dict[str, int]:
    """Counts, by site, the changes not yet packed and the items that no link has sent."""
    store, counts = context.store, dict[str, int]()
    dirs = parcels.ParcelDirs(store)
    links = store.disk.names(store.path(BRIDGE, parcels.LINKS))
    for file in dirs.outbox.names().difference(*(dirs.sent(n).names() for n in links)):
        site = file.partition("+")[0]
        counts[site] = counts.get(site, 0) + parcels.count_in(file)
    for item_id in list(outbound.marks(store))[:_MAX_READ]:
        if (item := payload.look_up(store, item_id)) and context.sees(item.tenant):
            for site in _bound_for(store, item):
                counts[site] = counts.get(site, 0) + 1
    return {site: count for site, count in sorted(counts.items()) if is_site(site) and count}


def _bound_for(store: Store, item: Task) -> set[str]:
    if item.state == MESSAGES:
        return messages.sites_of(store, item) or {site_names.of(store, item.source or "")}
    return {site_names.of(store, item.target) or site_names.of(store, item.source or "")}
