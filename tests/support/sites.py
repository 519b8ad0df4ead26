"""Real mailboxes and real bridges in one process, joined by a carrier that a test can disturb."""

import shutil
import subprocess
from contextlib import closing
from copy import copy
from itertools import count
from pathlib import Path

from postbox.config.links import Link
from postbox.config.private import Private
from postbox.desk import Desk
from postbox.links import kinds
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels import verifying
from postbox.sites.parcels.carrier import EVERYONE, POOL, Carrier
from postbox.sites.parcels.identity import Identity
from postbox.sites.parcels.syncing import Route
from postbox.talk import who
from support.clock import FakeClock


class Post(Carrier):
    pools = True

    def __init__(self, world, site):
        self.world, self.site = world, site

    def receive(self):
        self.taken = list(self.site.coming)
        return self.taken

    def send(self, parcels, finished):
        for parcel in finished:
            self.world.pool.pop(parcel.name, None)
        for parcel in parcels:
            data = parcel.read()
            if parcel.to == POOL:
                self.world.pool[parcel.name] = data
            if parcel.to == EVERYONE:
                self.world.rosters[self.site.name] = data
            for site in self.world.sites.values():
                if site is not self.site and parcel.to in (site.name, EVERYONE):
                    site.coming.append(data)
                    site.ever_sent.append(data)

    def settle(self):
        del self.site.coming[: len(self.taken)]


class Site:
    """`lead` and `web` are folders on it. `coming` holds the parcels on their way to it."""

    def __init__(self, world, name, tenant=None):
        self.world, self.name, self.directory = world, name, world.root / name
        self.clock, self.warnings, self.coming, self.ever_sent = FakeClock(), [], [], []
        self.link = Link(world.kind, world.kind, world.url, tenant, {})
        self.lead, self.web = self.folder("lead"), self.folder("web")
        self.identity = Identity.make(str(self.directory), name)
        SiteStore(self.lead.context).name_site(name)

    def desk(self, **settings):
        settings = {"durability": "fast", "_clock": self.clock, **settings}
        return Desk(self.directory, on_warning=self.warnings.append, **settings)

    def folder(self, name, **settings):
        desk = self.desk(identities=[f"product:{name}"], **settings)
        desk.create()
        who.register_folder(desk.context, f"product:{name}", f"/shop/{name}")
        return desk

    def route(self, **settings):
        desk = self.desk(tenant=self.link.tenant, **settings)
        if not self.link.url:
            return Route(desk, self.link, Post(self.world, self))
        return Route(desk, self.link, kinds.load(self.link).connect(desk, self.link, self.name))

    def sync(self, **settings):
        outcome = self.try_to_sync(**settings)
        assert not outcome.error, outcome
        return outcome

    def try_to_sync(self, **settings):
        with closing(self.route(**settings)) as route:
            return route.sync()

    def back_up(self):
        """Copies the mailbox and its private settings, as they would be on another disk."""
        backup = self.world.new_path("backup")
        for name, directory in self._directories().items():
            shutil.copytree(directory, backup / name)
        self.clock.advance("1s")
        return backup

    def restore(self, backup, how="replaced"):
        """`how` may also be "unpacked" over the live files, "elsewhere", or "mailbox alone"."""
        if how == "elsewhere":
            self.directory = self.world.new_path(self.name)
        for name, directory in self._directories().items():
            if name == "mailbox" or how != "mailbox alone":
                if how != "unpacked":
                    shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir(parents=True, exist_ok=True)
                subprocess.run(["cp", "-Rpf", f"{backup / name}/.", directory], check=True)
        self.lead, self.web = self.folder("lead"), self.folder("web")
        self.clock.advance("1s")
        self.coming += self.world.rosters.values()

    def copied(self):
        """A second mailbox that acts as this site."""
        twin = copy(self)
        twin.clock, twin.coming = copy(self.clock), []
        twin.restore(self.back_up(), "elsewhere")
        self.world.sites[twin.directory.name] = twin
        return twin

    def move(self):
        """As to another file system, where every file is a new one."""
        old = self._directories().values()
        self.restore(self.back_up(), "elsewhere")
        for directory in old:
            shutil.rmtree(directory)

    def token(self):
        return (self.directory / ".bridge" / "mailbox").read_text()

    def _directories(self):
        return {"mailbox": self.directory, "private": Path(Private(str(self.directory)).directory)}

    def trust(self, other):
        verifying.trust(
            SiteStore(self.lead.context), self.identity, {other.name: other.identity.key}
        )

    def files(self, *states):
        return sorted(path for state in states for path in self.directory.glob(f"{state}/*.md"))

    def set_aside(self):
        return [notice.text for notice in self.lead.status().attention if not notice.task]


class World:
    """With a `url`, the sites are joined by a real link of that `kind`."""

    def __init__(self, root, kind="post", url=""):
        self.root, self.kind, self.url = root, kind, url
        self.sites, self.pool, self.rosters, self._numbers = {}, {}, {}, count()

    @classmethod
    def of(cls, names, root, monkeypatch, *link):
        """Sites that trust and have heard of each other, with their settings under `root`."""
        monkeypatch.setenv("XDG_CONFIG_HOME", str(root / "config"))
        world = cls(root, *link)
        for name in names:
            world.add(name)
        world.settle()
        return world

    def new_path(self, name):
        return self.root / f"{name}.{next(self._numbers)}"

    def add(self, name, *, trusted=True, **settings):
        new = Site(self, name, **settings)
        for other in self.sites.values() if trusted else ():
            new.trust(other)
            other.trust(new)
        self.sites[name] = new
        return new

    def settle(self):
        for _ in range(10):
            before = self._serials()
            for site in self.sites.values():
                site.sync()
            is_quiet = not self.url or self._serials() == before
            if is_quiet and not any(site.coming for site in self.sites.values()):
                return
        raise AssertionError("the sites never fall quiet")

    def _serials(self):
        """They change with any mail or receipt, which a real link does not show."""
        paths = (path for s in self.sites.values() for path in s.directory.glob(".bridge/serials"))
        return [path.read_bytes() for path in paths]
