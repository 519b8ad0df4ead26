"""A site whose every run has a new mailbox and the same key, as a CI runner does."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support.clock import FakeClock
from support.parts import require

from postbox.config.links import Link
from postbox.desk import Desk
from postbox.links.git import kind
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels import verifying
from postbox.sites.parcels.identity import Identity
from postbox.sites.parcels.syncing import Route


class Site:
    def __init__(self, root, name, keys=None):
        self.clock, self.directory = FakeClock(), str(root / name)
        self.box = Desk(
            self.directory, identities=["product:web"], durability="fast", _clock=self.clock
        )
        self.box.create()
        self.box.context.starts_due_work = False
        self.link = Link("git", "git", str(root / "mail.git"), None, {})
        self.added = kind.add(self.box, self.link, site=name.partition("-")[0])
        if keys:
            shutil.copy(keys, self.added["path"])

    def trust(self, other):
        keys = {other.added["site"]: other.added["key"]}
        verifying.trust(SiteStore(self.box.context), Identity(self.directory), keys)

    def sync(self):
        carrier = kind.connect(self.box, self.link, self.added["site"])
        outcome = Route(self.box, self.link, carrier).sync()
        assert outcome.ok, outcome

    def ready(self):
        return sorted(path.stem for path in Path(self.directory).glob("ready/*.md"))


@pytest.fixture
def sites(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    subprocess.run([require("git"), "init", "-q", "--bare", tmp_path / "mail.git"], check=True)
    laptop, first = Site(tmp_path, "laptop"), Site(tmp_path, "ci-1")
    laptop.trust(first)
    first.trust(laptop)
    first.clock.advance("3d")  # So the next run's clock is behind.
    for site in (first, laptop):
        site.sync()
    return laptop, first, Site(tmp_path, "ci-2", first.added["path"])


def test_the_next_run_gets_what_the_last_left_undone_and_nothing_else(sites):
    laptop, first, second = sites
    done, begun, untouched = (laptop.box.send("web@ci", text).id for text in "ABC")
    laptop.sync()
    first.sync()
    first.box.claim(done)
    first.box.report(done, "By the first")
    first.box.claim(begun)
    first.box.release(begun)
    first.box.claim(begun)
    first.sync()

    second.sync()  # The laptop is asleep, so its mail is still on its branch.
    assert done not in second.ready()
    laptop.sync()
    second.sync()
    assert second.ready() == sorted([begun, untouched])

    for task in (begun, untouched):
        second.box.claim(task)
        second.box.report(task, "By the second")
    second.sync()
    laptop.sync()
    outcomes = [laptop.box.show(task).outcome for task in (done, begun, untouched)]
    assert outcomes == ["By the first", "By the second", "By the second"]


def test_a_claim_by_the_new_run_outlasts_the_news_of_that_run(sites):
    laptop, _, second = sites
    task = laptop.box.send("web@ci", "A").id
    laptop.sync()
    second.sync()
    second.box.claim(task)
    for site in (second, laptop, second):
        site.sync()
    second.box.report(task, "Done")
    second.sync()
    laptop.sync()

    assert [move["to"] for move in laptop.box.show(task).history] == ["claimed", "done"]


def test_the_answer_to_an_earlier_run_fails_no_later_one(sites):
    laptop, first, second = sites
    first.sync()
    task = first.box.send("web@laptop", "The build is red").id
    first.sync()
    laptop.sync()
    laptop.box.claim(task)
    laptop.box.report(task, "Fixed")
    laptop.sync()
    second.sync()

    assert not second.box.status().attention
