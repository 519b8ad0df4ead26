"""Two sites on a git link, upgraded while parcels are at every stage of their way."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.parts import require

DUE = "2040-01-31T09:00:00.000Z"
FILE = bytes(range(256))
MESSAGE, OUTCOME, NOTE = "Freeze at noon ✅", "Added on branch héalth", "Half way"


@pytest.fixture
def remote(tmp_path):
    return tmp_path / "remote.git"


@pytest.fixture
def sites(install, remote):
    """They trust each other, and sync only when the test says so."""
    sites, keys = {name: install(name) for name in ("laptop", "cloud")}, {}
    assert sites["cloud"].execute([require("git"), "init", "--bare", remote], ".").code == 0
    with ExitStack() as stack:
        for name, site in sites.items():
            site.name = name
            site.wire()
            keys[name] = site.ok("lead", "link", "add", "git", remote, "--site", name).json["key"]
            stack.enter_context(site.no_background_work())
            (site.home / "data.bin").write_bytes(FILE)
        laptop, cloud = sites.values()
        laptop.ok("lead", "link", "verify", "--trust", f"cloud={keys['cloud']}")
        cloud.ok("lead", "link", "verify", "--trust", f"laptop={keys['laptop']}")
        sync(laptop, cloud)
        yield sites


@pytest.mark.parametrize("upgraded", ["laptop", "cloud", "laptop+cloud"])
def test_all_that_was_in_flight_arrives_whole_and_once(sites, remote, upgraded):
    laptop, cloud = sites.values()
    finished = send(laptop, cloud, "finished")
    sync(laptop, cloud)
    report(cloud, finished)
    to_cloud = {"awaiting its receipt": send(laptop, cloud, "awaiting its receipt")}
    messages = {cloud: tell(laptop, cloud), laptop: tell(cloud, laptop)}
    to_laptop = {"on the remote": send(cloud, laptop, "on the remote")}
    sync(laptop, cloud)
    # A sync that cannot reach the remote leaves its parcel in the outbox.
    away = remote.rename(remote.with_suffix(".away"))
    for site, other, sent in (laptop, cloud, to_cloud), (cloud, laptop, to_laptop):
        sent["in the outbox"] = send(site, other, "in the outbox")
        assert site.run("lead", "link", "sync").code == 1
        sent["not yet packed"] = send(site, other, "not yet packed")
    away.rename(remote)
    assert len(outbox(laptop)) == len(outbox(cloud)) == 2
    assert laptop.show(finished)["outcome_ref"] is None

    for name in upgraded.split("+"):
        sites[name].upgrade()
    sync(cloud, laptop)
    report(laptop, to_laptop["on the remote"])
    laptop.ok("lead", "review", "accept", finished)
    sync(laptop, cloud, laptop)

    for home, site, sent in (laptop, cloud, to_cloud), (cloud, laptop, to_laptop):
        for subject, task in sent.items():
            assert_whole(site.show(task), subject, home)
        (message,) = site.ok("api", "inbox", "--json").json["messages"]
        assert (message["id"], message["body"]) == (messages[site], MESSAGE)
        assert outbox(site) == []
        status = site.ok("lead", "status").json
        assert status["leaving"] == {} and [link["ok"] for link in status["services"]] == [True]
        log = site.ok("lead", "log").json["events"]
        events = Counter((event["event"], event.get("id")) for event in log)
        assert {events["send", task] for task in sent.values()} == {1}
        assert events["tell", messages[site]] == 1
    assert_reported(laptop.show(finished), ["claimed", "review", "done"])
    assert_reported(cloud.show(to_laptop["on the remote"]), ["claimed", "review"])
    assert cloud.show(finished)["status"] == "done"


def test_a_site_that_is_not_upgraded_never_does_the_old_text_of_an_edited_task(sites):
    laptop, cloud = sites.values()
    laptop.upgrade()
    crossed, urgent, at_home = (laptop.send("lead", "api@cloud", f"Old {n}") for n in range(3))
    laptop.ok("lead", "edit", at_home, "New before it left")
    sync(laptop, cloud)

    laptop.ok("lead", "edit", crossed, "New")
    for task in (urgent, at_home):
        laptop.ok("lead", "edit", task, "--priority", "high")
    sync(laptop)
    assert "1 bad parcel came" in cloud.run("lead", "link", "sync").out
    assert cloud.show(crossed)["status"] == "dead"
    sync(laptop)

    refused = laptop.show(crossed)
    assert refused["status"] == "dead"
    assert "cloud is too old to take an edited text" in refused["status_history"][-1]["note"]
    assert cloud.ok("api", "claim", urgent).json["body"] == "Old 1"
    assert cloud.ok("api", "claim", at_home).json["body"] == "New before it left"

    cloud.upgrade()
    laptop.ok("lead", "retry", crossed)
    sync(laptop, cloud)
    assert cloud.ok("api", "claim", crossed).json["body"] == "New"


def test_a_site_that_is_not_upgraded_gets_broadcasts_and_ignores_invitations(sites):
    laptop, cloud = sites.values()
    laptop.upgrade()
    laptop.ok("lead", "link", "invite")
    sent = laptop.ok("lead", "tell", "all@cloud", MESSAGE).json["id"]
    sync(laptop, cloud)

    for folder in ("lead", "api"):
        assert [m["id"] for m in cloud.ok(folder, "inbox", "--json").json["messages"]] == [sent]


def sync(*sites):
    for site in sites:
        site.ok("lead", "link", "sync")


def outbox(site):
    return list(site.mailbox.glob(".bridge/outbox/*"))


def send(site, other, subject):
    flags = ("--subject", subject, "--priority", "high", "--due", DUE, "--type", "bug", "--review")
    attached = ("--attach", site.home / "data.bin")
    return site.send("lead", f"api@{other.name}", body_of(subject), *flags, *attached)


def body_of(subject):
    return f"配置 {subject}\n\n---\nyes: no"


def tell(site, other):
    return site.ok("lead", "tell", f"api@{other.name}", MESSAGE).json["id"]


def report(site, task):
    (site.home / "result.bin").write_bytes(FILE[::-1])
    site.ok("api", "claim", task)
    site.ok("api", "note", task, NOTE)
    site.ok("api", "report", task, OUTCOME, "--attach", site.home / "result.bin")


def assert_whole(task, subject, home):
    expected = {
        "subject": subject,
        "source_role": f"product:lead@{home.name}",
        "target": "product:api",
        "type": "bug",
        "priority": "high",
        "due": DUE,
        "review": True,
    }
    assert {key: task.get(key) for key in expected} == expected
    assert task["body"].partition("\n\n## Outcome")[0] == body_of(subject)
    assert files_of(task)[0] == ("data.bin", FILE)


def assert_reported(task, moves):
    assert task["outcome_ref"] == OUTCOME
    assert [move["to"] for move in task["status_history"]] == moves
    assert [note["text"] for note in task["notes"]] == [NOTE]
    assert files_of(task) == [("data.bin", FILE), ("result.bin", FILE[::-1])]


def files_of(task):
    return [(path.name, path.read_bytes()) for path in map(Path, task["attachments"])]
