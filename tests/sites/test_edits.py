import pytest

from postbox import LeaseNotOwned, WrongState
from postbox.landing.eligibility import landed_for_older_text
from postbox.sites.items.pooled import ENDED
from postbox.sites.items.site_store import SiteStore
from postbox.tasks import changes

OLD, NEW = "Fix the logn page", "Fix the login page"


@pytest.fixture
def task(world, laptop):
    sent = laptop.lead.send("web@cloud", OLD, session="lead")
    world.settle()
    return sent.id


def news(desk, session):
    return "\n".join(notice.text for notice in desk.watch(session=session, timeout=0))


def draw(world, site):
    [offer] = world.pool.values()
    site.coming.append(offer)
    world.settle()


def test_the_copy_takes_what_was_edited_and_what_was_cleared(world, laptop, cloud, task):
    assert not {"subject", "priority", "due"} & cloud.web.show(task).envelope.fields.keys()
    news(cloud.web, "worker")

    due_ms = laptop.lead.edit(task, NEW, subject="Login", priority="high", due="2h").due_ms
    world.settle()

    copy = cloud.web.show(task)
    assert (copy.body, copy.subject, copy.priority, copy.due_ms) == (NEW, "Login", "high", due_ms)
    assert "lead@laptop edited its text, subject, priority and due" in news(cloud.web, "worker")
    assert len(copy.history) == 1

    laptop.lead.edit(task, subject="", priority="", due="")
    world.settle()

    copy = cloud.web.show(task)
    assert (copy.subject, copy.priority, copy.due_ms) == (NEW, "normal", None)


def test_a_copy_cannot_be_edited(cloud, task):
    with pytest.raises(WrongState, match="only that site can edit it"):
        cloud.web.edit(task, NEW)


def test_a_claim_that_crossed_with_an_edit_is_ended(world, laptop, cloud, task):
    cloud.web.claim(task, session="worker")
    laptop.lead.edit(task, NEW)
    world.settle()

    assert "who edited its text; you no longer hold it" in news(cloud.web, "worker")
    with pytest.raises(LeaseNotOwned, match="edited its text"):
        cloud.web.report(task, "For the old text", session="worker")
    assert cloud.web.claim(task, session="worker").task.body == NEW


@pytest.mark.parametrize("first", ["laptop", "cloud"])
def test_an_outcome_that_crossed_with_an_edit_is_kept_but_not_accepted(
    world, laptop, cloud, task, first
):
    cloud.web.report(cloud.web.claim(task).task_id, "For the old text")
    laptop.lead.edit(task, NEW)
    world.sites[first].sync()
    world.settle()
    home = laptop.lead.show(task)
    assert home.state == "ready"
    assert [kept.body for kept in laptop.lead.refused_texts(home).values()] == ["For the old text"]

    assert cloud.web.claim(task).task.body == NEW
    cloud.web.report(task, "For the new text")
    world.settle()

    assert laptop.lead.show(task).outcome == "For the new text"


def test_a_commit_that_landed_for_the_old_text_does_not_finish_the_new(world, laptop, cloud, task):
    commit = "c" * 40
    cloud.web.claim(task, session="worker")
    changes.report(cloud.web.context, task, "worker", "Old", {}, {"landed": commit}, review=False)
    assert landed_for_older_text(cloud.web.show(task)) == set()

    laptop.lead.edit(task, NEW)
    world.settle()

    assert landed_for_older_text(cloud.web.claim(task).task) == {commit}


@pytest.mark.parametrize("obstacle", ["after", "not_before"])
def test_a_new_obstacle_withdraws_the_copy_until_it_is_gone(world, laptop, cloud, task, obstacle):
    first = laptop.lead.send("web", "First").id
    laptop.lead.edit(task, NEW, **{obstacle: {"after": [first], "not_before": "1h"}[obstacle]})
    world.settle()
    assert cloud.web.claim_next() is None
    assert laptop.lead.show(task).state == "ready"

    laptop.web.report(laptop.web.claim(first).task_id, "Done")
    laptop.clock.advance("2h")
    world.settle()

    assert cloud.web.claim_next().task.body == NEW


@pytest.mark.parametrize("syncs_between", [False, True])
def test_an_edit_does_not_hide_a_rejection(world, laptop, cloud, syncs_between):
    task = laptop.lead.send("web@cloud", OLD, review=True).id
    world.settle()
    cloud.web.report(cloud.web.claim(task).task_id, "Fixed")
    world.settle()

    laptop.lead.reject(task, "It still fails")
    if syncs_between:
        world.settle()
    laptop.lead.edit(task, NEW)
    world.settle()

    copy = cloud.web.show(task)
    assert (copy.body, copy.lane, copy.feedback) == (NEW, "doing", "It still fails")
    assert [record.get("reason") for record in copy.history].count("rejected") == 1


def test_the_pool_offers_only_the_new_text(world, laptop, cloud, runner):
    task = laptop.lead.send("web@any", OLD).id
    world.settle()
    draw(world, cloud)
    cloud.web.claim(task)

    laptop.lead.edit(task, NEW)
    world.settle()
    assert cloud.web.show(task).state == "dead"
    assert SiteStore(cloud.lead.context).pooled.standings([f"{task}.0"]) == {f"{task}.0": ENDED}

    for site in (runner, cloud):
        draw(world, site)
        assert site.web.show(task).body == NEW


def test_a_copy_that_was_given_back_takes_the_new_text(world, laptop, cloud):
    task = laptop.lead.send("web@any", OLD).id
    world.settle()
    laptop.lead.edit(task, NEW)
    world.settle()
    for _ in range(2):
        draw(world, cloud)
        assert cloud.web.show(task).state == "ready"
        assert SiteStore(cloud.lead.context).pooled.give_back(f"{task}.1")
    assert cloud.web.show(task).body == NEW


def test_a_new_obstacle_takes_the_task_out_of_the_pool(world, laptop, cloud):
    task = laptop.lead.send("web@any", OLD).id
    world.settle()
    draw(world, cloud)

    laptop.lead.edit(task, not_before="1h")
    world.settle()
    assert not world.pool
    # The home does not know who drew it until that site says so.
    cloud.web.claim(task)
    world.settle()
    assert (laptop.lead.show(task).state, cloud.web.show(task).state) == ("ready", "dead")

    laptop.clock.advance("2h")
    world.settle()
    assert list(world.pool) == [f"{task}.1"]
