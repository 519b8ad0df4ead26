"""Landing between sites. The tests make the calls that a worker with `--land` makes."""

import json

import pytest
from support.sites import Post

from postbox.model.change import FINISHED, LANDED, WORKING, awaits_landing, change_of
from postbox.model.history import last_report
from postbox.model.task import field_flag
from postbox.sites.items.pooled import BUSY, WAITING
from postbox.sites.items.site_store import SiteStore
from postbox.store.disk import Disk
from postbox.tasks import changes

COMMIT, PARENT = "4be1f07" + "a" * 33, "b" * 40


@pytest.fixture
def held(world, laptop, cloud):
    task = laptop.lead.send("web@cloud", "Fix the login page", session="lead").id
    world.settle()
    cloud.web.claim(task, session="worker")
    world.settle()
    return task


@pytest.fixture
def landing(world, cloud, held):
    begin_landing(cloud.web, held)
    world.settle()
    return held


@pytest.fixture
def offered(world, laptop):
    task = laptop.lead.send("web@any", "Whoever is free").id
    world.settle()
    return task


def finish_work(desk, task):
    fields = {"stage": FINISHED, "onto": "night", "commit": COMMIT, "outcome": "Fixed"}
    changes.record(desk.context, task, "worker", fields)


def begin_landing(desk, task):
    finish_work(desk, task)
    changes.record(desk.context, task, "worker", {"landing": [f"{COMMIT} {PARENT}"]})


def report_landed(desk, task, outcome="Fixed", **position):
    position = {"branch": "night", "commit": COMMIT, "landed": COMMIT, **position}
    changes.report(desk.context, task, "worker", outcome, {"stage": LANDED}, position, review=False)


def give_up_landing(desk, task):
    changes.record(desk.context, task, "worker", {"landing": None})
    desk.release(task, session="worker")


def draw(world, site):
    [offer] = world.pool.values()
    site.coming.append(offer)
    world.settle()


def pool_of(site):
    return SiteStore(site.lead.context).pooled


def is_pooled(site, task):
    return field_flag(site.web.show(task), "pooled")


def messages(site):
    return [site.lead.thread(path.stem)[-1] for path in site.files("messages")]


def runs_again(site, task):
    copy = site.web.show(task)
    return (copy.state, change_of(copy).stage, awaits_landing(copy)) == ("ready", WORKING, False)


def test_the_home_learns_the_commit_that_landed(world, laptop, cloud, landing):
    report_landed(cloud.web, landing, uncommitted=3)
    world.settle()

    home = laptop.lead.show(landing)
    assert (home.state, home.outcome, home.landed_commit) == ("done", "Fixed", COMMIT)
    assert [last_report(home).text(key) for key in ("branch", "uncommitted")] == ["night", "3"]
    assert messages(laptop) == []


def test_a_change_stays_on_its_own_site(world, laptop, cloud):
    task = laptop.lead.send("web", "Begun at home").id
    laptop.web.claim(task, session="worker")
    changes.record(laptop.web.context, task, "worker", {"stage": WORKING, "onto": "at-home"})
    laptop.lead.move(task, "todo", to="web@cloud")
    world.settle()
    assert "change" not in cloud.web.claim(task, session="worker").task.envelope.fields

    begin_landing(cloud.web, task)
    report_landed(cloud.web, task)
    world.settle()

    assert laptop.lead.show(task).envelope.fields["change"]["onto"] == "at-home"
    sent = [json.loads(data.splitlines()[1]) for data in (*laptop.ever_sent, *cloud.ever_sent)]
    assert not [word for word in ('"change"', "at-home", PARENT) if word in json.dumps(sent)]


@pytest.mark.parametrize("drawer", ["laptop", "cloud"])
def test_a_task_is_pooled_from_when_it_is_drawn_until_it_is_given_back(world, offered, drawer):
    site = world.sites[drawer]
    assert not is_pooled(world.sites["laptop"], offered)

    draw(world, site)
    assert is_pooled(site, offered)
    assert pool_of(site).give_back(f"{offered}.0")
    world.settle()
    assert not is_pooled(site, offered)

    draw(world, site)
    assert is_pooled(site, offered)


def test_a_task_that_was_sent_by_name_is_not_pooled(cloud, held):
    assert "pooled" not in cloud.web.show(held).envelope.fields


def test_each_round_decides_whether_a_copy_is_pooled(world, laptop, cloud, offered):
    draw(world, cloud)
    assert not is_pooled(laptop, offered)

    laptop.lead.move(offered, to="web@cloud")
    world.settle()
    assert cloud.web.show(offered).state == "ready"
    assert not is_pooled(cloud, offered)

    laptop.lead.move(offered, to="web@any")
    world.settle()
    draw(world, cloud)
    assert is_pooled(cloud, offered)


def test_a_copy_that_its_home_reassigns_is_no_longer_pooled(world, laptop, cloud, runner, offered):
    draw(world, cloud)
    cloud.web.claim(offered)
    world.settle()

    laptop.lead.move(offered, "todo", to="web@runner")
    world.settle()

    assert not is_pooled(cloud, offered)
    assert not is_pooled(runner, offered)


@pytest.mark.parametrize("drawer", ["laptop", "cloud"])
def test_a_task_that_is_reassigned_where_it_was_drawn_is_no_longer_pooled(world, offered, drawer):
    site = world.sites[drawer]
    draw(world, site)

    site.lead.move(offered, to="lead")
    world.settle()

    assert not is_pooled(site, offered)


@pytest.mark.parametrize("drawer", ["laptop", "cloud"])
def test_a_task_that_is_landing_does_not_go_back_to_the_pool(world, offered, drawer):
    site, offer = world.sites[drawer], f"{offered}.0"
    draw(world, site)
    assert pool_of(site).standings([offer]) == {offer: WAITING}
    site.web.claim(offered, session="worker", ttl="1m")
    begin_landing(site.web, offered)
    site.clock.advance("2m")
    site.web.sweep()

    assert pool_of(site).standings([offer]) == {offer: BUSY}
    assert not pool_of(site).give_back(offer)
    assert site.web.show(offered).state == "ready"
    assert is_pooled(site, offered)


ENDINGS = {
    "cancelled": lambda lead, task: lead.cancel(task),
    "replaced": lambda lead, task: lead.send("web", "This instead", supersedes=[task]),
    "reassigned": lambda lead, task: lead.move(task, "todo", to="web@runner"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_withdrawal_lets_a_landing_finish_and_the_sender_is_told(
    world, laptop, cloud, landing, ending
):
    ENDINGS[ending](laptop.lead, landing)
    world.settle()
    before = laptop.lead.show(landing)
    assert cloud.web.show(landing).holder == "worker"

    report_landed(cloud.web, landing)
    world.settle()

    assert cloud.web.show(landing).landed_commit == COMMIT
    assert laptop.lead.show(landing).history == before.history
    [message] = messages(laptop)
    assert (message.source, message.recipients, message.thread) == ("postbox", ["lead"], landing)
    assert (
        f'web@cloud landed {landing[-8:]} "Fix the login page" on night as {COMMIT}' in message.body
    )
    told = [notice.text for notice in laptop.lead.watch(session="lead", timeout=0)]
    assert any("on night at cloud as 4be1f07" in text for text in told)


def test_the_sender_is_told_once_however_often_the_report_comes(world, laptop, cloud, landing):
    laptop.lead.cancel(landing)
    report_landed(cloud.web, landing, outcome="")
    cloud.sync()
    laptop.coming *= 2
    world.settle()
    [message] = messages(laptop)

    laptop.lead.ack(message.id)
    laptop.lead.retry(landing)
    laptop.clock.advance("400d")
    assert laptop.lead.cleanup(delete=True).deleted == 1
    laptop.coming += laptop.ever_sent
    world.settle()

    assert messages(laptop) == []


@pytest.mark.parametrize(("call", "directory"), [("append", "/ledger/"), ("rename", "/arriving/")])
def test_the_sender_is_told_once_if_the_sync_is_killed_on_either_side_of_its_commit(
    world, laptop, cloud, landing, monkeypatch, call, directory
):
    laptop.lead.cancel(landing)
    world.settle()
    report_landed(cloud.web, landing)
    cloud.sync()
    real = getattr(Disk, call)

    def dying(disk, path, *more, **options):
        if directory in path:
            raise SystemExit
        return real(disk, path, *more, **options)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Disk, call, dying)
        laptop.sync()
    assert messages(laptop) == []
    world.settle()

    assert len(messages(laptop)) == 1


def test_the_message_belongs_to_the_tasks_tenant(world, laptop, cloud):
    lead, web = laptop.folder("lead", tenant="acme"), cloud.folder("web", tenant="acme")
    world.settle()
    task = lead.send("web@cloud", "For acme").id
    world.settle()
    web.claim(task, session="worker")
    begin_landing(web, task)

    lead.cancel(task)
    report_landed(web, task)
    world.settle()

    assert lead.thread(task)[-1].envelope.fields["tenant_id"] == "acme"
    assert any("4be1f07" in notice.text for notice in lead.watch(timeout=0))


@pytest.mark.parametrize("landed", ["", "--force", COMMIT[:7]])
def test_a_late_report_that_names_no_landed_commit_sends_no_message(
    world, laptop, cloud, held, landed
):
    laptop.lead.cancel(held)
    report_landed(cloud.web, held, landed=landed)
    world.settle()

    kept = laptop.lead.refused_texts(laptop.lead.show(held))
    assert ([text.body for text in kept.values()], messages(laptop)) == (["Fixed"], [])


def test_a_second_landing_of_a_pooled_task_is_reported_too(world, laptop, cloud, runner, offered):
    for site in (cloud, runner):
        draw(world, site)
        site.web.claim(offered, session="worker")
        begin_landing(site.web, offered)

    for site in (runner, cloud):
        report_landed(site.web, offered, f"By {site.name}")
        world.settle()

    assert laptop.lead.show(offered).outcome == "By runner"
    assert ["at cloud" in message.subject for message in messages(laptop)] == [True]


def test_a_withdrawal_cancels_a_change_that_is_not_landing_yet(world, laptop, cloud, held):
    finish_work(cloud.web, held)

    laptop.lead.cancel(held)
    world.settle()

    copy = cloud.web.show(held)
    assert (copy.dead_reason, change_of(copy).commit) == ("cancelled", COMMIT)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_withdrawal_takes_effect_once_the_landing_is_given_up(
    world, laptop, cloud, landing, ending
):
    ENDINGS[ending](laptop.lead, landing)
    world.settle()

    give_up_landing(cloud.web, landing)
    world.settle()

    reason = "superseded" if ending == "replaced" else "cancelled"
    assert (cloud.web.show(landing).dead_reason, messages(laptop)) == (reason, [])


def test_a_withdrawal_waits_for_the_next_worker_if_the_first_died_landing(
    world, laptop, cloud, landing
):
    laptop.lead.cancel(landing)
    cloud.clock.advance("2h")
    cloud.web.sweep()
    world.settle()

    cloud.web.claim(landing, session="worker")
    world.settle()
    report_landed(cloud.web, landing)
    world.settle()

    assert len(messages(laptop)) == 1


def test_a_later_round_waits_for_a_landing_and_then_runs_the_agent_again(
    world, laptop, cloud, landing
):
    laptop.lead.cancel(landing)
    laptop.lead.retry(landing)
    world.settle()
    assert cloud.web.show(landing).holder == "worker"

    report_landed(cloud.web, landing)
    world.settle()

    assert len(messages(laptop)) == 1
    assert runs_again(cloud, landing)
    cloud.web.report(cloud.web.claim(landing).task_id, "Nothing was left to do")
    world.settle()
    home = laptop.lead.show(landing)
    assert (home.outcome, home.landed_commit) == ("Nothing was left to do", None)


def test_a_later_round_begins_once_the_landing_is_given_up(world, laptop, cloud, landing):
    laptop.lead.move(landing, "todo", to="lead@cloud")
    world.settle()

    give_up_landing(cloud.web, landing)
    world.settle()

    assert runs_again(cloud, landing)
    assert cloud.lead.claim_next().task_id == landing


def test_a_later_round_does_not_erase_a_landing_that_is_reported_during_the_sync(
    world, laptop, cloud, landing, monkeypatch
):
    laptop.lead.cancel(landing)
    laptop.lead.retry(landing)
    laptop.sync()
    receive = Post.receive

    with monkeypatch.context() as patch:
        patch.setattr(Post, "receive", lambda p: report_landed(cloud.web, landing) or receive(p))
        cloud.sync()
    world.settle()

    assert len(messages(laptop)) == 1
    assert runs_again(cloud, landing)


def test_a_retry_at_home_runs_the_agent_again(world, laptop, cloud, held):
    finish_work(cloud.web, held)
    laptop.lead.cancel(held)
    world.settle()

    laptop.lead.retry(held)
    world.settle()

    assert runs_again(cloud, held)
    assert change_of(cloud.web.show(held)).commit == COMMIT


def test_a_rejection_at_home_runs_the_agent_again(world, laptop, cloud, held):
    finish_work(cloud.web, held)
    changes.report(cloud.web.context, held, "worker", "It edits a hook", {}, {}, review=True)
    world.settle()

    laptop.lead.reject(held, "Leave the hook alone")
    world.settle()

    assert runs_again(cloud, held)
    assert cloud.web.show(held).feedback == "Leave the hook alone"


def test_a_copy_that_died_landing_is_retried_with_the_commit_to_look_for(
    world, laptop, cloud, landing
):
    cloud.web.fail(landing, "The remote is gone", session="worker")
    world.settle()

    laptop.lead.retry(landing)
    world.settle()

    copy = cloud.web.show(landing)
    assert (copy.state, change_of(copy).landing) == ("ready", {COMMIT: PARENT})
