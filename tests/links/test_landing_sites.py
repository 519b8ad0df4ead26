"""Workers that land other sites' tasks, with real repositories, links and commands."""

import json

import pytest
from support.fleet import reaches
from support.machines import Machine
from support.parts import require
from support.waiting import eventually

from postbox.desk import Desk
from postbox.errors import WaitTimeout
from postbox.links.nats.pool import POOL_STREAM

AGENT = ("--", "sh", "-c", "echo $$ > $POSTBOX_TASK.txt; echo Written")
LAND = ("--land", "night", "--check", "true")


def git(machine, *words):
    ran = machine.execute([require("git"), *words], "web")
    assert ran.code == 0, ran
    return ran.out.strip()


def make_repository(machine):
    (machine.home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    git(machine, "init", "--quiet", "--initial-branch=main")
    git(machine, "commit", "--quiet", "--allow-empty", "--message=Begin")


def make_remote(machine, path):
    git(machine, "init", "--quiet", "--bare", path)
    git(machine, "remote", "add", "origin", path)
    git(machine, "push", "--quiet", "origin", "main", "main:night")


def work_once(machine, *flags):
    """Returns the worker's events."""
    ran = machine.ok("web", "work", "--once", *LAND, *flags, *AGENT)
    return [json.loads(line) for line in ran.out.splitlines()]


def exchange(*machines):
    for machine in (*machines, *machines):
        machine.sync()


def shown(machine, task):
    desk = Desk(machine.mailbox, identities=["product:lead"])
    desk.context.starts_due_work = False
    return desk.show(task)


def free_slots(machine):
    try:
        files = machine.mailbox.glob(".bridge/vacancies/*")
        return [int(path.read_text().split()[0]) for path in files]
    except FileNotFoundError:  # A waiting worker replaces its file each time that it looks.
        return []


@pytest.fixture
def pair(tmp_path):
    """Two sites on a git link. The folder `web` of the second is a repository."""
    machines = home, away = [Machine(tmp_path.resolve(), name) for name in ("laptop", "cloud")]
    make_repository(away)
    git(away, "init", "--quiet", "--bare", tmp_path / "mail.git")
    for machine in machines:
        machine.link("git", tmp_path / "mail.git")
    home.trust(away)
    away.trust(home)
    exchange(home, away)
    return machines


def test_another_sites_task_lands_and_its_home_shows_the_commit(pair):
    home, away = pair
    task = home.send("lead", "web@cloud", "Write a file")
    exchange(home, away)

    work_once(away)
    exchange(away, home)

    commit = git(away, "rev-parse", "night")
    assert git(away, "ls-tree", "--name-only", "night") == f"{task}.txt"
    assert shown(home, task).landed_commit == commit
    assert shown(home, task).outcome.startswith(f"Written\n\nLanded on night as {commit}")
    assert commit[:7] in home.terminal("lead", "show", task)


def test_a_landing_that_crosses_a_cancel_is_reported_and_a_retry_does_not_land_it_again(pair):
    home, away = pair
    task = home.send("lead", "web@cloud", "Write a file")
    exchange(home, away)
    # The cancel must not reach the worker, so the link is down until the change has landed.
    link = away.root.parents[1] / "mail.git"
    unplugged = link.rename(link.with_name("unplugged.git"))

    home.ok("lead", "cancel", task)
    work_once(away)
    unplugged.rename(link)
    exchange(away, home)

    assert shown(home, task).dead_reason == "cancelled"
    commit = git(away, "rev-parse", "night")
    assert f"landed on night at cloud as {commit[:7]}" in home.ok("lead", "inbox").out

    home.ok("lead", "retry", task)
    exchange(home, away)
    work_once(away)
    exchange(away, home)

    assert shown(home, task).landed_commit == commit == git(away, "rev-parse", "night")


def test_another_sites_task_that_asks_for_review_is_left_alone(fleet, pair):
    home, away = pair
    task = home.send("lead", "web@cloud", "Write it well", "--review")
    exchange(home, away)

    [left] = [event for event in work_once(away) if event["event"] == "left"]
    assert left["id"] == task
    assert "asks for review" in left["text"]

    fleet.start(away, "web", "work", *LAND, *AGENT)
    eventually(lambda: "asks for review" in away.ok("web", "status").out)
    assert (shown(away, task).state, shown(away, task).history) == ("ready", [])


def test_a_claim_with_no_free_slot_draws_nothing(fleet, server, laptop, cloud):
    fleet.watch(laptop), fleet.watch(cloud)
    fleet.await_rosters()
    task = laptop.send("lead", "web@any", "Whoever is free")
    eventually(lambda: server.stored(POOL_STREAM, "postbox.pool.>"))
    web = Desk(cloud.mailbox, identities=["product:web"], durability="fast")

    web.context.free_slots = lambda: 0
    with pytest.raises(WaitTimeout):
        web.claim_next(timeout="3s")
    assert not cloud.files("ready")

    web.context.free_slots = lambda: 1
    assert web.claim_next(timeout="2m").task_id == task


@pytest.mark.parametrize("drawer", ["laptop", "cloud"])
def test_a_pooled_task_is_drawn_and_landed_only_with_push(
    fleet, server, laptop, cloud, tmp_path, drawer
):
    site = laptop if drawer == "laptop" else cloud
    make_repository(site)
    make_remote(site, tmp_path / "code.git")
    fleet.watch(laptop), fleet.watch(cloud)
    fleet.await_rosters()
    pooled = laptop.send("lead", "web@any", "Whoever is free")
    eventually(lambda: server.stored(POOL_STREAM, "postbox.pool.>"))

    worker = fleet.start(site, "web", "work", "--land", "local", "--check", "true", *AGENT)
    eventually(lambda: free_slots(site) == [0])
    # By the time that a later task has gone there and back, the bridge has had its chance to draw.
    sender = cloud if site is laptop else laptop
    reaches(sender, sender.send("lead", f"web@{drawer}", "By name"), "done")
    info = server.ask(lambda js: js.consumer_info(POOL_STREAM, "default+web"))
    assert info.delivered.consumer_seq == 0
    fleet.kill(worker)

    fleet.start(site, "web", "work", *LAND, "--push", "origin", *AGENT)

    commit = reaches(laptop, pooled, "done").landed_commit
    assert git(site, "ls-remote", "origin", "night").split() == [commit, "refs/heads/night"]


def test_a_task_that_was_drawn_for_another_is_left_alone_without_push(fleet, laptop, cloud):
    make_repository(cloud)
    fleet.watch(laptop), fleet.watch(cloud)
    task = laptop.send("lead", "web@any", "Whoever is free")
    cloud.ok("web", "claim", "--next", "--wait")
    cloud.ok("web", "release", task)

    [left] = [event for event in work_once(cloud) if event["event"] == "left"]

    assert left["id"] == task
    assert "--push" in left["text"]
    assert git(cloud, "rev-parse", "night") == git(cloud, "rev-parse", "main")
