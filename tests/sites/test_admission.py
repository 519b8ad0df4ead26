"""Invitations and introductions, in every order in which the sites' rosters may cross."""

import json
import secrets
from pathlib import Path

import pytest
from support.sites import World

from postbox.config.links import Link
from postbox.links import inviting
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels import verifying, wire
from postbox.sites.parcels.identity import Identity
from postbox.sites.parcels.invitation import BadInvitation, Invitation, name_of
from postbox.sites.parcels.keyring import GivenInvitation

HOUR = 3_600_000


@pytest.fixture
def world(tmp_path, monkeypatch):
    return World.of(["laptop"], tmp_path, monkeypatch)


@pytest.fixture
def laptop(world):
    return world.sites["laptop"]


def invite(site, trusts_others=False):
    secret, expires_ms = secrets.token_hex(), site.clock.now_ms() + HOUR
    given = GivenInvitation("post", secret, expires_ms, trusts_others)
    with site.identity.changing() as keyring:
        keyring.invitations[name_of(secret)] = given
    site.sync()
    return Invitation(site.name, site.identity.key, secret, expires_ms, "git", "", False)


def ask(world, name, invitation, trusts_others=False):
    """Without the look at the link that `link join` takes first, as a racer or a cheat would."""
    site = world.sites.get(name) or world.add(name, trusted=False)
    site.coming += world.rosters.values()
    inviting.join(site.lead, site.link, invitation, 0, trusts_others)
    site.sync()
    return site


def joined(world, inviter, *names, trusts_others=True):
    sites = [ask(world, name, invite(inviter), trusts_others) for name in names]
    world.settle()
    return sites


def trusted(site):
    return Identity(str(site.directory)).trusted


def give_trust(site, **keys):
    verifying.trust(SiteStore(site.lead.context), site.identity, keys)


def test_the_joiner_trusts_nobody_until_it_is_accepted(world, laptop):
    cloud = ask(world, "cloud", invite(laptop))

    assert trusted(cloud) == {} and "laptop accepts this site" in cloud.sync().text
    world.settle()
    assert trusted(cloud) == {"laptop": laptop.identity.key}
    assert trusted(laptop) == {"cloud": cloud.identity.key}


def test_a_pending_join_outlasts_trust_in_its_key_but_not_a_withdrawal(world, laptop):
    first, second = invite(laptop), invite(laptop)
    cloud, runner = ask(world, "cloud", first), ask(world, "runner", second)
    cloud.trust(laptop), cloud.sync()
    give_trust(runner, laptop="")
    assert wire.unseal(world.rosters["cloud"]).content()["join"]
    world.settle()

    assert "cloud" in trusted(laptop) and trusted(runner) == {}


def test_the_second_to_use_an_invitation_is_refused_on_both_sides(world, laptop):
    invitation = invite(laptop)
    _, second = ask(world, "first", invitation), ask(world, "second", invitation)
    world.settle()

    assert list(trusted(laptop)) == ["first"] and trusted(second) == {}
    assert not (outcome := second.sync()).ok and "has been used already" in outcome.text

    joined(world, laptop, "second")
    assert list(trusted(second)) == ["laptop", "first"] and second.sync().ok


def test_the_inviters_clock_decides_that_it_has_expired(world, laptop):
    cloud = ask(world, "cloud", invite(laptop))
    laptop.clock.advance("61m")
    world.settle()

    assert trusted(laptop) == trusted(cloud) == {}
    assert "has expired" in cloud.sync().text


def test_a_reader_of_the_link_cannot_use_a_request_that_it_sees(world, laptop):
    invitation = invite(laptop)
    cloud = ask(world, "cloud", invitation)
    request = wire.unseal(world.rosters["cloud"]).payload.decode()
    for name in ("cloud", "reader"):
        reader = Identity.make(str(world.new_path("reader")), name)
        laptop.coming.insert(0, wire.seal(reader, "roster", "*", "roster", request))
    laptop.sync()

    assert trusted(laptop) == {"cloud": cloud.identity.key}
    assert invitation.secret.encode() not in b"".join(laptop.ever_sent + cloud.ever_sent)


@pytest.mark.parametrize("known", ["trusted", "withdrawn"])
def test_a_joiner_cannot_take_a_known_sites_name(world, laptop, known):
    joined(world, laptop, "cloud")
    if known == "withdrawn":
        give_trust(laptop, cloud="")
    before, invitation = trusted(laptop), invite(laptop)
    del world.sites["cloud"], world.rosters["cloud"]
    cheat = world.add("cheat", trusted=False)
    cheat.identity = Identity.make(str(cheat.directory), "cloud", may_rename=True)
    ask(world, "cheat", invitation)
    world.settle()

    assert trusted(laptop) == before and trusted(cheat) == {}
    assert "another site of this name" in cheat.sync().text


def test_only_an_invitation_made_after_a_withdrawal_brings_a_site_back(world, laptop):
    joined(world, laptop, "cloud")
    spare = invite(laptop)
    give_trust(laptop, cloud="")
    ask(world, "cloud", spare)
    world.settle()
    assert trusted(laptop) == {}

    joined(world, laptop, "cloud")
    assert list(trusted(laptop)) == ["cloud"]


def test_each_site_takes_the_inviters_word_only_if_its_own_user_says_so(world, laptop):
    [wary] = joined(world, laptop, "wary", trusts_others=False)
    cloud, runner = joined(world, laptop, "cloud", "runner")

    assert {*trusted(wary)} == {"laptop"}
    assert {*trusted(cloud)} == {"laptop", "wary", "runner"}
    assert {*trusted(runner)} == {"laptop", "wary", "cloud"}


def test_an_inviter_can_take_the_joiners_word_which_goes_only_one_step(world, laptop):
    cloud = ask(world, "cloud", invite(laptop, trusts_others=True))
    world.settle()
    [runner] = joined(world, cloud, "runner")
    [desk] = joined(world, laptop, "desk")

    assert {*trusted(laptop)} == {"cloud", "runner", "desk"}
    assert {*trusted(runner)} == {"cloud", "laptop"} and {*trusted(desk)} == {"cloud", "laptop"}


def test_mail_that_comes_before_its_senders_introduction_is_taken_in_the_same_pass(world, laptop):
    [cloud] = joined(world, laptop, "cloud")
    runner = ask(world, "runner", invite(laptop), trusts_others=True)
    laptop.sync(), runner.sync()
    task = runner.lead.send("web@cloud", "Hello")
    runner.sync()
    cloud.coming.reverse()

    assert cloud.sync().ok and cloud.web.claim_next().task.id == task.id


def test_a_withdrawal_outlasts_the_inviters_later_lists(world, laptop):
    cloud, _ = joined(world, laptop, "cloud", "runner")
    give_trust(cloud, runner="")
    joined(world, laptop, "desk")

    assert {*trusted(cloud)} == {"laptop", "desk"}
    assert not [agent for agent in cloud.lead.agents() if agent.address.endswith("@runner")]
    cloud.lead.send("web@runner", "Hello")
    assert "the trust in runner was withdrawn" in cloud.warnings[-1]
    give_trust(cloud, laptop="")
    world.settle()
    assert trusted(cloud) == {}


def test_a_withdrawal_by_an_earlier_release_counts_too(world, laptop):
    cloud, runner = joined(world, laptop, "cloud", "runner")
    path = Path(cloud.identity.path)
    settings = {**json.loads(path.read_text()), "former": [[runner.identity.key, "runner"]]}
    del settings["withdrawn"]
    path.write_text(json.dumps(settings))

    assert {*trusted(cloud)} == {"laptop"}


def test_what_the_inviter_withdraws_is_withdrawn_and_a_replay_does_not_undo_it(world, laptop):
    cloud, _ = joined(world, laptop, "cloud", "runner")
    earlier = world.rosters["laptop"]
    give_trust(laptop, runner="")
    world.settle()
    cloud.coming.append(earlier)
    cloud.sync()

    assert {*trusted(cloud)} == {"laptop"}


def test_a_key_that_was_trusted_directly_is_never_replaced(world, laptop):
    cloud, runner = joined(world, laptop, "cloud", "runner")
    cloud.trust(runner)
    other = Identity.make(str(world.new_path("other")), "runner")
    give_trust(laptop, runner=other.key)
    laptop.sync(), cloud.sync()

    assert other.key.encode() in world.rosters["laptop"]
    assert trusted(cloud)["runner"] == runner.identity.key


def test_an_invitation_survives_being_quoted_and_no_change_of_a_letter(laptop):
    invitation = invite(laptop)
    text = invitation.text(laptop.identity)
    lines = [text[at : at + 5] for at in range(0, len(text), 5)]
    pasted = [f"“{text}”.", text.upper(), f"```\npostbox link join {text} --site NAME\n```"]
    pasted += [joint.join(lines) for joint in ("\r\n> > ", "=\n", "\u200b", "-\n", "\n| ", "\xa0")]

    assert {Invitation.read(each) for each in pasted} == {invitation}
    for at, letter in enumerate(text):
        for change in {"a", "b", ""} - {letter}:
            with pytest.raises(BadInvitation):
                Invitation.read(text[:at] + change + text[at + 1 :])


@pytest.mark.parametrize(
    ("url", "shared"),
    [
        ("git@example.com:shop/mail.git", "git@example.com:shop/mail.git"),
        ("ssh://git:pw@example.com:22/~a/mail.git", "ssh://git@example.com:22/~a/mail.git"),
        ("https://token@example.com/mail.git?key=pw", "https://example.com/mail.git"),
        ("ext::sh", ""),
        ("evil://example.com/x", ""),
        ("-oProxyCommand=x:y", ""),
        ("ssh://-oProxyCommand=x/y", ""),
        ("ssh://%2doProxyCommand/y", ""),
        ("example.com:--upload-pack", ""),
        ("file:///srv/mail.git", ""),
        ("/srv/a:b", ""),
    ],
)
def test_only_a_hosts_url_without_its_login_is_shared(url, shared):
    link = Link("git", "git", url, None, {})

    assert inviting.load(link).url_to_share(link) == shared
