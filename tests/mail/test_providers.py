"""SMTP servers that replace Message-IDs, limit what an account may send, and refuse mail."""

import ssl
import time

import pytest
from support.mail_site import ANN, letter, text_of
from support.post_office import post_office

from postbox.config.links import read_links
from postbox.links.mail import kind
from postbox.model.names import short_id

BOB = "bob@example.net"
OUTLOOK = ("<{}@PN3.PROD.OUTLOOK.COM>", "250 2.0.0 OK <{}@PN3.PROD.OUTLOOK.COM> [Hostname=PN3]")
SES = ("<0100-{}-000000@eu-west-1.amazonses.com>", "250 Ok 0100-{}-000000")
SILENT = ("<{}@relay.example.org>", "250 2.0.0 Queued")
GMAIL_LIMIT = "550 5.4.5 Daily user sending limit exceeded."
MICROSOFT_LIMIT = "554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException"
SES_LIMIT = "454 Throttling failure: Daily message quota exceeded"


class Quota:
    def __init__(self, site, left, refusal=GMAIL_LIMIT):
        self.left, self.refusal, self.refused = left, refusal, 0
        site.account.refuses = self

    def __call__(self, recipients):
        if self.left:
            self.left -= 1
            return None
        self.refused += 1
        return self.refusal


def _status(site):
    [service] = [each for each in site.web.services() if each.kind == "mail"]
    return service


@pytest.mark.parametrize(
    ("rewrites", "refusal"), [(OUTLOOK, MICROSOFT_LIMIT), (SES, SES_LIMIT), (SILENT, GMAIL_LIMIT)]
)
def test_every_question_finds_its_answer_and_no_outcome_is_dropped(unlinked, rewrites, refusal):
    site = unlinked.link(write_to=BOB)
    site.account.rewrites, quota = rewrites, Quota(site, 0, refusal)
    # Some clients keep only the id of the mail that they answer. The server must then name it.
    headers = {} if rewrites is SILENT else {"References": None}

    def send_over_days(total):
        while len(site.sent) < total:
            quota.left, before = 2, len(site.sent)
            site.run("link", "sync")
            assert len(site.sent) == min(before + 2, total)

    tasks = site.takes(*(letter(Subject=f"Request {n}") for n in range(3)))
    questions = [site.web.reply(task.id, f"Which month for {task.subject}?") for task in tasks]
    errands = [site.web.send(f"mail:{BOB}", f"Approve {n}?") for n in range(2)]
    send_over_days(5)
    for mail in site.sent:
        assert "<postbox." not in mail["Message-ID"]
        answer = f"On {text_of(mail).splitlines()[0]} Yes."
        site.deliver(letter(answer, to=mail, From=mail.to, **headers))
    assert site.takes() == []
    for task in tasks:
        site.web.report(task.id, f"Outcome of {task.subject}")
    send_over_days(8)
    [more] = site.takes(letter("One more.", to=site.sent[-1], **headers))

    for question in questions:
        [got] = site.web.wait_for_answer(question.id, timeout=0)
        assert got.reply.body == f"On {question.body} Yes."
    assert [site.web.show(e.id).outcome for e in errands] == [f"On {e.body} Yes." for e in errands]
    assert sorted(map(text_of, site.sent[5:])) == [f"Outcome of Request {n}" for n in range(3)]
    assert more.envelope.fields["conversation"] in [task.id for task in tasks]
    assert quota.refused == 3 and len(site.sent) == 8


def test_a_second_mail_replies_to_the_id_that_the_server_gave_the_first(site):
    site.account.rewrites = OUTLOOK
    task = site.web.send(f"mail:{ANN}", "Lunch?")
    site.sync()
    site.web.reply(task.id, "At noon, I mean.")
    site.sync()

    assert site.sent[1]["In-Reply-To"] == site.sent[0]["Message-ID"]


@pytest.mark.parametrize("rewrites", [SES, SILENT])
def test_a_bounce_finds_its_mail_under_another_id(site, rewrites):
    site.account.rewrites = rewrites
    task = site.web.send(f"mail:{ANN}", "Lunch?")
    site.sync()
    [mail] = site.sent
    quoted = mail.data if rewrites is SILENT else f"Message-ID: {mail['Message-ID']}\n".encode()

    site.takes(b"From: MAILER-DAEMON\nSubject: failure\n\n550 No such user\n\n" + quoted)

    assert site.web.show(task.id).state == "dead"


def test_at_its_limit_the_server_is_left_alone_and_mail_still_comes_in(site, monkeypatch):
    for task in site.takes(letter(), letter()):
        site.web.report(task.id, "Done that.")
    link, quota, now = read_links(site.web.directory)["mail"], Quota(site, 0), time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now)
    site.sync(code=1)
    site.deliver(letter("Meanwhile"))

    def due_work_after(seconds):
        monkeypatch.setattr(time, "time_ns", lambda: now + seconds * 10**9)
        site.web.agenda.forget(("link", "mail"))
        kind.take_turn(site.web, link, False)

    for seconds in (0, 30, 60):
        due_work_after(seconds)

    assert quota.refused == 1 and site.web.claim_next().task.body == "Meanwhile"
    status = _status(site)
    assert not status.ok and f"takes no more mail for now ({GMAIL_LIMIT})" in status.text
    quota.left = 10
    due_work_after(3600)
    assert len(site.sent) == 2 and _status(site).ok


def test_a_limit_that_is_named_for_a_recipient_is_no_refusal_of_them(site):
    task = site.web.send(f"mail:{ANN}", "Lunch?")
    site.account.refusals[ANN] = GMAIL_LIMIT
    site.sync(code=1)
    site.account.refusals.clear()
    site.sync()

    assert (site.web.show(task.id).state, len(site.sent)) == ("claimed", 1)


def test_every_undelivered_mail_is_listed_and_can_be_sent_again(site):
    tasks = site.takes(*(letter(Subject=f"Request {n}") for n in range(14)))
    site.account.refusals[ANN] = "550 5.7.1 Blocked"
    for task in tasks:
        site.web.report(task.id, task.subject)
    message = site.web.tell(f"mail:{ANN}", "For your information")
    site.sync(code=1)
    site.sync()
    ids = [short_id(item.id) for item in (*tasks, message)]

    line, listing = _status(site).text, site.run("link", "verify").json["links"][0]["text"]
    assert sum(each in line for each in ids) == 12 and "and 3 more" in line
    assert "postbox link sync mail --resend all" in line
    assert all(f"{each} did not reach {ANN}: 550 5.7.1 Blocked" in listing for each in ids)

    site.run("link", "sync", "--resend", ids[0])
    site.account.refusals.clear()
    assert "not the id of" in site.run("link", "sync", "--resend", f"{ids[1]},nope").refused(2)
    site.sync()
    assert site.sent == []
    site.run("link", "sync", "--resend", ids[0].upper())
    assert list(map(text_of, site.sent)) == [tasks[0].subject]
    site.run("link", "sync", "mail", "--resend", "all")
    assert len(set(map(text_of, site.sent))) == len(site.sent) == 15
    assert "Not delivered" not in site.sync()


def test_an_outcome_that_bounced_is_not_sent_again_once_its_task_is_reopened(site):
    [task] = site.takes(letter())
    site.web.fail(task.id, "No luck.")
    site.sync()
    site.deliver(b"From: MAILER-DAEMON\n\n552 Mailbox full\n\n" + site.sent[0].data)
    assert f"Not delivered: {short_id(task.id)}" in site.sync(code=1)
    site.web.retry(task.id)

    site.run("link", "sync", "--resend", "all")

    assert len(site.sent) == 1 and "Not delivered" not in site.sync()
    assert site.web.show(task.id).state == "ready"


def test_an_authority_with_no_key_usage_is_trusted_under_the_strict_rules(new_site, monkeypatch):
    create = ssl.create_default_context

    def as_from_python_3_13(*purpose, **trust):
        context = create(*purpose, **trust)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    with post_office(has_plain_ca=True) as office:
        monkeypatch.setattr(ssl, "create_default_context", as_from_python_3_13)
        site = new_site(office)
        by_name = site.account.url("imaps").replace("127.0.0.1", "localhost")

        assert "is not trusted" in site.try_link(url=by_name).refused(1)
        site.link()
