from pathlib import Path

import pytest
from support.sending import send_with_fields

from postbox import LeaseNotOwned, NotAddressed, UsageError
from postbox.sites.items import leaving
from postbox.tasks import finishing
from postbox.tasks.taking_over import take_over


@pytest.fixture
def task(world, laptop):
    sent = laptop.lead.send("web@cloud", "Fix the login page", session="lead")
    world.settle()
    return sent.id


@pytest.fixture
def held(world, cloud, task):
    cloud.web.claim(task, session="worker")
    world.settle()
    return task


def news(desk, session):
    return "\n".join(notice.text for notice in desk.watch(session=session, timeout=0))


def test_a_task_goes_to_another_site_and_its_outcome_returns(world, laptop, cloud, task):
    assert "from lead@laptop" in news(cloud.web, "worker")
    claim = cloud.web.claim_next(session="worker")
    assert (claim.task.id, claim.task.body) == (task, "Fix the login page")
    world.settle()
    assert laptop.lead.show(task).state == "claimed"

    cloud.web.report(task, "Fixed in 4be1f07", session="worker")
    world.settle()

    assert laptop.lead.show(task).outcome == "Fixed in 4be1f07"
    assert laptop.lead.show(task).body == "Fix the login page"
    assert f"DONE {task[-8:]} by web@cloud" in news(laptop.lead, "lead")
    assert not [
        *laptop.directory.glob(".bridge/outbox/*"),
        *cloud.directory.glob(".bridge/outbox/*"),
    ]
    assert leaving.waiting(laptop.lead.context) == leaving.waiting(cloud.web.context) == {}


def test_files_cross_both_ways_byte_for_byte(world, laptop, cloud, tmp_path):
    (tmp_path / "spec.bin").write_bytes(bytes(range(256)) + b"\r\n")
    (tmp_path / "résumé.txt").write_bytes(b"ok\r\n")
    task = laptop.lead.send("web@cloud", "Read it", attach=tmp_path / "spec.bin").id
    world.settle()
    [there] = cloud.web.claim(task).task.attachments
    assert Path(there).read_bytes() == bytes(range(256)) + b"\r\n"

    cloud.web.report(task, "Read", attach=tmp_path / "résumé.txt")
    world.settle()

    back = [Path(path) for path in laptop.lead.show(task).attachments]
    assert [path.name for path in back] == ["spec.bin", "résumé.txt"]
    assert back[1].read_bytes() == b"ok\r\n"


def test_no_session_at_home_can_take_it(laptop, task):
    assert laptop.desk().claim_next() is None
    with pytest.raises(NotAddressed, match="on another site"):
        laptop.web.claim(task, force=True)
    laptop.lead.move(task, "doing")
    with pytest.raises(NotAddressed, match="on another site"):
        laptop.desk().report(task, "Not mine to do")


def test_its_lease_is_kept_only_where_it_is_worked_on(world, laptop, cloud, held):
    laptop.clock.advance("30d")
    assert laptop.lead.sweep() == []

    cloud.clock.advance("2h")
    cloud.web.sweep()
    world.settle()

    assert (laptop.lead.show(held).state, laptop.lead.show(held).attempts) == ("ready", 1)
    assert "web@cloud's lease lapsed" in news(laptop.lead, "lead")


def test_a_failure_returns_and_a_retry_goes_out_again(world, laptop, cloud, held):
    cloud.web.fail(held, "No database here", session="worker")
    world.settle()
    assert "failed by web@cloud" in (told := news(laptop.lead, "lead"))
    assert "No database here" in told

    laptop.lead.retry(held)
    world.settle()
    assert cloud.web.claim_next(session="worker").task.attempts == 0
    cloud.web.report(held, "Now it works", session="worker")
    world.settle()

    assert laptop.lead.show(held).outcome == "Now it works"


def test_the_site_where_it_failed_may_retry_it_too(world, laptop, cloud, held):
    cloud.web.fail(held, "Flaky", session="worker")
    world.settle()
    cloud.web.retry(held)
    cloud.web.report(cloud.web.claim(held).task_id, "Second time lucky")
    world.settle()

    assert laptop.lead.show(held).outcome == "Second time lucky"


def test_a_cancellation_reaches_its_holder(world, laptop, cloud, held):
    laptop.lead.cancel(held, "Not needed")
    world.settle()

    assert "by lead@laptop; you no longer hold it" in news(cloud.web, "worker")
    with pytest.raises(LeaseNotOwned):
        cloud.web.report(held, "Too late", session="worker")


def test_an_outcome_that_crosses_a_cancellation_is_refused_and_kept(world, laptop, cloud, held):
    laptop.lead.cancel(held)
    cloud.web.report(held, "All done", session="worker")
    world.settle()

    home = laptop.lead.show(held)
    assert home.dead_reason == "cancelled"
    assert [kept.body for kept in laptop.lead.refused_texts(home).values()] == ["All done"]


def test_a_successor_withdraws_it(world, laptop, cloud, held):
    successor = laptop.lead.send("web@runner", "Rewrite it instead", supersedes=[held])
    world.settle()

    assert cloud.web.show(held).dead_reason == "superseded"
    assert world.sites["runner"].web.claim_next().task_id == successor.id


def test_tasks_wait_for_each_other_across_sites(world, laptop, cloud, runner, held):
    local = laptop.lead.send("web", "Then this", after=[held]).id
    remote = laptop.lead.send("web@runner", "And this", after=[held]).id
    world.settle()
    assert laptop.web.claim_next() is runner.web.claim_next() is None

    cloud.web.report(held, "The key is build", session="worker")
    world.settle()

    assert laptop.web.claim(local).blockers[0].outcome == "The key is build"
    [note] = runner.web.claim(remote).task.notes
    assert note["text"] == f"After {held[-8:]} (web@cloud): The key is build"


def test_notes_cross_both_ways_once(world, laptop, cloud, task):
    laptop.lead.note(task, "Mind the cookie")
    world.settle()
    cloud.web.claim(task)
    cloud.web.note(task, "Half way")
    world.settle()
    cloud.web.note(task, "Nearly")
    world.settle()

    for desk in (laptop.lead, cloud.web):
        assert [n["text"] for n in desk.show(task).notes] == [
            "Mind the cookie",
            "Half way",
            "Nearly",
        ]


def test_reassigning_takes_it_from_one_site_to_another(world, laptop, cloud, runner, held):
    cloud.web.note(held, "Half way", session="worker")
    world.settle()
    laptop.lead.move(held, to="web@runner")
    cloud.web.report(held, "From the old site", session="worker")
    world.settle()

    assert runner.web.claim(held).task.resume == "replay"
    runner.web.report(held, "From the new site")
    world.settle()
    assert laptop.lead.show(held).outcome == "From the new site"


def test_it_can_be_brought_home_and_a_local_one_sent_away(world, laptop, cloud, held):
    local = laptop.lead.send("web", "Stays at first").id
    laptop.lead.move(held, to="web")
    laptop.lead.move(local, to="web@cloud")
    world.settle()

    assert cloud.web.show(held).state == "dead"
    assert laptop.web.claim_next().task_id == held
    assert cloud.web.claim_next().task_id == local


def test_only_its_home_passes_it_to_a_third_site(cloud, task):
    with pytest.raises(UsageError, match="came from laptop"):
        cloud.web.move(task, to="web@runner")


def test_a_review_is_judged_at_home(world, laptop, cloud):
    task = laptop.lead.send("web@cloud", "Write it well", review=True).id
    world.settle()
    cloud.web.report(cloud.web.claim(task).task_id, "First try")
    world.settle()
    assert (laptop.lead.show(task).state, laptop.lead.show(task).outcome) == ("review", "First try")

    laptop.lead.reject(task, "Add tests")
    world.settle()
    assert cloud.web.claim(task).task.feedback == "Add tests"
    cloud.web.report(task, "Second try")
    world.settle()
    laptop.lead.accept(task)
    world.settle()

    for shown in (laptop.lead.show(task), cloud.web.show(task)):
        assert (shown.state, shown.outcome, shown.body) == ("done", "Second try", "Write it well")


def test_a_worker_cannot_accept_its_own_work(world, laptop, cloud):
    task = laptop.lead.send("web@cloud", "Write it well", review=True).id
    world.settle()
    cloud.web.report(cloud.web.claim(task).task_id, "Trust me")
    cloud.web.accept(task, force=True)
    world.settle()

    assert laptop.lead.show(task).state == "review"


@pytest.mark.parametrize("ahead", ["laptop", "cloud"])
def test_clocks_need_not_agree(world, laptop, cloud, ahead):
    world.sites[ahead].clock.advance("400d")
    task = laptop.lead.send("web@cloud", "Later", not_before="10m", session="lead").id
    world.settle()
    assert cloud.web.claim_next() is None

    laptop.clock.advance("11m")
    world.settle()
    assert "0s ago" in news(cloud.web, "worker")
    cloud.web.claim(task)
    for site in (laptop, cloud):
        site.clock.advance("6m")
    cloud.web.report(task, "On time")
    world.settle()

    assert "by web@cloud, in 6m" in news(laptop.lead, "lead")


def test_a_replay_after_retention_recreates_nothing(world, laptop, cloud, held):
    cloud.web.report(held, "Done", session="worker")
    message = laptop.lead.tell("web@cloud", "Thanks")
    world.settle()
    cloud.web.ack(message.id)
    world.settle()
    laptop.lead.wait(held)
    for site in (laptop, cloud):
        site.clock.advance("400d")
        assert site.lead.cleanup(delete=True).deleted == 2
        assert not list(site.directory.glob(".bridge/received/*"))
        site.coming += site.ever_sent
    world.settle()

    for site in (laptop, cloud):
        assert not site.files("ready", "claimed", "done", "dead", "messages", "archive/*")
        assert not site.set_aside()


def test_a_pooled_task_gets_one_outcome_whoever_was_given_it(world, laptop, cloud, runner):
    task = laptop.lead.send("web@any", "Whoever is free").id
    world.settle()
    for site in (cloud, runner):
        site.coming.append(world.pool[f"{task}.0"])
        site.sync()
        site.web.claim(task)
        world.settle()

    runner.web.report(task, "By the runner")
    world.settle()

    assert laptop.lead.show(task).outcome == "By the runner"
    assert cloud.web.show(task).dead_reason == "cancelled"
    assert not world.pool


def test_the_pool_may_give_a_site_its_own_task(world, laptop):
    task = laptop.lead.send("web@any", "Whoever is free").id
    world.settle()
    assert laptop.web.claim_next() is None
    laptop.coming.append(world.pool[f"{task}.0"])
    world.settle()

    assert laptop.web.claim_next().task_id == task
    assert not world.pool


def test_doctor_finds_nothing_wrong_with_it(laptop, task):
    laptop.lead.send("web@any", "Whoever is free")
    assert list(laptop.lead.health().problems([])) == []


def test_a_copy_knows_its_senders_zone_and_how_often_it_was_passed_on(world, laptop, cloud):
    fields = {"delegation_depth": 2, "sender_zone": "+05:30"}
    sent = send_with_fields(laptop.lead, "web@cloud", "A part", fields, key="k", session="lead")

    world.settle()

    assert fields.items() <= cloud.web.show(sent.id).envelope.fields.items()


def test_the_home_hears_that_a_task_needs_a_person_and_then_who_took_it_over(
    world, laptop, cloud, held
):
    finishing.hand_to_person(cloud.web.context, held, "worker", "Not permitted", "denied")
    world.settle()
    dead = laptop.lead.show(held)
    assert (dead.state, dead.attempts, dead.envelope.fields["needs_person"]) == (
        "dead",
        0,
        "denied",
    )
    assert "NEEDS YOU" in news(laptop.lead, "lead")
    with pytest.raises(NotAddressed, match="on another site"):
        take_over(laptop.lead.context, held, laptop.lead.reader("lead"), 60_000, False)

    take_over(cloud.web.context, held, cloud.web.reader("person"), 60_000, False)
    cloud.web.report(held, "Fixed by hand", session="person")
    world.settle()

    done = laptop.lead.show(held)
    assert (done.outcome, done.envelope.fields["needs_person"]) == ("Fixed by hand", None)


def test_cleanup_deletes_nothing_that_another_site_has_yet_to_hear_of(world, laptop, cloud, held):
    finished = laptop.lead.send("web@cloud", "And this").id
    world.settle()
    laptop.lead.cancel(held, session="lead")
    cloud.web.report(cloud.web.claim(finished).task_id, "Done")
    for site in (laptop, cloud):
        site.clock.advance("400d")
        assert site.lead.cleanup(delete=True).deleted == 0
    world.settle()

    assert cloud.web.show(held).dead_reason == "cancelled"
    assert laptop.lead.show(finished).outcome == "Done"
    assert laptop.lead.cleanup(delete=True).deleted == 1


def test_an_outcome_is_kept_though_its_cancelled_task_was_deleted(world, laptop, cloud, held):
    laptop.lead.cancel(held, session="lead")
    laptop.sync()
    laptop.clock.advance("400d")
    assert laptop.lead.cleanup(delete=True).deleted == 1
    cloud.web.report(held, "All done", session="worker")
    world.settle()

    [kept] = laptop.directory.glob(f"refused/{held}/*")
    assert "All done" in kept.read_text()
