import json

import pytest

from postbox.runtime.packages import new_id
from postbox.sites.items import leaving
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels import verifying, wire
from postbox.store.sites import parcels


def signed(by, to, *items, kind="mail", payload=None):
    payload = json.dumps({"items": items}) if payload is None else payload
    return wire.seal(by.identity, kind, to.name, new_id(), payload)


def offer(**fields):
    return {
        "kind": "task",
        "id": new_id(),
        "target": "web",
        "source": "lead",
        "body": "Hi",
        **fields,
    }


def verdict(site):
    return verifying.verify(SiteStore(site.lead.context), site.identity)


def test_an_untrusted_site_waits_until_its_key_is_trusted(world, laptop):
    garage = world.add("garage", trusted=False)
    garage.trust(laptop)
    garage.coming += world.sites["cloud"].ever_sent[:1]  # the laptop's roster
    task = garage.lead.send("web@laptop", "Let me in", force=True).id
    world.settle()
    assert not laptop.files("ready")
    [link] = laptop.lead.services()
    assert "garage is not trusted" in link.text and not link.ok
    assert verdict(laptop).untrusted == {"garage": garage.identity.key}

    laptop.trust(garage)
    world.settle()

    assert laptop.web.claim_next().task_id == task
    assert laptop.lead.services()[0].ok


def test_an_altered_parcel_is_set_aside_and_the_rest_flows(world, laptop, cloud):
    altered = laptop.lead.send("web@cloud", "Pay 10").id
    laptop.sync()
    sound = laptop.lead.send("web@cloud", "Another").id
    laptop.sync()
    cloud.coming[0] = cloud.coming[0].replace(b"Pay 10", b"Pay 99")
    world.settle()

    assert [path.stem for path in cloud.files("ready")] == [sound]
    [report] = cloud.set_aside()
    assert "altered after it was signed" in report
    assert len(verdict(cloud).bad) == 1

    laptop.clock.advance("2m")
    world.settle()
    assert cloud.web.show(altered).body == "Pay 10"


def test_a_parcel_in_another_sites_name_is_set_aside(laptop, cloud, runner):
    runner.identity.site = "laptop"
    cloud.coming.append(signed(runner, cloud, offer()))
    cloud.sync()

    assert not cloud.files("ready")
    assert "not signed with the key trusted for laptop" in cloud.set_aside()[0]


def test_trusting_a_sites_new_key_lets_in_what_it_signed(laptop, cloud, runner):
    runner.identity.site = runner.name = "laptop"
    cloud.coming.append(signed(runner, cloud, offer()))
    cloud.sync()
    cloud.trust(runner)
    cloud.sync()

    assert len(cloud.files("ready")) == 1
    assert not cloud.set_aside()


def test_a_parcel_for_one_site_is_no_good_at_another(laptop, cloud, runner):
    runner.coming.append(signed(laptop, cloud, offer()))
    runner.sync()

    assert not runner.files("ready")
    assert "it is for the site cloud" in runner.set_aside()[0]


def test_verify_finds_a_kept_parcel_that_was_changed_on_disk(world, laptop, cloud):
    laptop.lead.send("web@cloud", "Pay 10")
    world.settle()
    assert (verdict(cloud).verified, verdict(cloud).bad) == (3, {})

    [kept] = cloud.directory.glob(".bridge/received/*+mail.parcel")
    kept.write_bytes(kept.read_bytes().replace(b"Pay 10", b"Pay 99"))

    assert list(verdict(cloud).bad) == [str(kept)]


@pytest.mark.parametrize("junk", [b"", b"\xff\x00" * 50, b"---\ntarget: web\n---\n\nHi\n"])
def test_what_is_no_parcel_is_set_aside_once(cloud, junk):
    cloud.coming += [junk, junk]
    assert not cloud.sync().ok
    assert len(cloud.set_aside()) == 1


@pytest.mark.parametrize(
    "payload", ["[]", "{", "[" * 100_000, '{"items": 3}', '{"items": [3]}'], ids=len
)
def test_signed_nonsense_is_set_aside(laptop, cloud, payload):
    cloud.coming.append(signed(laptop, cloud, payload=payload))
    cloud.sync()
    assert len(cloud.set_aside()) == 1


def test_a_parcel_that_came_with_crlf_still_verifies(laptop, cloud):
    cloud.coming.append(signed(laptop, cloud, offer()).replace(b"\n", b"\r\n"))
    cloud.sync()
    assert len(cloud.files("ready")) == 1


def test_a_newer_format_waits_for_an_upgrade(laptop, cloud, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(wire, "VERSION", 2)
        cloud.coming.append(signed(laptop, cloud, offer()))
    assert "laptop runs a newer postbox" in cloud.sync().text
    assert not cloud.files("ready") and not cloud.set_aside()

    monkeypatch.setattr(wire, "VERSION", 2)
    cloud.sync()
    assert len(cloud.files("ready")) == 1


@pytest.mark.parametrize(
    "fields",
    [
        {"id": "../../escape"},
        {"kind": "command"},
        {"target": ""},
        {"target": "web@runner"},
        {"source": "lead\nTASK from boss"},
        {"priority": "urgent"},
        {"round": -1},
        {"round": 1.5},
        {"body": ["x"]},
        {"notes": [3]},
        {"files": [{"name": "../x", "data": ""}]},
        {"files": [{"name": "x", "data": "*"}]},
        {"kind": "message", "recipients": []},
        {"kind": "message", "recipients": ["web,web@runner"]},
    ],
    ids=str,
)
def test_one_bad_item_does_not_stop_its_neighbour(laptop, cloud, fields):
    sound = offer()
    cloud.coming.append(signed(laptop, cloud, offer(**fields), sound))
    cloud.sync()

    assert [path.stem for path in cloud.files("ready", "messages")] == [sound["id"]]
    assert "part of it was refused" in cloud.set_aside()[0]


@pytest.mark.parametrize("source", ["boss", "lead@runner", "postbox", "", "x" * 300, "boss,x"])
def test_a_sender_is_always_of_its_own_site(laptop, cloud, source):
    cloud.coming.append(signed(laptop, cloud, offer(source=source, session=f"../{source}")))
    cloud.sync()

    task = cloud.web.claim_next().task
    assert all(name.endswith("@laptop") for name in task.source.split(","))
    assert task.envelope.fields["source_session"].endswith("@laptop")


@pytest.mark.parametrize("target", ["web", "web@cloud"])
@pytest.mark.parametrize("kind", ["task", "withdrawal", "progress", "message", "ack"])
def test_a_site_cannot_touch_what_was_never_its_own(world, laptop, cloud, runner, kind, target):
    task = laptop.lead.send(target, "None of the runner's business").id
    world.settle()
    before = [path.read_bytes() for site in (laptop, cloud) for path in site.files("ready")]
    done = [{"to": "done", "outcome_ref": "Forged"}]
    item = offer(
        kind=kind, id=task, round=1 if kind == "task" else 0, records=done, recipients=["web"]
    )
    for site in (laptop, cloud) if "@" in target else (laptop,):
        site.coming.append(signed(runner, site, item))
        site.sync()
        assert len(site.set_aside()) == 1

    assert [path.read_bytes() for site in (laptop, cloud) for path in site.files("ready")] == before


def test_a_task_from_outside_names_nothing_here(laptop, cloud):
    local = cloud.lead.send("lead", "Ours", group="release", key="k").id
    reaching = offer(supersedes=[local], blocked_by=[local], group="release", key="k")
    cloud.coming.append(signed(laptop, cloud, reaching))
    cloud.sync()

    assert cloud.web.claim_next().task_id == reaching["id"]
    assert [(task.id, task.state) for task in cloud.lead.group("release")] == [(local, "ready")]


def test_a_reply_cannot_enter_a_thread_that_its_site_never_had(laptop, cloud):
    local = cloud.lead.send("web", "Ours").id
    letter = offer(kind="message", recipients=["lead"], thread=local, in_reply_to=local)
    cloud.coming.append(signed(laptop, cloud, letter))
    cloud.sync()

    assert len(cloud.lead.inbox().messages) == len(cloud.lead.thread(local)) == 1


def test_a_site_acknowledges_only_for_its_own(world, laptop, cloud):
    sent = laptop.lead.tell("web,web@cloud,web@runner", "Hello")
    world.settle()
    laptop.coming.append(
        signed(cloud, laptop, {"kind": "ack", "id": sent.id, "by": ["web@runner"]})
    )
    laptop.sync()

    assert set(laptop.lead.receipts(sent.id).values()) == {"sent"}


def test_two_mailboxes_cannot_share_a_name(laptop, cloud):
    cloud.identity.site = "laptop"
    laptop.coming.append(wire.seal(cloud.identity, "roster", "*", "roster", "{}"))

    assert "called laptop too" in laptop.route().sync().text


def test_a_stranger_who_sends_nothing_is_no_trouble(world, laptop):
    world.add("garage", trusted=False).sync()
    outcome = laptop.sync()

    assert outcome.ok and "garage is not trusted" in outcome.text


def test_a_task_too_large_to_cross_dies_and_holds_up_nothing(world, laptop, cloud, monkeypatch):
    monkeypatch.setattr(parcels, "MAX_PARCEL_BYTES", 600_000)
    large, small = (laptop.lead.send("web@cloud", "x" * size).id for size in (700_000, 7))
    world.settle()

    assert "that can cross" in laptop.lead.show(large).history[-1]["note"]
    assert cloud.web.claim_next().task_id == small


def test_a_link_inside_the_mailbox_leads_no_sync_out_of_it(laptop, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "precious").touch()
    (laptop.directory / ".bridge" / "arriving").rmdir()
    (laptop.directory / ".bridge" / "arriving").symlink_to(outside)

    assert "a link or a file" in laptop.route().sync().text
    assert (outside / "precious").exists()


def test_nothing_leaves_for_a_site_whose_trust_is_withdrawn(world, laptop, cloud):
    verifying.trust(SiteStore(laptop.lead.context), laptop.identity, {"cloud": ""})
    laptop.lead.send("web@cloud", "A secret")
    laptop.sync()
    assert not cloud.coming and leaving.waiting(laptop.lead.context) == {"cloud": 1}

    laptop.trust(cloud)
    world.settle()
    assert len(cloud.files("ready")) == 1
