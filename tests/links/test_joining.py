"""Machines that are joined by invitations, with real commands, git and nats-server."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import permutations

import pytest
from support.machines import Machine
from support.nats_servers import Server
from support.parts import require
from support.sites import World
from support.waiting import eventually

from postbox.sites.parcels.identity import Identity
from postbox.sites.parcels.invitation import Invitation

# Each machine's git settings lead from this URL to the remote's folder.
GIT_URL = "https://127.0.0.1:1/mail.git"


class Network:
    def __init__(self, root, kind, url):
        self.root, self.kind, self.url = root, kind, url

    def machine(self, name):
        machine = Machine(self.root, name)
        settings = f'[url "{self.root}/"]\ninsteadOf = https://127.0.0.1:1/\n'
        settings += (
            'insteadOf = https://ann:s3cr3t@127.0.0.1:1/\n[protocol "ext"]\nallow = always\n'
        )
        (machine.home / ".gitconfig").write_text(settings)
        return machine

    def invite(self, machine, *flags):
        words = (self.kind, self.url, "--site", machine.name, *flags)
        return machine.ok("lead", "link", "invite", *words).json["invitation"]


@pytest.fixture
def git(tmp_path):
    subprocess.run([require("git"), "init", "-q", "--bare", tmp_path / "mail.git"], check=True)
    return Network(tmp_path, "git", GIT_URL)


@pytest.fixture(params=["git", "nats"])
def network(request, tmp_path):
    if request.param == "git":
        return request.getfixturevalue("git")
    return Network(tmp_path, "nats", request.getfixturevalue("server").url)


def join(machine, invitation, *flags, site=None, **more):
    words = ("link", "join", invitation, *flags, "--site", site or machine.name)
    return machine.run("lead", *words, **more)


def keys(machine):
    return machine.run("lead", "link", "verify").json


def is_untouched(machine):
    return not list(machine.home.glob(".config/postbox/mailboxes/*/[sl]i*.json"))


def test_three_sites_are_joined_by_one_command_on_each_side(network):
    machines = laptop, cloud, runner = [network.machine(n) for n in ("laptop", "cloud", "runner")]
    first = network.invite(laptop)
    assert join(cloud, first, "--trust-others").code == 0
    second = laptop.ok("lead", "link", "invite").json["invitation"]
    quoted = "".join(f"> {second[at : at + 60]}\r\n" for at in range(0, len(second), 60))
    assert join(runner, "-", "--trust-others", stdin=f"Ann wrote:\r\n{quoted}Bye 0").code == 0

    for machine in (laptop, cloud, runner):
        machine.sync()
    sent = {
        (home, there): home.send("lead", f"web@{there.name}", f"From {home.name}")
        for home, there in permutations(machines, 2)
    }
    for machine in (*machines, laptop, cloud):
        machine.sync()
    for (_, there), task in sent.items():
        there.ok("web", "claim", task)
        there.ok("web", "report", task, f"Done by {there.name}")
    for machine in (*machines, laptop, cloud):
        machine.sync()

    for (home, there), task in sent.items():
        assert home.ok("lead", "show", task).json["outcome_ref"] == f"Done by {there.name}"
    assert keys(laptop)["origins"] == {"cloud": {"how": "invited"}, "runner": {"how": "invited"}}
    by_laptop = {"how": "introduced", "by": "laptop"}
    assert keys(cloud)["origins"] == {"laptop": {"how": "inviter"}, "runner": by_laptop}
    assert "by way of laptop" in runner.terminal("lead", "link", "verify")


def test_running_watches_accept_and_introduce_a_new_site(tmp_path, fleet, server):
    network = Network(tmp_path, "nats", server.url)
    laptop, cloud, runner = map(network.machine, ("laptop", "cloud", "runner"))
    join(cloud, network.invite(laptop), "--trust-others")
    fleet.watch(laptop), fleet.watch(cloud)
    eventually(lambda: keys(cloud)["trusted"])

    join(runner, network.invite(laptop), "--trust-others")
    fleet.watch(runner)
    task = runner.send("lead", "web@cloud", "Hello")

    assert cloud.ok("web", "claim", "--next", "--timeout", "100s").json["id"] == task


def test_a_join_is_completed_by_ordinary_work(git):
    laptop, cloud = git.machine("laptop"), git.machine("cloud")
    join(cloud, git.invite(laptop))

    task = laptop.send("lead", "web@cloud", "Hello")

    assert cloud.ok("web", "claim", "--next", "--timeout", "100s").json["id"] == task


def test_what_the_joiner_sends_before_it_is_accepted_leaves_by_itself(git):
    laptop, cloud = git.machine("laptop"), git.machine("cloud")
    join(cloud, git.invite(laptop))
    contact = cloud.mailbox / ".bridge/links/git/contact.parcel"
    contacts = {contact.stat().st_mtime_ns}

    assert "laptop has yet to accept" in cloud.run("lead", "tell", "all@laptop", "Hi").refused(2)
    assert "laptop has yet to accept" in cloud.ok("lead", "tell", "all@all", "Hi").err
    sent = cloud.ok("lead", "send", "web@laptop", "Hello")
    assert "laptop has yet to accept" in sent.err
    # Only a runner that has stayed for the join makes a second sync.
    eventually(lambda: contacts.add(contact.stat().st_mtime_ns) or len(contacts) > 2)

    assert laptop.ok("web", "claim", "--next", "--timeout", "100s").json["id"] == sent.json["id"]


def test_an_invitation_that_is_used_twice_adds_nothing(network):
    laptop, cloud, late = map(network.machine, ("laptop", "cloud", "late"))
    invitation = network.invite(laptop)
    join(cloud, invitation)

    assert "used already" in join(late, invitation).refused(2)
    laptop.sync()
    again = join(late, invitation)

    assert "used already" in again.refused(2) and again.json["reason"] == "bad-invitation"
    assert is_untouched(late) and list(keys(laptop)["trusted"]) == ["cloud"]


@pytest.mark.parametrize("names", [("one", "two"), ("same", "same")])
def test_of_two_machines_that_use_an_invitation_at_once_one_is_trusted(network, names):
    laptop, *racers = map(network.machine, ("laptop", "one", "two"))
    invitation = network.invite(laptop)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda machine, name: join(machine, invitation, site=name), racers, names))
    for machine in (*racers, laptop, *racers):
        machine.run("lead", "link", "sync")

    trusting = [found for found in map(keys, racers) if found.get("trusted")]
    assert [{found["site"]: found["key"]} for found in trusting] == [keys(laptop)["trusted"]]


def test_the_loser_of_a_race_for_a_name_leaves_the_winners_roster(network, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    link = network.kind, network.url.replace(GIT_URL, str(tmp_path / "mail.git"))
    winner, loser = (World(tmp_path / each, *link).add("same") for each in ("one", "two"))

    with closing(loser.route()) as route:
        send = route.carrier.send
        monkeypatch.setattr(route.carrier, "send", lambda *each: (winner.sync(), send(*each)))
        assert route.sync().error

    assert "called same too" in loser.try_to_sync().text and winner.sync().ok


def test_a_name_that_is_taken_is_refused_and_spends_nothing(network):
    laptop, cloud, new = map(network.machine, ("laptop", "cloud", "new"))
    join(cloud, network.invite(laptop))
    invitation = network.invite(laptop)

    for name in ("laptop", "cloud"):
        assert f"called {name} already" in join(new, invitation, site=name).refused(2)
    assert is_untouched(new)
    assert join(new, invitation).code == 0


def test_an_expired_altered_or_forged_invitation_adds_nothing(git, monkeypatch):
    laptop, cloud = git.machine("laptop"), git.machine("cloud")
    good = git.invite(laptop)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(cloud.home / "stranger"))
    stranger, mark = Identity.make(str(git.root), "laptop"), git.root / "ran"

    def forged(**changes):
        return replace(Invitation.read(good), key=stranger.key, **changes).text(stranger)

    cases = {
        git.invite(laptop, "--ttl", "1ms"): "has expired",
        good[:50] + ("b" if good[50] == "a" else "a") + good[51:]: "was altered",
        good[:-30]: "only a part",
        forged(): "with the invitation's key is on that link",
        forged(url=f"ext::touch {mark}"): "names no host",
        forged(url=str(git.root / "mail.git")): "names no host",
        forged(kind="webhook"): "unknown kind",
    }
    for invitation, cause in cases.items():
        assert cause in join(cloud, invitation).refused(2)

    assert is_untouched(cloud) and not mark.exists()
    assert "this mailbox made" in join(laptop, good).refused(2)


def test_a_login_or_a_path_is_for_the_joiner_to_give(git, fleet, tmp_path):
    server = fleet.serve(Server(tmp_path / "server", "authorization { token: s3cr3t }"))
    cases = [
        ("git", GIT_URL.replace("//", "//ann:s3cr3t@"), GIT_URL, 0),
        ("git", str(tmp_path / "mail.git"), "", 2),
        ("nats", server.url.replace("//", "//s3cr3t@"), server.url, 1),
    ]
    for number, (kind, url, carried, code) in enumerate(cases):
        inviter, joiner = git.machine(f"inviter{number}"), git.machine(f"joiner{number}")
        ran = inviter.ok("lead", "link", "invite", kind, url, "--site", inviter.name)
        invitation = ran.json["invitation"]

        assert Invitation.read(invitation).url == carried and "s3cr3t" not in ran.out
        assert join(joiner, invitation).code == code
        assert not code or join(joiner, invitation, url).code == 0


def test_a_remote_that_is_down_leaves_no_link_behind(git):
    laptop = git.machine("laptop")

    assert "fetch failed" in laptop.run("lead", "link", "invite", "git", "absent.git").refused(1)
    assert is_untouched(laptop)


def test_trust_by_way_of_a_site_is_given_and_withdrawn_later(git):
    laptop, cloud, runner = map(git.machine, ("laptop", "cloud", "runner"))
    for machine in (cloud, runner):
        join(machine, git.invite(laptop))
    laptop.sync(), cloud.sync()
    assert list(keys(cloud)["trusted"]) == ["laptop"]

    given = cloud.ok("lead", "link", "verify", "--trust-via", "laptop").json
    withdrawn = cloud.ok("lead", "link", "verify", "--no-trust-via", "laptop").json
    cloud.sync()

    assert (list(given["trusted"]), given["trusts_via"]) == (["laptop", "runner"], ["laptop"])
    assert list(withdrawn["trusted"]) == list(keys(cloud)["trusted"]) == ["laptop"]


def test_a_removed_link_takes_its_invitations_with_it(git):
    laptop = git.machine("laptop")
    git.invite(laptop)

    laptop.ok("lead", "link", "remove")

    assert json.loads((laptop.private / "site.json").read_text())["invitations"] == {}


def test_a_slip_gets_one_line(git):
    laptop = git.machine("laptop")
    cases = {
        "invite": "has no git or NATS link",
        "invite mail imaps://127.0.0.1": "only a git or a NATS link",
        "invite git x --ttl 8d": "up to 7 days",
        "join": "no invitation",
        "join - -": "only one thing",
        "list --trust-others": "--trust-others is for link invite and join",
        "sync --print-unit": "link sync --watch --print-unit",
        "log": "needs one git link",
    }
    for line, cause in cases.items():
        assert cause in laptop.run("lead", "link", *line.split()).refused(2)
