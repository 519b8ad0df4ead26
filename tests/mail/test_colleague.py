"""What a person gets besides the bare outcome: HTML, Cc, status reports and word of a delay."""

import time

import pytest
from support.mail_site import ANN, files_of, html_of, letter, text_of

from postbox.links.mail import loops
from postbox.talk.people import MAX_STATUS_REPORTS, People
from postbox.tasks.delegating import Delegation
from postbox.tasks.postponing import postpone
from postbox.tasks.sending import ON_BEHALF

BOB, EVE = "bob@example.com", "eve@example.net"


@pytest.fixture
def site(unlinked):
    return unlinked.link(allow="@example.com")


@pytest.fixture
def minutes_pass(monkeypatch):
    def advance(minutes):
        before = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: before() + minutes * 60 * 10**9)

    return advance


def _reports(site, task, text):
    return People(site.web.context).report_status(site.web.reader(None), task, text)


def test_markdown_is_also_sent_as_html_that_loads_and_runs_nothing(site, tmp_path):
    text = (
        "**Größe** of `__init__.py`\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"
        '<img src="https://x.example/1"> ![y](https://x.example/2) [z](javascript:alert(1))'
    )
    (file := tmp_path / "sum.txt").write_text("3")
    marked, bare = site.takes(letter(), letter())

    reply = site.answers(marked, text, attach=[file])

    html = html_of(reply)
    assert "<strong>Größe</strong>" in html and "<td>2</td>" in html and "&lt;img" in html
    assert "<img" not in html and 'href="javascript' not in html
    assert (text_of(reply), files_of(reply)) == (text, {"sum.txt": b"3"})
    assert site.answers(bare, "2*3*4 is 24.\n\nBye").get_content_type() == "text/plain"


@pytest.mark.parametrize(
    ("note", "said"),
    [("it was stopped (timeout)", "It was stopped (timeout)."), ("ls: **no**", "ls: **no**")],
)
def test_the_reason_for_a_failure_is_a_sentence_unless_it_is_output(site, note, said):
    [task] = site.takes(letter())
    site.web.fail(task.id, note)
    site.sync()

    assert (text_of(site.sent[0]), html_of(site.sent[0])) == (
        f"This could not be done.\n\n{said}",
        None,
    )


def test_those_in_cc_get_the_answer_if_they_are_allowed_and_can_reply_to_all(site):
    [task] = site.takes(letter(To=site.account.address, Cc=f"Bob <{BOB.upper()}>, {EVE}"))
    reply = site.answers(task)

    [more] = site.takes(letter("And May?", to=reply, From=BOB, To=reply["From"], Cc=ANN))

    assert (reply.recipients, reply["To"], reply["Cc"]) == ([ANN, BOB], ANN, BOB)
    assert (more.source, more.envelope.fields["conversation"]) == (f"mail:{BOB}", task.id)
    assert site.answers(more).recipients == [BOB, ANN]


def test_the_field_cannot_copy_in_one_whom_the_link_does_not_allow(site):
    cc = [EVE, f"x@example.com\r\nBcc: {BOB}", site.account.address, ANN, BOB, BOB]
    site.web.send_with_fields("web", "Hi", {**ON_BEHALF, "source": f"mail:{ANN}"}, {"cc": cc})
    site.web.send_with_fields(f"mail:{ANN}", "Lunch?", ON_BEHALF, {"cc": [BOB]})

    site.answers(site.web.claim_next().task)

    assert [mail.recipients for mail in site.sent] == [[ANN], [ANN, BOB]]


def test_one_who_is_dropped_from_cc_in_an_answer_does_not_get_the_outcome(site):
    [task] = site.takes(letter(Cc=BOB))
    site.web.reply(task.id, "Which salary?")
    site.sync()
    site.takes(letter("Between us: Bob's.", to=site.sent[0]))

    assert (site.sent[0].recipients, site.answers(task).recipients) == ([ANN, BOB], [ANN])


@pytest.mark.parametrize("stage", ["recipient", "data"])
def test_a_refused_cc_does_not_hold_up_the_answer(site, stage):
    [task] = site.takes(letter(Cc=BOB))
    if stage == "data":
        site.account.refuses = lambda recipients: BOB in recipients and "554 Not verified"
    else:
        site.account.refusals[BOB] = "550 5.1.1 Unknown"

    assert site.answers(task).recipients == [ANN]
    assert f"did not reach {BOB} in Cc" in site.web.services()[0].text


def test_nothing_goes_to_cc_while_the_person_is_put_off(site):
    [task] = site.takes(letter(Cc=BOB))
    site.account.refusals[ANN] = "451 4.7.1 Try later"
    site.web.report(task.id, "Done that.")
    site.sync(code=1)

    assert site.sent == []


@pytest.mark.parametrize("failed", [ANN, BOB])
@pytest.mark.parametrize(
    "bounce",
    [
        "\nSee below.\n\nFinal-Recipient: rfc822; {other}\nAction: delivered\n\n"
        "Final-Recipient: rfc822; {failed}\nAction: failed\nDiagnostic-Code: smtp; 550 Gone\n\n",
        "X-Failed-Recipients: {failed}\n\n550 Gone\n\n",
        "\n<{failed}>:\n550 Gone\n\n--- Below this line is a copy of the message.\n\n",
    ],
    ids=["report", "header", "prose"],
)
def test_only_the_persons_own_bounce_ends_the_wait_for_their_answer(site, bounce, failed):
    [task] = site.takes(letter(Cc=BOB))
    site.web.reply(task.id, "Which month?")
    site.sync()
    text = bounce.format(failed=failed, other=ANN if failed == BOB else BOB)

    site.takes(f"From: MAILER-DAEMON\n{text}".encode() + site.sent[0].data)

    told = [message.body for message in site.web.inbox().messages]
    assert told == [f"The mail to {ANN} was not delivered: 550 Gone"] * (failed == ANN)


def test_a_few_status_reports_are_mailed_and_a_reply_to_one_is_a_task(site):
    [task] = site.takes(request := letter())
    own = site.web.send("web", "Not from a person")

    mailed = [_reports(site, task, f"Step {n}") for n in (0, *range(MAX_STATUS_REPORTS + 1))]
    site.sync()
    assert not _reports(site, own, "Step 0")
    site.web.cancel(own.id)
    [more] = site.takes(letter("Add April.", to=site.sent[0]))

    assert mailed == [True, False, *[True] * (MAX_STATUS_REPORTS - 1), False]
    assert sorted(map(text_of, site.sent)) == [f"Step {n}" for n in range(MAX_STATUS_REPORTS)]
    assert site.sent[0]["In-Reply-To"] == request["Message-ID"]
    assert (more.body, more.envelope.fields["conversation"]) == ("Add April.", task.id)


def test_status_reports_do_not_multiply_the_mail_of_an_unmarked_responder(site, monkeypatch):
    monkeypatch.setattr(loops, "MAX_ROUNDS", 5)
    site.account.on_sent = lambda mail: site.deliver(letter(to=mail))
    site.deliver(letter())
    for _ in range(8):
        site.run("link", "sync")
        while claim := site.web.claim_next():
            _reports(site, claim.task, "Working on it")
            site.web.report(claim.task_id, "Thank you.")

    # Two mails make four, and those eight. Counted by rounds, it would go on to 32 and 64.
    assert len(site.sent) == 2 + 4 + 8 + 2


def test_those_in_cc_are_not_blamed_when_the_sender_is_refused(site):
    [task] = site.takes(letter(Cc=BOB))
    site.account.refusals[ANN] = "550 5.1.1 Unknown"
    site.web.report(task.id, "Done")

    said = site.sync(code=1)

    assert ANN in said and BOB not in said


def test_word_of_a_delay_that_could_not_leave_in_time_is_dropped(site, minutes_pass):
    site.deliver(letter())
    site.sync()
    site.account.refusals[ANN] = "550 5.4.5 Daily user sending limit exceeded"
    minutes_pass(11)
    site.sync(code=1)
    site.account.refusals.clear()

    site.answers(site.web.claim_next().task)

    assert [text_of(mail) for mail in site.sent] == ["Done that."]


def test_word_goes_once_when_nobody_takes_a_task_up(unlinked, minutes_pass):
    site = unlinked.link(to="lead,web")
    site.deliver(request := letter(To=site.account.address.replace("@", "+web@")))
    site.sync()
    minutes_pass(5)
    site.sync()
    assert site.sent == []

    for _ in range(2):
        minutes_pass(6)
        site.sync()

    [word] = site.sent
    assert "delayed: no agent has been free" in text_of(word)
    assert word["In-Reply-To"] == request["Message-ID"]
    assert len(site.takes(letter("It is urgent.", to=word))) == 2


@pytest.mark.parametrize("by_coworker", [False, True])
def test_word_of_trouble_does_not_say_what_it_is(site, minutes_pass, by_coworker):
    [task] = site.takes(letter())
    if by_coworker:
        part = site.web.send("web", "A part")
        Delegation(site.web.context, task.holder).rest(task.id, [part.id], None)
    else:
        part = site.web.release(task.id)
    minutes_pass(11)
    held = site.web.claim(part.id)
    postpone(site.web.context, part.id, held.session, "refused the key sk-123", 60_000, False)
    site.sync()

    [word] = site.sent
    assert "run into a problem" in text_of(word) and b"sk-123" not in word.data


def test_no_word_goes_for_what_waits_on_purpose_or_is_being_done(site, minutes_pass):
    snoozed, delegated, busy = site.takes(letter(), letter(), letter())
    delegation, part = Delegation(site.web.context, busy.holder), site.web.send("web", "A part")
    site.web.claim(part.id, ttl="1h")
    delegation.rest(snoozed.id, [], site.web.now_ms() + 15 * 60_000)
    delegation.rest(delegated.id, [part.id], None)
    site.web.send("web", "Remind her", source=f"mail:{ANN}", session="schedule-1")
    minutes_pass(12)
    site.sync()
    minutes_pass(5)
    site.web.report(part.id, "Done.")
    site.sync()
    assert site.sent == []

    site.edit(late_after="never")
    minutes_pass(11)
    site.sync()
    assert site.sent == []
    site.edit(late_after="10m")
    site.sync()
    assert len(site.sent) == 2
