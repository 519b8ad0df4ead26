"""The bridge's view of a mailbox, across all tenants."""

from __future__ import annotations

import copy
import fcntl
import os
from contextlib import contextmanager

from postbox.context.context import Context
from postbox.errors import ConfigError
from postbox.model.names import file_key, from_file_key
from postbox.model.task import DEFAULT_TENANT
from postbox.sites.items.continuity import Continuity
from postbox.sites.items.exporting import Exports
from postbox.sites.items.importing import Imports
from postbox.sites.items.pooled import Pooled
from postbox.store import agents, services
from postbox.store.layout import AGENTS, BRIDGE, VACANCIES, Store
from postbox.store.sites import outbound, site_names
from postbox.store.sites.ledger import LEDGER, SiteLedger
from postbox.store.sites.parcels import PACKED, ParcelDirs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from contextlib import AbstractContextManager
    from typing import Any


_LOCKS = "locks"


class SiteStore:
    """Not safe for concurrent threads or processes: use it within `exclusively`."""

    def __init__(self, caller: Context) -> None:
        self._caller = caller
        self._context = self._context_for(None)
        self._store = store = self._context.store
        store.is_bridge = True
        ledger = SiteLedger(store)
        self.continuity = Continuity(store, ledger, lambda: self.exports.mark_all(0))
        self.exports: Exports = Exports(store, ledger, self.continuity)
        self.imports = Imports(self._context, ledger, self.continuity)
        self.pooled = Pooled(self._context, caller.store)
        self.dirs = ParcelDirs(store)
        self.clock = store.clock

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Locks out other bridges, and first finishes any import that a killed bridge left."""
        with self.lock("border"):
            self.continuity.load()
            self.imports.recover()
            yield

    @contextmanager
    def lock(self, name: str, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
        """Holds an `flock`, which the kernel releases if the process dies."""
        directory = self._store.directory(BRIDGE, _LOCKS)
        descriptor = self._store.disk.open_lock(f"{directory}/{file_key(name)}")
        try:
            mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
            fcntl.flock(descriptor, mode if wait else mode | fcntl.LOCK_NB)
            yield
        finally:
            os.close(descriptor)

    def using_link(self, name: str) -> AbstractContextManager[None]:
        return self.lock(f"link {name}")

    def keeping_link(self, name: str, *, shared: bool = True) -> AbstractContextManager[None]:
        return self.lock(f"keep {name}", shared=shared)

    def is_locked(self, name: str) -> bool:
        try:
            with self.lock(name, wait=False):
                return False
        except BlockingIOError:
            return True

    def is_there(self) -> bool:
        return self._store.disk.exists(self._store.path(BRIDGE))

    def require_there(self) -> None:
        if not self.is_there():
            fix = "If it was moved, run this command again in its new place."
            raise ConfigError(f"the mailbox {self._caller.config.directory} is gone", fix)

    def name_site(self, site: str) -> None:
        site_names.set_own(self._store, site)

    def busy_directories(self) -> list[str]:
        """The directories that gain a file when there may be more to send or to draw."""
        busy = [self._store.directory(BRIDGE, name) for name in (outbound.CHANGED, PACKED)]
        return [*busy, *filter(self._store.disk.exists, [self._store.path(BRIDGE, VACANCIES)])]

    def names_in(self, directories: list[str]) -> set[str]:
        """Safe from any thread."""
        return {name for directory in directories for name in self._store.disk.names(directory)}

    def has_exchanged_items(self) -> bool:
        return bool(self._store.disk.names(self._store.path(BRIDGE, LEDGER)))

    def roster(self, tenant: str | None) -> list[dict[str, str]]:
        """The site roster. It omits folders, sessions and times, for privacy and fewer changes."""
        return [
            {"tenant": store.tenant, "address": agent.address}
            | {key: text for key in ("harness", "description") if (text := getattr(agent, key))}
            for store in self._tenants()
            if tenant in (None, store.tenant)
            for agent in agents.known(store)
            if not agent.address.startswith("session:")
        ]

    def reached_by(self, link: str) -> set[str]:
        return {site for site in site_names.known(self._store) if link in self.links_to(site)}

    def links_to(self, site: str) -> dict[str, dict[str, Any]]:
        return site_names.links_to(self._store, site)

    def remember_site(self, site: str, links: dict[str, dict[str, Any]]) -> None:
        site_names.remember(self._store, site, links)

    def record_link(self, kind: str, name: str, text: str, *, ok: bool) -> None:
        """Records the link's state for `status`, in each tenant that the link serves."""
        for store in self._tenants():
            if self._caller.config.tenant in (None, store.tenant):
                services.record(store, kind, name, ok, text)

    def forget_link(self, kind: str, name: str) -> None:
        """Parcels for the link's sites stay in the outbox, for the next link that reaches them."""
        for store in self._tenants():
            services.forget(store, kind, name)
        for site in self.reached_by(name):
            self.remember_site(site, {k: v for k, v in self.links_to(site).items() if k != name})
        for file in self.dirs.held.names():
            if file.startswith(f"{name}+"):
                self.dirs.held.remove(file)
        self.dirs.sent(name).clear()
        self.dirs.times(name).clear()

    def _tenants(self) -> list[Store]:
        names = self._store.disk.names(self._store.path(AGENTS))
        scopes = {name.partition("@")[2] for name in names if "@" in name}
        tenants = {DEFAULT_TENANT, self._caller.store.tenant, *map(from_file_key, scopes)}
        return [self._context_for(tenant).store for tenant in sorted(filter(None, tenants))]

    def _context_for(self, tenant: str | None) -> Context:
        config, store = copy.copy(self._caller.config), self._caller.store
        config.tenant = tenant
        return Context(config, store.disk, store.clock, store.warn)
