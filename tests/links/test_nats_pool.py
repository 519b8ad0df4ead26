"""Tasks for `web@any`, with real bridges and workers."""

import time

import pytest
from support.fleet import reaches, runs, set_ack_wait, stall
from support.soak import soak
from support.waiting import eventually

ACK_WAIT_S = 4


@pytest.fixture
def sites(fleet, server):
    """A home and two others, each with a bridge."""
    set_ack_wait(server, ACK_WAIT_S)
    sites = [fleet.add(name, server.url) for name in ("home", "east", "west")]
    for site in sites:
        site.bridge = fleet.watch(site)
    fleet.await_rosters()
    return sites


def has_vacancy(machine):
    return any(machine.mailbox.glob(".bridge/vacancies/*"))


def test_a_site_draws_only_as_many_tasks_as_it_has_free_workers(fleet, server, sites):
    home, east, west = sites
    go_on = stall(east)
    tasks = [home.box.send("web@any", f"Job {n}").id for n in range(6)]

    fleet.work(east, "--concurrency", "2")
    eventually(lambda: len(runs(east)) == 2)
    fleet.work(west)
    eventually(lambda: len(home.files("done")) == 4)
    go_on()

    outcomes = [reaches(home, task, "done").outcome.split()[0] for task in tasks]
    assert outcomes == ["east"] * 2 + ["west"] * 4
    assert not east.files("ready") and not east.files("dead")
    eventually(lambda: not server.stored("POSTBOX_POOL", "postbox.pool.>"))


def test_a_paused_site_draws_nothing_until_it_is_resumed(fleet, server, sites):
    home, east, _ = sites
    east.ok("lead", "pause", "web")
    fleet.work(east)
    eventually(lambda: has_vacancy(east))
    task = home.box.send("web@any", "Whoever is free").id
    eventually(lambda: server.stored("POSTBOX_POOL", "postbox.pool.>"))

    # By the time that a later task has arrived, the bridge has had its chance to draw.
    by_name = home.box.send("web@east", "By name").id
    eventually(lambda: east.files("ready"))
    assert [path.stem for path in east.files("ready")] == [by_name]
    east.ok("lead", "resume")

    assert reaches(home, task, "done").outcome.startswith("east")


def test_a_long_task_stays_while_its_site_lives_and_moves_when_it_dies(fleet, server, sites):
    home, east, west = sites
    stall(east)
    worker = fleet.work(east)
    task = home.box.send("web@any", "A long one").id
    reaches(home, task, "claimed")
    fleet.work(west)

    time.sleep(2 * ACK_WAIT_S)
    server.stop()
    time.sleep(ACK_WAIT_S)
    fleet.kill(east.bridge)
    east.bridge = fleet.watch(east)
    eventually(lambda: "Nothing is lost" in east.ok("lead", "status").out)
    server.start()
    time.sleep(2 * ACK_WAIT_S)
    assert runs(west) == []
    fleet.kill(east.bridge, worker)

    assert reaches(home, task, "done").outcome.startswith("west")


def test_a_site_that_was_given_up_for_dead_has_its_late_outcome_refused(fleet, sites):
    home, east, west = sites
    go_on = stall(east)
    fleet.work(east)
    task = home.box.send("web@any", "Once").id
    reaches(home, task, "claimed")

    fleet.kill(east.bridge)
    fleet.work(west)
    accepted = reaches(home, task, "done").outcome
    go_on()
    late = reaches(east, task, "done").outcome
    east.sync()

    eventually(lambda: late in home.ok("lead", "show", task).out)
    assert home.box.show(task).outcome == accepted != late


@pytest.mark.parametrize("drawer", ["home", "east"])
def test_a_task_whose_only_worker_died_goes_back_to_the_pool(drawer, fleet, sites):
    home, east, _ = sites
    first = home if drawer == "home" else east
    go_on = stall(first)
    worker = fleet.work(first, "--ttl", "3s")
    task = home.box.send("web@any", "Orphaned").id
    eventually(lambda: runs(first))

    fleet.kill(worker)
    go_on()
    eventually(lambda: (now := first.box.show(task)).state == "dead" or "@" in now.target)
    fleet.work(east)

    assert reaches(home, task, "done").outcome.startswith("east")
    assert not first.files("ready") and not first.files("dead")


def test_cancelling_takes_a_task_out_of_the_pool_or_from_its_worker(fleet, server, sites):
    home, east, _ = sites
    stall(east)
    running, waiting = (home.box.send("web@any", text).id for text in ("Running", "Waiting"))
    fleet.work(east)
    reaches(home, running, "claimed")

    home.box.cancel(waiting)
    eventually(lambda: len(server.stored("POSTBOX_POOL", "postbox.pool.>")) == 1)
    home.box.cancel(running)

    assert reaches(east, running, "dead").dead_reason == "cancelled"
    eventually(lambda: has_vacancy(east) and not server.stored("POSTBOX_POOL", "postbox.pool.>"))
    assert runs(east) == [running]


def test_a_task_that_keeps_failing_dies_at_home(fleet, sites):
    home, east, _ = sites
    fleet.work(east, "--backoff", "1s", script="echo No disk >&2; exit 1")

    task = home.box.send("web@any", "Doomed").id

    assert reaches(home, task, "dead").attempts == 3


def test_a_site_leaves_alone_the_tasks_of_a_home_that_it_does_not_trust(fleet, server, sites):
    home, east, _ = sites
    stranger = fleet.add("stranger", server.url, trusted=False)
    fleet.watch(stranger), fleet.work(stranger)
    task = home.box.send("web@any", "Not for strangers").id

    def deliveries():
        info = server.ask(lambda js: js.consumer_info("POSTBOX_POOL", "default+web"))
        return info.delivered.consumer_seq

    eventually(deliveries)
    fleet.work(east)

    assert reaches(home, task, "done").outcome.startswith("east")
    assert runs(stranger) == []


def test_a_waiting_claim_draws_from_its_own_tenants_pool_only(fleet, server, laptop, cloud):
    fleet.watch(laptop), fleet.watch(cloud)
    theirs = laptop.send("lead", "web@any", "For acme", "--tenant", "acme")
    ours = laptop.send("lead", "web@any", "For us")

    assert cloud.ok("web", "claim", "--next", "--wait").json["id"] == ours
    assert not cloud.files("ready")
    assert cloud.ok("web", "claim", "--next", "--wait", "--tenant", "acme").json["id"] == theirs


def test_removing_the_link_ends_its_watch_and_takes_back_what_nobody_has_drawn(
    fleet, server, sites
):
    home, east, _ = sites
    go_on = stall(east)
    running, waiting = (home.box.send("web@any", text).id for text in ("Running", "Waiting"))
    fleet.work(east)
    reaches(home, running, "claimed")
    eventually(lambda: len(server.stored("POSTBOX_POOL", "postbox.pool.>")) == 2)

    home.ok("lead", "link", "remove", "nats")

    assert home.bridge.wait(120) == 1
    [offer] = server.stored("POSTBOX_POOL", "postbox.pool.>")
    assert running in offer
    assert not server.stored("POSTBOX_MAIL", "postbox.roster.home.>")
    assert home.ok("lead", "status").json["services"] == []
    assert "only a NATS link has a pool" in home.ok("lead", "send", "web@any", "Later").err
    go_on()
    reaches(east, running, "done")
    home.link("nats", server.url)
    fleet.watch(home)
    reaches(home, running, "done"), reaches(home, waiting, "done")
    assert runs(east).count(running) == 1


def test_a_slip_in_a_pools_name_is_refused(laptop):
    assert "Did you mean web@any?" in laptop.run("lead", "send", "wbe@any", "Go").refused(2)


def test_each_task_gets_one_outcome_while_a_server_a_bridge_a_site_and_a_link_fail(tmp_path):
    figures, faults = soak(tmp_path.resolve(), tasks=300, ack_wait_s=ACK_WAIT_S)

    assert faults == []
    assert figures["accepted outcomes"] == 300
    assert figures["late outcomes refused"] > 0
    assert figures["tasks taken over from the dead site"] > 0
