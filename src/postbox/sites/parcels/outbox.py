"""Packs changes into signed parcels, and keeps each parcel until its receipt arrives."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from postbox.config.links import Link
from postbox.errors import MalformedEnvelope
from postbox.model.names import address_key
from postbox.model.times import DAY, SECOND
from postbox.runtime.packages import new_id
from postbox.sites.items.continuity import Continuity
from postbox.sites.items.item import ACK, TASK, ParcelItem
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels import wire
from postbox.sites.parcels.admission import Admission
from postbox.sites.parcels.backlog import UnsentParcels
from postbox.sites.parcels.carrier import EVERYONE, MAIL, POOL, ROSTER, Carrier, Parcel
from postbox.sites.parcels.identity import Identity
from postbox.store.sites import parcels
from postbox.store.sites.parcels import ParcelDir, pool_key

FULL_BYTES = 500 << 10
_FILE = re.compile(r"([a-z0-9._-]+)\+([a-z0-9.-]+)\+\d+(?:\+([\w%=-]+)\+([\w%=-]+))?", re.ASCII)
_MIN_ECHO_PAUSE_MS = 5 * SECOND
_ROSTER, _UNSENT, _SCANNED = "roster", "roster-unsent", "scanned"


class Outbox:
    """One link's view of the outbox. Files are named `<site>+<name>+<count>[+<pool>+<tenant>]`."""

    def __init__(self, site_store: SiteStore, link: Link, carrier: Carrier) -> None:
        self._site_store, self._dirs, self._carrier = site_store, site_store.dirs, carrier
        self._sent, self._own = self._dirs.sent(link.name), self._dirs.times(link.name)
        self._link, self._tenant = link.name, link.tenant
        self._backlog = UnsentParcels(site_store.dirs, self._sent)

    @property
    def size(self) -> int:
        """The number of parcels at the last listing."""
        return self._backlog.listed

    def pack(self, identity: Identity, *, thorough: bool) -> None:
        site_store, dirs = self._site_store, self._dirs
        scanned_ms = dirs.own.time_ms(_SCANNED)
        if scanned_ms is None or abs(site_store.clock.now_ms() - scanned_ms) > DAY:
            site_store.exports.mark_all(scanned_ms - DAY if scanned_ms else 0)
            dirs.own.stamp(_SCANNED)
        for batch in site_store.exports.batches(thorough=thorough):
            packed = (
                _packed(site_store.continuity, identity, *to, items)
                for to, items in batch.items.items()
            )
            self._backlog.put({file: data for of_site in packed for file, data in of_site})
            self._backlog.end_offers(batch.left_pool)
            batch.settle()

    def due(self, sites: set[str], *, again: bool) -> dict[str, Parcel]:
        """Returns unsent parcels for `sites` by file name, and with `again` overdue ones too."""

        def is_ours(file: str) -> bool:
            if not file.startswith(f"{POOL}+"):
                site, name, *_ = *file.split("+"), ""
                return site in sites and (
                    not self._tenant or name.endswith(tenant_tag(self._tenant))
                )
            is_tenants = not self._tenant or file.endswith(f"+{pool_key(self._tenant)}")
            return self._carrier.pools and is_tenants

        sent = filter(is_ours, self._backlog.list_anew()) if again else ()
        return _parcels(self._dirs.outbox, [*self._backlog.unsent(is_ours), *self._overdue(sent)])

    def finished(self) -> dict[str, Parcel]:
        """Returns, by file name, the parcels that this link sent and the outbox no longer has."""
        return _parcels(self._dirs.outbox, self._sent.names() - self._dirs.outbox.names())

    def record(self, sent: list[str], finished: list[str]) -> int:
        """Records a send, and returns how many items were sent for the first time."""
        if _ROSTER in sent:
            self._own.remove(_UNSENT)
        mail = [file for file in sent if file != _ROSTER]
        new = [file for file in mail if file not in self._sent]
        for file in mail if 0 < self._carrier.resend_after_s < math.inf else new:
            self._sent.stamp(file)
        for file in finished:
            self._sent.remove(file)
        return sum(parcels.count_in(file) for file in new)

    def receipted(self, site: str, name: str, count: int) -> None:
        self._dirs.outbox.remove(f"{site}+{name}+{count}")

    def fail_tasks(self, identity: Identity, site: str, name: str, why: str) -> None:
        """Fails the tasks in an undeliverable parcel, and repacks its other items to be resent."""
        outbox = self._dirs.outbox
        for file in [file for file in outbox.names() if file.startswith(f"{site}+{name}+")]:
            with suppress(MalformedEnvelope):
                items = wire.unseal(outbox.read(file)).content()["items"]
                if tasks := [item for item in items if item["kind"] == TASK]:
                    for task in tasks:
                        about = {key: task[key] for key in ("kind", "id", "round")}
                        refusal = ParcelItem({**about, "why": why}, site)
                        self._site_store.imports.take_refusal(refusal)
                    rest = [item for item in items if item["kind"] != TASK]
                    continuity, tenant = self._site_store.continuity, tasks[0]["tenant"]
                    outbox.put(dict(_packed(continuity, identity, site, tenant, rest)))
                    outbox.remove(file)

    def roster(self, identity: Identity, *, again: bool, thorough: bool) -> dict[str, Parcel]:
        """Returns the site roster, if its current version still has to be sent on this link."""
        own, site_store, continuity = self._own, self._site_store, self._site_store.continuity
        current: dict[str, Any] = {"mailbox": str(continuity.own)}
        current["agents"] = site_store.roster(self._tenant)
        sites = site_store.reached_by(self._link) if self._carrier.keeps_rosters else set()
        if self._carrier.keeps_rosters:
            current |= Admission(site_store, identity, self._link).roster_fields(sites)
        echo = continuity.echoes(*sorted(sites))
        last = self._last_roster(identity)
        is_stale = any(last.get(key) != value for key, value in current.items())
        # Every site reads each version, so a watch sends the fewer for an echo, the more there are.
        age_ms = abs(site_store.clock.now_ms() - last.get("version", 0))
        if thorough or age_ms >= max(_MIN_ECHO_PAUSE_MS, len(sites) * SECOND):
            is_stale |= last.get("echo", {}) != echo
        if again or is_stale:
            own.stamp(_UNSENT)
        if is_stale:
            # Use the time, so that a new mailbox under an old site name gets a higher version.
            version = max(last.get("version", 0) + 1, site_store.clock.now_ms())
            payload = json.dumps({"version": version, **current, "echo": echo})
            own.put({_ROSTER: wire.seal(identity, ROSTER, EVERYONE, _ROSTER, payload)})
        if _UNSENT not in own and self._carrier.resend_after_s:
            return {}
        return {_ROSTER: Parcel(ROSTER, EVERYONE, _ROSTER, partial(own.read, _ROSTER))}

    def adopt_roster(self, identity: Identity, roster: bytes, version: int) -> None:
        """Keeps our own roster from the link, so that the next version is higher on any clock."""
        if _UNSENT in self._own or version > self._last_roster(identity).get("version", 0):
            self._own.put({_ROSTER: roster})

    def has_new_roster(self, identity: Identity) -> bool:
        self.roster(identity, again=False, thorough=True)
        return _UNSENT in self._own

    def _last_roster(self, identity: Identity) -> dict[str, Any]:
        try:
            opened = wire.unseal(self._own.read(_ROSTER))
            return opened.content() if opened.key == identity.key else {}
        except MalformedEnvelope:
            return {}

    def _overdue(self, sent: Iterable[str]) -> Iterable[str]:
        now_ms, wait_ms = self._site_store.clock.now_ms(), self._carrier.resend_after_s * SECOND
        if not 0 < wait_ms < math.inf:
            return () if wait_ms else sent
        return (f for f in sent if abs(now_ms - (self._sent.time_ms(f) or 0)) >= wait_ms)


def offers_in(site_store: SiteStore) -> list[Parcel]:
    outbox = site_store.dirs.outbox
    return [parcel for parcel in _parcels(outbox, outbox.names()).values() if parcel.to == POOL]


def _parcels(outbox: ParcelDir, files: Iterable[str]) -> dict[str, Parcel]:
    return {
        m[0]: Parcel(MAIL, m[1], m[2], partial(outbox.read, m[0]), *m.groups("")[2:])
        for m in map(_FILE.fullmatch, sorted(files))
        if m
    }


def tenant_tag(tenant: str) -> str:
    """The suffix that marks a parcel's name as belonging to that tenant."""
    return "." + hashlib.sha256(tenant.encode(errors="replace")).hexdigest()[:12]


def _packed(
    continuity: Continuity, identity: Identity, site: str, tenant: str, items: list[dict[str, Any]]
) -> Iterator[tuple[str, bytes]]:
    def sealed(name: str, texts: list[str], pool: str = "") -> tuple[str, bytes]:
        # The pool's parcels have no serial, as nobody would echo it.
        more = json.dumps({"mailbox": str(continuity.own)} if pool else continuity.number(site))
        data = wire.seal(identity, MAIL, site, name, f'{{"items": [{", ".join(texts)}], {more[1:]}')
        return f"{site}+{name}+{len(texts)}{pool}", data

    texts: list[str] = []
    size = 0
    # An acknowledgement ends a wait, so it follows the reply that goes with it.
    for item in sorted(items, key=lambda item: item["kind"] == ACK):
        if len(text := json.dumps(item)) > parcels.MAX_PARCEL_BYTES - FULL_BYTES:
            # Send a stub instead. The receiver refuses it, and its receipt reports the failure.
            about = {key: item.get(key) for key in ("kind", "id", "round")}
            text = json.dumps({**about, "too_large": True})
        if site == POOL:
            pool = f"{pool_key(address_key(item['target']))}+{pool_key(item['tenant'])}"
            yield sealed(f"{item['id']}.{item['round']}", [text], f"+{pool}")
            continue
        if texts and size + len(text) > FULL_BYTES:
            yield sealed(new_id() + tenant_tag(tenant), texts)
            texts, size = [], 0
        texts.append(text)
        size += len(text)
    if texts:
        yield sealed(new_id() + tenant_tag(tenant), texts)
