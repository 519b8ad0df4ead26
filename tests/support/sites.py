"""Real mailboxes and real bridges in one process, joined by a carrier that a test can disturb."""

from postbox.config.links import Link
from postbox.desk import Desk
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
        self.link = Link("post", "post", "", tenant, {})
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
        return Route(desk, self.link, Post(self.world, self))

    def sync(self, **settings):
        outcome = self.route(**settings).sync()
        assert not outcome.error, outcome
        return outcome

    def trust(self, other):
        verifying.trust(
            SiteStore(self.lead.context), self.identity, {other.name: other.identity.key}
        )

    def files(self, *states):
        return sorted(path for state in states for path in self.directory.glob(f"{state}/*.md"))

    def set_aside(self):
        return [notice.text for notice in self.lead.status().attention if not notice.task]


class World:
    def __init__(self, root):
        self.root, self.sites, self.pool = root, {}, {}

    def add(self, name, *, trusted=True, **settings):
        new = Site(self, name, **settings)
        for other in self.sites.values() if trusted else ():
            new.trust(other)
            other.trust(new)
        self.sites[name] = new
        return new

    def settle(self):
        for _ in range(10):
            for site in self.sites.values():
                site.sync()
            if not any(site.coming for site in self.sites.values()):
                return
        raise AssertionError("the sites never fall quiet")
