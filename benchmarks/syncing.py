"""What `link sync` costs over git once much mail has crossed."""

import json
import os
import subprocess
import sys

from measure import in_turn, ratio, timed_process
from scenes import BODY, REPOSITORY

from postbox.desk import Desk

OLD, AT_ONCE = 10_000, 100


class Site:
    def __init__(self, bench, pair, name):
        self.name, self.scene = name, bench.scene(f"{pair}-{name}")
        self.env = {**bench.env, "PYTHONPATH": os.fspath(REPOSITORY / "src")}
        self.box = Desk(self.scene.mailbox, identities=["me"], durability="fast", dedupe=False)
        self.box.context.starts_due_work = False
        self.box.register("me")
        added = self.link("add", "git", os.fspath(bench.root / f"{pair}.git"), "--site", name)[1]
        self.key = json.loads(added)["key"]

    def link(self, *words):
        command = [sys.executable, "-m", "postbox", "link", *words]
        return timed_process(command, self.scene.folder, self.env)

    def sync(self):
        return self.link("sync")[0]


def pair_after(bench, name, tasks):
    """Two sites, once that many tasks and their outcomes have crossed."""
    subprocess.run(["git", "init", "-q", "--bare", bench.root / f"{name}.git"], check=True)
    home, away = Site(bench, name, "home"), Site(bench, name, "away")
    for site, other in ((home, away), (away, home)):
        site.link("verify", "--trust", f"{other.name}={other.key}")
    for site in (home, away, home):
        site.sync()
    for _ in range(tasks // AT_ONCE):
        for _ in range(AT_ONCE):
            home.box.send("me@away", BODY)
        home.sync(), away.sync()
        while claim := away.box.claim_next():
            away.box.report(claim.task_id, "Added on branch health")
    for site in (away, home, away, home):
        site.sync()
    assert home.box.status().counts["done"] == tasks
    return home, away


def carry_one(home, away):
    task = home.box.send("me@away", BODY).id
    taken = home.sync() + away.sync()
    assert away.box.show(task).state == "ready"
    return taken


def old_mail(bench):
    pairs = {"old": pair_after(bench, "old", OLD), "empty": pair_after(bench, "empty", 0)}
    rounds = min(bench.rounds, 15)
    idle = in_turn({name: home.sync for name, (home, _) in pairs.items()}, rounds)
    yield ratio(f"a git sync with {OLD:,} old tasks, against none", idle, "old", "empty", at_most=2)
    busy = in_turn({name: lambda p=pair: carry_one(*p) for name, pair in pairs.items()}, rounds)
    yield ratio("the same for two syncs that carry a task", busy, "old", "empty", at_most=2)
