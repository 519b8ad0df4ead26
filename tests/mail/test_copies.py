"""A link copies the agents' talk to an address."""

import time

import pytest
from support.mail_site import ANN, letter, text_of

from postbox.desk import Desk
from postbox.links.mail import copies
from postbox.tasks.sending import ON_BEHALF

BOSS = "boss@example.com"


@pytest.fixture
def legal(unlinked):
    desk = Desk(unlinked.web.directory, identities=["legal"], durability="fast")
    desk.context.starts_due_work = False
    desk.register()
    return desk


def test_the_talk_about_one_task_is_one_thread(unlinked, legal):
    unlinked.web.tell("legal", "From before the link")
    site = unlinked.link(copy_to=BOSS.upper())
    task = site.web.send("legal", "May we?", subject="The contract")
    part = legal.send_with_fields("web", "Which one?", ON_BEHALF, {"delegated_by": task.id})
    legal.reply(task.id, "I am asking.")
    site.web.fail(site.web.claim(part.id).task_id, "No idea.")
    legal.report(legal.claim(task.id).task_id, "We **may**.")
    site.web.tell("legal", "Thanks")
    site.sync()
    site.sync()

    first, *thread, other = site.sent
    assert [text_of(mail).split("\n")[-1] for mail in site.sent] == [
        *("May we?", "Which one?", "I am asking.", "No idea.", "We **may**.", "Thanks")
    ]
    assert text_of(thread[-1]).startswith(f"Outcome of {task.id[-8:]}, from legal to web:")
    assert {mail.to for mail in site.sent} == {BOSS}
    assert {mail["Subject"] for mail in thread} == {"Re: The contract"}
    assert {mail["References"].split()[0] for mail in thread} == {first["Message-ID"]}
    assert thread[2]["In-Reply-To"] == thread[0]["Message-ID"]
    assert (thread[-1]["From"].addresses[0].display_name, other["In-Reply-To"]) == ("legal", None)


def test_peoples_mail_is_not_copied_and_a_reply_to_a_copy_starts_nothing(unlinked, legal):
    site = unlinked.link(copy_to=BOSS, allow="@example.com")
    site.answers(*site.takes(letter()))
    site.web.tell("legal", "Hello")
    site.sync()
    assert [mail.to for mail in site.sent] == [ANN, BOSS]

    assert site.takes(letter("Noted.", to=site.sent[1], From=BOSS)) == []
    assert site.web.inbox().messages == []


def test_an_address_gets_nothing_from_before_it_was_set(site, legal):
    for address in (None, BOSS, ANN, None, ANN):
        site.web.tell("legal", f"Said before {address}, {len(site.sent)}")
        site.edit(copy_to=address)
        site.sync()
        site.web.tell("legal", f"Said to {address}, {len(site.sent)}")
        site.sync()

    said = [text_of(mail).split("\n")[-1] for mail in site.sent]
    assert said == [f"Said to {to}, {n}" for n, to in enumerate((BOSS, ANN, ANN))]


def test_copies_wait_for_the_server_and_for_the_next_day(unlinked, legal, monkeypatch):
    monkeypatch.setattr(copies, "MAX_A_DAY", 2)
    site = unlinked.link(copy_to=BOSS)
    for number in range(3):
        site.web.tell("legal", f"Number {number}")
    for refusal in ("451 4.7.1 Try later", "550 5.4.5 Daily user sending limit exceeded"):
        site.account.refusals[BOSS] = refusal
        assert refusal in site.run("link", "sync").out
    site.account.refusals.clear()

    assert "2 have gone in a day" in site.sync() and len(site.sent) == 2
    later = time.time_ns() + 25 * 3600 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    site.sync()

    assert [mail["Subject"] for mail in site.sent] == [f"Number {n}" for n in range(3)]


@pytest.mark.parametrize(
    ("flags", "said"),
    [({"copy_to": "@example.com"}, "with --copy-to"), ({"late_after": "soon"}, "not a duration")],
)
def test_a_slip_in_the_flags_is_named(unlinked, flags, said):
    assert said in unlinked.try_link(**flags).refused(2)
