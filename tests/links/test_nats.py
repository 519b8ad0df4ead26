"""Addressed mail through a real NATS server."""

import os
import shutil
import signal

import pytest
from support.fleet import reaches, runs
from support.nats_servers import Server
from support.signals import signal_another_thread
from support.waiting import eventually

MAIL = "POSTBOX_MAIL"


def test_a_task_and_its_outcome_cross_between_sites_with_dots_in_their_names(fleet, server):
    lab, cloud = fleet.add("lab.local", server.url), fleet.add("a.b_c-d", server.url)
    fleet.sync()

    task = cloud.send("lead", "web@lab.local", "Run the slow tests")
    cloud.sync(), lab.sync()
    lab.ok("web", "claim", task)
    lab.ok("web", "report", task, "All green")
    lab.ok("web", "tell", "lead@a.b_c-d", "And quick")
    fleet.sync()

    assert cloud.box.show(task).outcome == "All green"
    assert "And quick" in cloud.ok("lead", "inbox").out
    assert "web@lab.local" in cloud.ok("lead", "who").out
    assert not server.stored(MAIL, "postbox.mail.>")


def test_what_is_above_the_servers_payload_limit_arrives_whole_and_leaves_no_parts(fleet, tmp_path):
    server = fleet.serve(Server(tmp_path / "server", "max_payload: 16KB"))
    laptop, cloud = fleet.add("laptop", server.url), fleet.add("cloud", server.url)
    fleet.sync()
    (tmp_path / "dump.bin").write_bytes(dump := os.urandom(2 << 20))

    task = laptop.send("lead", "web@cloud", "Read this", "--attach", tmp_path / "dump.bin")
    pooled = laptop.box.send("web@any", body := "Long. " * 20_000 + "End").id
    laptop.sync()
    fleet.watch(cloud), fleet.work(cloud)

    eventually(lambda: laptop.sync() and len(laptop.files("done")) == 2)
    with open(cloud.box.show(task).attachments[0], "rb") as arrived:
        assert arrived.read() == dump
    assert cloud.box.show(pooled).body == body
    eventually(lambda: laptop.sync() and not server.stored(MAIL, "postbox.part.laptop.>"))


def test_mail_that_has_lost_a_part_is_sent_again(fleet, server, laptop, cloud):
    fleet.sync()
    task = laptop.box.send("web@cloud", body := "Long. " * 150_000 + "End").id
    laptop.sync()

    part = min(server.stored(MAIL, "postbox.part.>"))
    server.ask(lambda js: js.purge_stream(MAIL, subject=part))
    cloud.sync(), laptop.sync(), cloud.sync()

    assert cloud.box.show(task).body == body


def test_forged_altered_and_malformed_mail_is_set_aside_and_the_rest_flows(
    fleet, server, laptop, cloud
):
    fleet.sync()
    task = laptop.send("lead", "web@cloud", "Deploy to staging")
    laptop.sync()
    [subject] = server.stored(MAIL, "postbox.mail.>")
    true = server.ask(lambda js: js.get_msg(MAIL, subject=subject)).data
    bad = {
        subject: true.replace(b"staging", b"production"),
        "postbox.mail.runner.cloud.x": true.replace(b" laptop ", b" runner ", 1),
        "postbox.mail.laptop.cloud.y": b"\xff\x00 no parcel",
        "postbox.mail.laptop.cloud.z": b"",
        "postbox.roster.nobody.all.roster": b"{}",
    }
    for where, data in bad.items():
        server.ask(lambda js, where=where, data=data: js.publish(where, data))

    ran = cloud.run("lead", "link", "sync")
    laptop.run("lead", "link", "sync")
    cloud.sync()

    assert ran.code == 1 and "4 bad parcels" in ran.out
    assert "altered" in cloud.terminal("lead", "status")
    assert [path.stem for path in cloud.files("ready")] == [task]
    assert cloud.box.show(task).body == "Deploy to staging"


def test_a_server_that_is_down_shows_in_status_and_loses_nothing(fleet, server, laptop, cloud):
    fleet.sync()
    server.kill()

    task = laptop.send("lead", "web@cloud", "Later")
    ran = laptop.run("lead", "link", "sync")
    status = laptop.terminal("lead", "status")
    server.start()
    fleet.sync()

    assert ran.code == 1
    assert "nothing listens there" in status and "last contact" in status
    assert "1 for cloud" in status
    assert cloud.box.show(task).state == "ready"


@pytest.mark.parametrize("lost", ["the newest messages", "everything"])
def test_watches_outlast_a_server_that_comes_back_having_lost(lost, fleet, server, laptop, cloud):
    fleet.watch(laptop)
    bridge, _ = fleet.watch(cloud), fleet.work(cloud)
    eventually(lambda: "web@cloud" in laptop.ok("lead", "who").out)
    tasks = [laptop.box.send("web@any", "Early").id]
    reaches(laptop, tasks[0], "done")
    streams = server.store / "jetstream" / "$G" / "streams"
    for stream in (MAIL, "POSTBOX_POOL"):
        shutil.copytree(streams / stream / "msgs", server.root / stream)
    tasks += [laptop.box.send("web@any", f"Seen by the consumer {n}").id for n in range(5)]
    for task in tasks:
        reaches(laptop, task, "done")
    fleet.kill(bridge)
    tasks += [laptop.box.send(target, "Lost").id for target in ("web@cloud", "web@any")]
    eventually(lambda: server.stored("POSTBOX_POOL", f"postbox.pool.*.*.{tasks[-1]}~0"))

    server.stop()
    if lost == "everything":
        shutil.rmtree(server.store)
    for stream in (MAIL, "POSTBOX_POOL") if streams.exists() else ():
        shutil.rmtree(streams / stream / "msgs")
        shutil.copytree(server.root / stream, streams / stream / "msgs")
    fleet.watch(cloud)
    for machine in (laptop, cloud):
        eventually(lambda m=machine: "Nothing is lost" in m.ok("lead", "status").out)
    server.start()

    for task in tasks:
        reaches(laptop, task, "done")
    assert sorted(runs(cloud)) == sorted(tasks)
    assert len(server.stored(MAIL, "postbox.roster.>")) == 2


def test_a_second_mailbox_cannot_take_a_sites_name_or_its_mail(fleet, server, laptop, cloud):
    fleet.sync()
    task = laptop.send("lead", "web@cloud", "For the true one")
    laptop.sync()
    twin = fleet.add("twin", server.url, "--site", "cloud", trusted=False)

    ran = twin.run("lead", "link", "sync")
    twin.ok("lead", "link", "remove")
    cloud.sync()

    assert ran.code == 1 and "is called cloud too" in ran.out
    assert cloud.box.show(task).state == "ready"
    # The removal took the name's roster, as it must for a lost key, so the owner has restored it.
    assert server.stored("POSTBOX_MAIL", "postbox.roster.cloud.>")


def test_a_server_without_jetstream_is_named_as_such(fleet, tmp_path):
    server = fleet.serve(Server(tmp_path / "server", jetstream=False))

    ran = fleet.add("laptop", server.url).run("lead", "link", "sync")

    assert ran.code == 1 and "-js" in ran.out


def test_ctrl_c_ends_a_watch_whichever_thread_takes_it(fleet, laptop, cloud):
    bridge, task = fleet.watch(cloud), laptop.box.send("web@cloud", "Run the slow tests").id
    eventually(lambda: laptop.sync() and cloud.files("ready"))
    cloud.ok("web", "claim", task)
    eventually(lambda: laptop.sync() and laptop.files("claimed"))

    signal_another_thread(bridge, signal.SIGINT)

    assert bridge.wait(30) == 130
