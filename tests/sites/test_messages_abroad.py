import pytest

from postbox import HopLimit, UnknownTarget, UsageError
from postbox.config.links import Link
from postbox.errors import NoRecipients
from postbox.sites.items import leaving
from postbox.sites.items.site_store import SiteStore
from postbox.talk import who


def test_a_message_is_answered_in_its_thread(world, laptop, cloud, tmp_path):
    (tmp_path / "log.txt").write_text("500")
    asked = laptop.lead.tell("web@cloud", "Which port?", attach=tmp_path / "log.txt")
    world.settle()
    [there] = cloud.web.inbox().messages
    assert (there.id, there.source, len(there.attachments)) == (asked.id, "product:lead@laptop", 1)

    cloud.web.reply(there.id, "8080")
    world.settle()

    [answer] = laptop.lead.wait_for_answer(asked.id, timeout=0)
    assert (answer.reply.body, answer.acknowledged) == ("8080", ["web@cloud"])
    assert [each.body for each in laptop.lead.thread(asked.id)] == ["Which port?", "8080"]


def test_each_site_gets_only_its_own_and_tells_only_of_acknowledgements(
    world, laptop, cloud, runner
):
    sent = laptop.lead.tell("web,web@cloud,lead@runner", "Freeze at noon")
    world.settle()
    assert cloud.web.inbox().messages[0].recipients == ["web"]
    assert not runner.web.inbox().messages

    runner.lead.ack(sent.id)
    world.settle()

    standing = {"web": "sent", "web@cloud": "sent", "lead@runner": "acknowledged"}
    assert laptop.lead.receipts(sent.id) == standing


def test_a_worker_can_ask_about_its_task(world, laptop, cloud):
    task = laptop.lead.send("web@cloud", "Fix it").id
    world.settle()
    cloud.web.claim(task)
    cloud.web.reply(task, "Which page?")
    world.settle()
    [question] = laptop.lead.inbox().messages
    cloud.clock.advance("1m")  # A thread is in order of time, and this clock stands still.
    laptop.lead.reply(question.id, "The login")
    world.settle()

    assert [each.body for each in cloud.web.thread(task)] == ["Fix it", "Which page?", "The login"]


def test_two_sites_cannot_answer_each_other_for_ever(world, laptop, cloud):
    last = laptop.lead.tell("web@cloud", "Thanks")
    with pytest.raises(HopLimit):
        for turn in range(30):
            laptop.sync(), cloud.sync(), laptop.sync()
            last = (laptop.lead if turn % 2 else cloud.web).reply(last.id, "No, thank you")


def test_who_lists_the_other_sites_and_follows_them(world, laptop, cloud):
    cloud.desk().register("gpu", description="Trains models", session="s")
    cloud.desk().unregister("lead")
    world.settle()

    there = {a.address: a.description for a in laptop.lead.who() if a.address.endswith("@cloud")}
    assert there == {"gpu@cloud": "Trains models", "product:web@cloud": None}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("wbe@cloud", "web@cloud"),
        ("web@cluod", "web@cloud"),
        ("web@latpop", "web@laptop"),
        ("gpu", "gpu@cloud"),
    ],
)
def test_a_mistyped_address_is_refused(world, laptop, cloud, typed, meant):
    cloud.desk().register("gpu", session="s")
    world.settle()
    for verb in (laptop.lead.send, laptop.lead.tell):
        with pytest.raises(UnknownTarget, match=f"Did you mean {meant}"):
            verb(typed, "Hello")
    assert not laptop.files("ready", "messages")


@pytest.mark.parametrize(
    ("typed", "stored"), [("Web@CLOUD", "product:web@cloud"), ("web@laptop", "product:web")]
)
def test_an_address_is_spelled_as_its_reader_has_it(laptop, typed, stored):
    assert laptop.lead.send(typed, "Hello").target == stored


@pytest.mark.parametrize("typed", ["all@any", "src/*@cloud", "web@any"])
def test_a_message_goes_only_to_a_name_at_a_site(laptop, typed):
    with pytest.raises(UsageError, match="is no name"):
        laptop.lead.tell(typed, "Hello")


def test_mail_waits_for_a_site_that_has_yet_to_join(world, laptop):
    task = laptop.lead.send("web@garage", "Some day").id
    dropped = laptop.lead.send("web@garage", "Never mind").id
    laptop.lead.cancel(dropped)
    world.settle()
    assert 'no site called "garage" is known yet' in laptop.warnings[0]
    assert leaving.waiting(laptop.lead.context) == {"garage": 1}

    garage = world.add("garage")
    world.settle()

    assert [path.stem for path in garage.files("ready", "dead")] == [task]
    assert leaving.waiting(laptop.lead.context) == {}


def test_an_at_sign_means_nothing_in_a_mailbox_without_links(box):
    sent = box.send("bob@example.com", "Hello")
    assert box.claim_next().task_id == sent.id


def test_a_task_keeps_its_tenant(world, laptop, cloud):
    theirs = cloud.folder("api", tenant="acme")
    world.settle()
    ours = laptop.folder("lead", tenant="acme")
    assert [agent.address for agent in ours.who()][1:] == ["product:api@cloud"]

    task = ours.send("api@cloud", "For acme").id
    world.settle()
    assert cloud.folder("api", tenant="default").claim_next() is None
    theirs.report(theirs.claim_next().task_id, "Done")
    world.settle()

    assert ours.show(task).outcome == "Done"


def test_a_link_that_one_tenant_added_carries_no_other(world, laptop):
    shared = world.add("shared", tenant="acme")
    shared.folder("api", tenant="acme")
    world.settle()
    assert [a.address for a in laptop.lead.who() if a.address.endswith("@shared")] == []

    inward = laptop.lead.send("web@shared", "Not acme's").id
    shared.lead.send("web@laptop", "Nor this")
    world.settle()

    assert "serves only the tenant acme" in laptop.lead.show(inward).history[-1]["note"]
    assert not laptop.files("ready")


def test_a_tenants_link_is_not_given_the_mail_that_waits_for_another_link(laptop, cloud):
    acme = laptop.folder("lead", tenant="acme")
    acme.send("web@cloud", "For acme")
    laptop.lead.send("web@cloud", "Not for acme's remote")
    site_store = SiteStore(laptop.lead.context)
    site_store.remember_site(
        "cloud", dict.fromkeys(("post", "theirs"), site_store.links_to("cloud")["post"])
    )
    laptop.link = Link("theirs", "post", "", "acme", {})
    laptop.sync()

    carried = b"".join(cloud.coming)
    assert b"For acme" in carried and b"Not for acme" not in carried


def test_a_broadcast_reaches_one_site_or_every_site(world, laptop, cloud, runner):
    one = laptop.lead.tell("All@Cloud", "To cloud")
    every = laptop.lead.tell("all@all", "To everyone")
    world.settle()

    def heard(desk):
        return {message.body: message.target for message in desk.inbox().messages}

    assert sorted(one.recipients) == ["lead@cloud", "web@cloud"] and len(every.recipients) == 5
    assert heard(cloud.lead) == heard(cloud.web) == {"To cloud": "all", "To everyone": "all"}
    assert list(heard(runner.web)) == list(heard(laptop.web)) == ["To everyone"]
    assert heard(laptop.lead) == {}
    assert laptop.lead.tell("all", "Here").recipients == ["web"]
    assert laptop.lead.tell("all@laptop", "Here too").recipients == ["web"]


def test_a_broadcast_that_would_reach_nobody_names_the_way(laptop, cloud):
    who.forget_folder(laptop.lead.context, "product:web")

    with pytest.raises(NoRecipients, match="write all@SITE or all@all"):
        laptop.lead.tell("all", "Hello")
    with pytest.raises(
        NoRecipients, match=r'no site called "clod" is known \(only cloud and runner\)'
    ):
        laptop.lead.tell("all@clod", "Hello")
