"""People ask by mail, and are asked by mail."""

import os
import time
from pathlib import Path

import pytest
from support.mail_site import ANN, MailSite, files_of, letter, text_of

from postbox import UnknownTarget, WaitTimeout

BOB = "bob@example.net"


def test_a_mail_is_a_task_and_its_outcome_is_the_reply(site, tmp_path):
    request = letter("Sum these.", Subject="Größe prüfen", files=[("in.csv", b"1,2\r\n")])
    [task] = site.takes(request)
    (result := tmp_path / "Summe für März.txt").write_bytes(b"3\n")

    reply = site.answers(task, "It is 3.\n.\nGrüße", attach=[result])

    assert (task.source, task.subject, task.body) == (f"mail:{ANN}", "Größe prüfen", "Sum these.")
    assert task.envelope.fields["sender_zone"] == "+02:00"
    assert [Path(path).read_bytes() for path in task.attachments] == [b"1,2\r\n"]
    assert (reply.to, reply["Subject"]) == (ANN, "Re: Größe prüfen")
    assert reply["In-Reply-To"] == request["Message-ID"]
    assert reply["References"].split() == [request["Message-ID"], reply["Message-ID"]]
    assert reply["Auto-Submitted"] == "auto-replied"
    assert (text_of(reply), files_of(reply)) == ("It is 3.\n.\nGrüße", {result.name: b"3\n"})
    assert site.takes() == [] and len(site.sent) == 1


def test_a_failure_and_a_later_success_are_both_told(site):
    [task] = site.takes(letter())
    site.web.fail(task.id, "The model is overloaded.")
    site.sync()
    site.web.retry(task.id)

    site.answers(site.web.claim(task.id).task, "Now it worked.")

    failure, success = site.sent
    assert text_of(failure) == "This could not be done.\n\nThe model is overloaded."
    assert text_of(success) == "Now it worked."
    assert failure["Message-ID"] != success["Message-ID"]


def test_a_question_goes_out_and_only_its_first_answer_reaches_the_worker(site):
    [task] = site.takes(letter())
    question = site.web.reply(task.id, "Which month?")
    site.sync()
    with pytest.raises(WaitTimeout):
        site.web.wait_for_answer(question.id, timeout=0)
    quoted = (
        "March:\n\n    3\n\nAm 01.09.2026 um 09:05 schrieb web <a@example.org>:\n> Which month?"
    )
    answer = letter(quoted, to=site.sent[0])

    assert site.takes(answer) == []
    [more] = site.takes(letter("And April.", to=site.sent[0]))

    [got] = site.web.wait_for_answer(question.id, timeout=0)
    assert (got.reply.source, got.reply.body) == (f"mail:{ANN}", "March:\n\n    3")
    assert Path(got.reply.attachments[0]).read_text() == quoted
    assert (more.body, more.envelope.fields["conversation"]) == ("And April.", task.id)
    assert site.answers(task)["In-Reply-To"] == answer["Message-ID"]


def test_follow_ups_name_the_first_task_and_stay_with_its_agent(unlinked):
    site = unlinked.link(to="lead,web")
    request = letter(To=site.account.address.replace("@", "+web@"))
    [first] = site.takes(request, letter("This one is for the first agent."))

    [second] = site.takes(again := letter("More.", to=site.answers(first)))
    [third] = site.takes(letter("Yet more.", to=site.answers(second)))

    assert [task.envelope.fields.get("conversation") for task in (first, second, third)] == [
        *(None, first.id, first.id)
    ]
    thread = [request["Message-ID"], site.sent[0]["Message-ID"], again["Message-ID"]]
    assert site.sent[1]["References"].split() == [*thread, site.sent[1]["Message-ID"]]
    assert site.web.status().counts["ready"] == 1


def test_a_scheduled_tasks_outcome_is_mailed_only_to_one_who_is_allowed(site):
    for person in (ANN, BOB):
        site.web.send("web", f"Remind {person}", source=f"mail:{person}", session="schedule-1")
        site.web.report(site.web.claim_next().task_id, "It is time.")

    assert f"did not reach {BOB}: no mail link may write there" in site.sync(code=1)
    assert [(mail.to, mail["Subject"]) for mail in site.sent] == [(ANN, f"Remind {ANN}")]
    site.sync()


def test_a_task_for_a_person_is_done_by_their_reply(unlinked):
    site = unlinked.link(write_to=BOB)
    task = site.web.send(f"Mail:{BOB.upper()}", "Approve the refund?", review=True)
    site.sync()
    forged = letter("Approved!", to=site.sent[0], From="eve@example.net")

    assert site.takes(forged, letter("Maybe.", to=site.sent[0], From=BOB)) == []
    site.web.reject(task.id, "Yes or no?")
    site.sync()
    site.takes(letter("Yes.", to=site.sent[1], From=BOB, files=[("signed.pdf", b"%PDF")]))

    assert "Yes or no?" in text_of(site.sent[1])
    assert site.sent[0]["Message-ID"] in site.sent[1]["References"]
    task = site.web.show(task.id)
    assert (task.outcome, Path(task.attachments[0]).name) == ("Yes.", "signed.pdf")
    assert site.takes(letter("Now do a thing for me.", From=BOB)) == []


def test_an_answer_to_a_withdrawn_task_reaches_its_sender_as_a_message(site):
    task = site.web.send(f"mail:{ANN}", "Lunch?")
    site.sync()
    site.web.cancel(task.id)

    assert site.takes(letter("Gladly.", to=site.sent[0])) == []
    assert [message.body for message in site.web.inbox().messages] == ["Gladly."]


def test_a_task_for_a_person_waits_for_its_blocker(site):
    blocker = site.web.send("web", "First this")
    site.web.send(f"mail:{ANN}", "Then that", after=[blocker.id])
    site.sync()
    assert site.sent == []

    assert site.answers(site.web.claim(blocker.id).task)["Subject"] == "Then that"


def test_nothing_in_the_mailbox_can_make_it_write_to_others(site, tmp_path):
    task = site.web.send(f"mail:{BOB}", "Buy now")
    message = site.web.tell(f"mail:{BOB}", "Buy now")
    [asked] = site.takes(letter(Reply_To=BOB, Cc=BOB))
    (secret := tmp_path / "secret").write_text("private")
    [path] = site.web.report(asked.id, "Here.", attach=[secret]).attachments
    os.unlink(path)
    os.symlink(secret, path)
    site.sync()

    [reply] = site.sent
    assert (reply.to, files_of(reply), text_of(reply)) == (ANN, {}, "Here.\n\n[Missing: secret]")
    assert "no mail link may write there" in site.web.show(task.id).history[-1]["note"]
    assert "not delivered" in site.web.wait_for_answer(message.id, timeout=0)[0].reply.body


def test_a_subject_cannot_add_a_header(site):
    site.web.send(f"mail:{ANN}", "x", subject=f"=?utf-8?q?a=0D=0ABcc:_{BOB}?=")
    site.sync()

    assert site.sent[0]["Bcc"] is None and "Bcc:_" in site.sent[0]["Subject"]


def test_an_address_without_its_prefix_is_refused_with_it(site):
    with pytest.raises(UnknownTarget, match=f"Did you mean mail:{ANN}"):
        site.web.send(ANN, "Lunch?")


def _report_of(mail, action):
    return (
        b"Return-Path: <>\nFrom: Mail Delivery System <MAILER-DAEMON@example.org>\n"
        b"Subject: Delivery Status Notification\n"
        b"Content-Type: multipart/report; report-type=delivery-status; boundary=b\n\n"
        b"--b\n\nSee below.\n--b\nContent-Type: message/delivery-status\n\n"
        b"Reporting-MTA: dns; example.org\n\nAction: %b\nStatus: 5.1.1\n"
        b"Diagnostic-Code: smtp; 550 5.1.1 No such\n  user here\n\n"
        b"--b\nContent-Type: message/rfc822\n\n%b\n--b--\n" % (action, mail.data)
    )


def test_a_bounce_fails_its_task_and_a_delay_or_a_holiday_notice_does_not(site):
    task = site.web.send(f"mail:{ANN}", "Lunch?")
    site.sync()
    [mail] = site.sent
    away = letter("I am away.", to=mail, Return_Path="<>", Auto_Submitted="auto-replied")

    assert site.takes(_report_of(mail, b"delayed"), away) == []
    assert site.web.show(task.id).state == "claimed"
    assert site.takes(_report_of(mail, b"failed")) == []

    dead = site.web.show(task.id)
    assert dead.state == "dead"
    assert dead.history[-1]["note"].endswith("550 5.1.1 No such user here")
    assert site.sent == [mail]


def test_a_plain_bounce_of_a_question_ends_the_workers_wait(site):
    [task] = site.takes(letter())
    question = site.web.reply(task.id, "Which month?")
    site.sync()

    site.takes(b"From: MAILER-DAEMON\nSubject: failure\n\n552 Mailbox full\n\n" + site.sent[0].data)

    [answer] = site.web.wait_for_answer(question.id, timeout=0)
    assert answer.reply.body == f"The mail to {ANN} was not delivered: 552 Mailbox full"


def test_one_refused_recipient_holds_up_no_other(unlinked):
    site = unlinked.link(write_to="@example.net")
    site.account.refusals = {BOB: "451 4.7.1 Try later", "gone@example.net": "550 5.1.1 Unknown"}
    _, gone, _ = (site.web.send(f"mail:{to}", "Hi") for to in (BOB, "gone@example.net", ANN))

    assert "will be retried: 451" in site.sync(code=1)
    site.account.refusals = {}
    site.sync()

    assert [mail.to for mail in site.sent] == [ANN, BOB]
    assert site.web.show(gone.id).history[-1]["note"].endswith("550 5.1.1 Unknown")


def test_an_outcome_goes_without_files_that_the_server_will_not_take(site, tmp_path):
    [task] = site.takes(letter())
    (film := tmp_path / "film.mp4").write_bytes(bytes(9_000_000))

    reply = site.answers(task, "Here.", attach=[film])

    assert text_of(reply) == "Here.\n\n[Too large to mail: film.mp4]"


def test_each_of_two_accounts_answers_its_own_mail(site, mail_context, tmp_path):
    other = MailSite(Path(site.web.directory).parent, mail_context.account())
    other.link(name="second", write_to=BOB)
    [task] = other.takes(letter())
    site.web.send(f"mail:{BOB}", "Lunch?")

    other.answers(task)

    assert (site.sent, sorted(mail.to for mail in other.sent)) == ([], [ANN, BOB])


def test_after_a_week_a_message_is_put_away_and_a_task_is_mailed_again(site, monkeypatch):
    site.web.send(f"mail:{ANN}", "Lunch?")
    message = site.web.tell(f"mail:{ANN}", "For your information")
    site.sync()
    assert site.web.receipts(message.id) == {f"mail:{ANN}": "read"}

    later = time.time_ns() + 8 * 86400 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    site.web.sweep()
    site.sync()

    assert site.web.receipts(message.id) == {f"mail:{ANN}": "acknowledged"}
    assert [mail["Subject"] for mail in site.sent[2:]] == ["Re: Lunch?"]
