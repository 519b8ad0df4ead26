"""A site is restored from a backup, copied or moved, on a real git remote and on real NATS."""

import shutil
import subprocess

import pytest
from support.machines import Machine, stop
from support.parts import require
from support.sites import World
from support.waiting import eventually

from postbox.config.private import Private
from postbox.links import bridged


@pytest.fixture(params=["git", "nats"])
def link(request, tmp_path):
    if request.param == "nats":
        return "nats", request.getfixturevalue("server").url
    subprocess.run([require("git"), "init", "-q", "--bare", tmp_path / "mail.git"], check=True)
    return "git", str(tmp_path / "mail.git")


@pytest.fixture
def world(link, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return World.of(("laptop", "cloud"), tmp_path, monkeypatch, *link)


@pytest.fixture
def laptop(world):
    return world.sites["laptop"]


@pytest.fixture
def cloud(world):
    return world.sites["cloud"]


def send(world, how_many, **options):
    send = world.sites["laptop"].lead.send
    tasks = [send("web@cloud", f"Task {n}", **options).id for n in range(how_many)]
    world.settle()
    return tasks


def finish(site, task, outcome):
    site.web.report(site.web.claim(task).task_id, outcome)


def kept(site, task):
    return [path.read_text().split()[-1] for path in site.directory.glob(f"refused/{task}/*")]


def messages(site):
    return sorted(path.read_text().split()[-1] for path in site.files("messages"))


def test_the_report_of_a_restored_site_is_accepted_or_else_kept(world, laptop, cloud):
    released, reported = tasks = send(world, 2)
    for task in tasks:
        cloud.web.claim(task)
    world.settle()
    backup = cloud.back_up()
    cloud.web.release(released)
    cloud.web.report(reported, "First")
    world.settle()

    cloud.restore(backup)
    cloud.web.report(released, "Only")
    cloud.web.report(reported, "Second")
    world.settle()

    assert [laptop.lead.show(task).outcome for task in tasks] == ["Only", "First"]
    assert [kept(laptop, task) for task in tasks] == [[], ["Second"]]
    moves = [move["to"] for move in laptop.lead.show(released).history]
    assert moves == ["claimed", "ready", "done"]


@pytest.mark.parametrize("how", ["unpacked", "elsewhere", "mailbox alone"])
def test_a_restored_site_gets_again_what_it_had_acknowledged(world, laptop, cloud, how):
    cancelled, reported = send(world, 2)
    asked = cloud.lead.tell("web@laptop", "Well?").id
    world.settle()
    backup = cloud.back_up()
    [claimed] = send(world, 1, subject="Sent after the backup")
    cloud.web.claim(claimed)
    finish(cloud, reported, "Done")
    laptop.lead.cancel(cancelled)
    laptop.lead.tell("web@cloud", "Freeze")
    laptop.web.ack(asked)
    world.settle()

    cloud.restore(backup, how)
    world.settle()

    state = "claimed" if how == "unpacked" else "ready"
    assert [site.web.show(claimed).state for site in (laptop, cloud)] == [state, state]
    assert cloud.web.show(cancelled).state == "dead"
    assert cloud.web.show(reported).state == ("done" if how == "unpacked" else "dead")
    assert messages(cloud) == ["Freeze", "Well?"]
    assert cloud.lead.receipts(asked) == {"web@laptop": "acknowledged"}
    finish(cloud, claimed, "At last")
    world.settle()
    assert [laptop.lead.show(task).outcome for task in (claimed, reported)] == ["At last", "Done"]
    assert not list(laptop.directory.glob("refused/*"))
    assert not list(cloud.directory.glob("quarantine/*+*"))
    assert "was restored or copied" in cloud.sync().text


@pytest.mark.parametrize("how", ["replaced", "unpacked"])
def test_a_restored_home_gets_its_outcomes_again(world, laptop, cloud, how):
    [claimed] = send(world, 1)
    cloud.web.claim(claimed)
    world.settle()
    backup = laptop.back_up()
    early, late = send(world, 2, subject="Sent after the backup")
    cloud.web.report(claimed, "Done")
    finish(cloud, early, "Early")
    world.settle()

    laptop.restore(backup, how)
    world.settle()
    finish(cloud, late, "Late")
    world.settle()

    assert laptop.lead.show(claimed).outcome == "Done"
    if how == "unpacked":
        assert [laptop.lead.show(task).outcome for task in (early, late)] == ["Early", "Late"]
    else:
        assert [kept(laptop, task) for task in (early, late)] == [["Early"], ["Late"]]
        told = laptop.lead.inbox().messages
        assert sorted(message.body.split()[-1] for message in told) == ["Early", "Late"]
    assert not list(laptop.directory.glob("quarantine/*+*"))


def test_the_rounds_of_a_restored_home_replace_those_that_it_forgot(world, laptop, cloud):
    cancelled, edited, twice = tasks = send(world, 3)
    backup = laptop.back_up()
    laptop.lead.cancel(cancelled)
    for task in (edited, twice):
        laptop.lead.edit(task, "Forgotten")
    world.settle()
    finish(cloud, twice, "Stale")

    laptop.restore(backup)
    laptop.lead.edit(twice, "Remembered")
    world.settle()

    for task in tasks:
        finish(cloud, task, f"For: {cloud.web.show(task).body}")
    world.settle()
    outcomes = [laptop.lead.show(task).outcome for task in tasks]
    assert outcomes == ["For: Task 0", "For: Task 1", "For: Remembered"]
    assert kept(laptop, twice) == ["Stale"]


def test_a_restore_is_noticed_though_the_site_speaks_before_it_is_echoed(world, laptop, cloud):
    backup = cloud.back_up()
    task = laptop.lead.send("web@cloud", "Taken, and then forgotten").id
    laptop.sync()
    cloud.sync()

    cloud.restore(backup)
    cloud.lead.tell("web@laptop", "Hello")
    cloud.sync()
    world.settle()

    assert cloud.web.claim_next().task_id == task


def test_a_moved_site_carries_on_and_an_idle_one_says_nothing(world, laptop, cloud, request):
    def written():
        if world.kind == "git":
            return [path.read_text() for path in sorted(world.root.glob("mail.git/refs/*/*/*"))]
        info = request.getfixturevalue("server").ask(lambda js: js.stream_info("POSTBOX_MAIL"))
        return info.state.last_seq

    [task] = send(world, 1)
    cloud.web.claim(task)
    tokens = laptop.token(), cloud.token()
    for site in (laptop, cloud):
        site.move()
    cloud.web.report(task, "Done")
    world.settle()
    assert laptop.lead.show(task).outcome == "Done"
    assert (laptop.token(), cloud.token()) == tokens

    cloud.restore(cloud.back_up(), "unpacked")  # It has nothing to forget.
    world.settle()
    before = written()
    for site in (laptop, cloud) * 2:
        site.clock.advance("2d")
        site.sync()
    assert before and written() == before


def test_of_two_live_copies_one_stops_and_nothing_is_lost(world, laptop, cloud):
    tasks = send(world, 2)
    twin = cloud.copied()
    for site, name in ((cloud, "Original"), (twin, "Copy")):
        for task in tasks:
            finish(site, task, name)
    sent = twin.lead.send("web@laptop", "From the copy").id
    for site in (cloud, twin, laptop) * 3:
        site.try_to_sync()
    finish(laptop, sent, "Answered")

    [stopped] = [site for site in (cloud, twin) if site.try_to_sync().error]
    going = twin if stopped is cloud else cloud
    assert "postbox link sync --this-copy" in stopped.lead.services()[0].text
    for site in (laptop, going) * 2:
        site.sync()
    for task in tasks:
        assert {laptop.lead.show(task).outcome, *kept(laptop, task)} == {"Original", "Copy"}

    bridged.keep_this_copy(stopped.lead)
    for site in (stopped, laptop) * 3:
        site.sync()
    assert going.try_to_sync().error
    assert twin.lead.show(sent).outcome == "Answered"
    assert kept(cloud, sent) == ["Answered"]


@pytest.fixture
def machines(link, tmp_path):
    pair = [Machine(tmp_path, name) for name in ("laptop", "cloud")]
    for machine in pair:
        machine.link(*link)
    for machine, other in (pair, pair[::-1]):
        machine.trust(other)
    for machine in (*pair, pair[0]):
        machine.sync()
    return pair


def test_status_names_the_command_that_lets_a_stopped_copy_go_on(machines, tmp_path, monkeypatch):
    laptop, cloud = machines
    twin = Machine(tmp_path / "copy", "cloud")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(twin.home / ".config"))
    shutil.copytree(cloud.mailbox, twin.mailbox, dirs_exist_ok=True)
    shutil.copytree(cloud.private, Private(str(twin.mailbox)).directory, dirs_exist_ok=True)
    task = laptop.send("lead", "web@cloud", "Hello")
    for machine in (laptop, cloud, laptop, twin, cloud, twin):
        machine.run("lead", "link", "sync")

    [trouble] = twin.ok("lead", "status").json["services"]
    assert not trouble["ok"] and "a copy of this mailbox is the site cloud too" in trouble["text"]
    fixes = [problem["fix"] for problem in twin.run("lead", "doctor").json["problems"]]
    assert any("link sync" in fix and "--this-copy" in fix for fix in fixes)
    twin.ok("lead", *trouble["text"].partition("run: postbox ")[2].split())
    laptop.sync()
    twin.sync()

    assert twin.ok("web", "claim", "--next").json["id"] == task
    assert cloud.run("lead", "link", "sync").code == 1
    assert "--this-copy is for link sync" in twin.run("lead", "link", "list", "--this-copy").err


# A watch over git would read the others' rosters again, but one over NATS has only its memory.
@pytest.mark.parametrize("link", ["nats"], indirect=True)
def test_a_watch_notices_a_backup_that_is_unpacked_under_it_and_ends_at_a_move(machines, tmp_path):
    laptop, cloud = machines
    laptop.send("lead", "web@cloud", "Before the backup")
    laptop.sync()
    cloud.sync()
    shutil.copytree(cloud.mailbox / ".bridge", tmp_path / "backup")
    laptop.send("lead", "web@cloud", "After the backup")
    laptop.sync()
    watch = cloud.start("lead", "link", "sync", "--watch")
    try:
        eventually(lambda: len(cloud.files("ready")) == 2)
        eventually(lambda: laptop.sync() and not list(laptop.mailbox.glob(".bridge/outbox/*")))
        cloud.files("ready")[1].unlink()
        subprocess.run(["cp", "-Rpf", f"{tmp_path}/backup/.", cloud.mailbox / ".bridge"])

        eventually(lambda: laptop.sync() and len(cloud.files("ready")) == 2)

        cloud.root.rename(tmp_path / "moved")
        assert watch.wait(60) == 1
        assert not cloud.root.exists()
    finally:
        if watch.poll() is None:
            stop(watch)
