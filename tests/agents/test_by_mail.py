"""Agents and people, through real Dovecot, a real SMTP server and a running link."""

import signal

import pytest
from support.agents import Models, Team, calling, obey, via
from support.mail_site import ANN, MailSite, files_of, letter, text_of
from support.model_api import tool
from support.post_office import post_office
from support.shop import Shop
from support.waiting import eventually

from postbox.agents.tools.writing import MAX_MAILS
from postbox.model.task import DELEGATED_BY

BOB, VENDOR = "bob@example.com", "sales@example.net"
ROSTER = """
[agents.web]
tools = ["read_attachment", "write_mail"]
[agents.second]
[agents.wide]
whole_mailbox = true
[agents.brief]
max_turns = 1
"""


class Office:
    def __init__(self, site, models):
        self.site, self.models, self.box = site, models, site.web

    def mails(self, test, count=1):
        """Sync until so many of the sent mails pass the test."""

        def found():
            self.site.sync()
            return (mails := [*filter(test, self.site.sent)])[count - 1 :] and mails

        return eventually(found, 90)

    def write(self, text, agent="web", **more):
        self.models.requests.clear()
        to = self.site.account.address.replace("@", f"+{agent}@")
        self.site.deliver(mail := letter(text, To=to, **more))
        return mail

    def replies(self, mail, count=1):
        return self.mails(lambda sent: sent["In-Reply-To"] == mail["Message-ID"], count)

    def ask(self, *words, **more):
        return self.replies(self.write(*words, **more))[0]

    def told(self):
        return "\n".join(request.told for request in self.models.requests)


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    shop = Shop(root := tmp_path_factory.mktemp("office"))
    shop.folder("lead")
    scripts = {name: [obey] for name in ("web", "second", "wide", "brief")}
    with (
        pytest.MonkeyPatch.context() as patch,
        post_office() as servers,
        Models(**scripts) as models,
        Team(shop, models) as team,
    ):
        patch.setenv("XDG_CONFIG_HOME", team.env.setdefault("XDG_CONFIG_HOME", str(root / "own")))
        patch.chdir(root)
        site = MailSite(root, servers.account())
        team.write(ROSTER, 'tools = ["read_attachment"]')
        team.start("--dir", site.web.directory)
        site.link(to="web,wide,brief", allow="@example.com", write_to=VENDOR)
        yield Office(site, models)


def test_bob_gets_nothing_of_anns_by_search_path_memory_or_coworker(office):
    answer = office.ask("My salary is kestrel.", files=[("pay.txt", b"Her file says osprey.")])
    (task,) = office.box.search("kestrel")
    path = task.attachments[0]
    direct = [tool("search_mailbox", words="salary is"), tool("read_attachment", path=path)]
    prying = calling(*direct, tool("attach_file", name="x", path=path), via("second", *direct))

    stolen = office.ask(prying, From=BOB, to=answer)

    seen = office.told() + text_of(stolen)
    assert [word for word in ("kestrel", "heron", "osprey") if word in seen] == []
    assert seen.count("is not an attached file") >= 3 and files_of(stolen) == {}
    for more in ({"From": ANN}, {"From": BOB, "agent": "wide"}):
        given = office.ask(prying, **more)
        assert all(word in text_of(given) for word in ("kestrel", "heron", "osprey"))
        assert files_of(given) == {"x": b"Her file says osprey."}
    office.ask("What did I say?", to=answer)
    assert "kestrel" in office.told()


def test_the_model_is_told_of_mail_and_cc_and_its_status_reports_arrive(office):
    status = tool("report_status", text="Working on it")

    replies = office.replies(office.write(calling(status), Cc=BOB), 2)

    assert set(map(text_of, replies)) == {"Working on it", "Noted, and mailed."}
    request = office.models.requests[0]
    assert "is mailed" in request.system and "Markdown is rendered" in request.system
    assert f"In Cc: {BOB}." in request.news


def test_a_coworker_is_told_for_whom_it_works_but_not_that_it_writes_a_mail(office):
    office.ask(calling(tool("delegate", to="second", task="Look")), Cc=BOB)

    (request,) = office.models.asked("second")
    assert f"It is done for {ANN} and {BOB}." in request.news and "mailed" not in request.system


def test_a_limit_that_was_reached_reads_as_a_sentence(office):
    text = text_of(office.ask(calling(tool("unsnooze")), agent="brief"))

    assert "The agent had no answer after 1 turn, and may use no more" in text


def test_a_mail_to_an_allowed_address_goes_once_and_its_reply_is_new_work(office):
    writing = tool("write_mail", to="Cy <CY@example.com>", subject="Hats", text="**Two**, please.")
    writing["input"]["attachments"] = ["order.txt"]
    refused = [tool("write_mail", to=to, subject="x", text="y") for to in ("e@x.org", "a@b,c@d")]

    said = office.ask(calling(writing, writing, *refused), files=[("order.txt", b"2")], Cc=BOB)

    (mail,) = office.mails(lambda sent: sent["Subject"] == "Hats")
    assert (mail["To"], mail["Cc"], files_of(mail)) == ("cy@example.com", None, {"order.txt": b"2"})
    assert text_of(mail).endswith(f"(Written by the agent web for {ANN} and {BOB}.)")
    assert len([*office.box.search("Hats", state="message")]) == 1
    assert "may not be written to" in text_of(said) and "not one email address" in text_of(said)
    assert text_of(office.ask("Which size?", From="cy@example.com", to=mail)).endswith("heron.")
    assert "This answers a mail from web" in office.told()


def test_a_task_can_wait_for_the_reply_to_its_mail(office):
    writing = tool("write_mail", to=VENDOR, subject="Price", text="How much?", wait_for_reply=True)
    asked = office.write(calling(writing))
    (mail,) = office.mails(lambda sent: sent["Subject"] == "Price")

    office.site.deliver(letter("Five each.", From=VENDOR, to=mail))

    assert "Five each." in text_of(office.replies(asked)[0])
    assert f"for {ANN}, who may be shown your reply" in text_of(mail)
    assert len(office.mails(lambda sent: sent["To"] == VENDOR)) == 1


def test_a_further_reply_to_a_mail_that_was_waited_for_is_new_work(office):
    writing = tool("write_mail", to=BOB, subject="Room", text="Is it free?", wait_for_reply=True)
    asked = office.write(calling(writing))
    (mail,) = office.mails(lambda sent: sent["Subject"] == "Room")
    office.site.deliver(letter("Let me check.", From=BOB, to=mail))
    assert "Let me check." in text_of(office.replies(asked)[0])

    answer = office.ask("It is. Please book it.", From=BOB, to=mail)

    assert answer["To"] == BOB and "> Is it free?" in office.told()


def test_one_task_writes_only_so_many_mails(office):
    calls = [tool("write_mail", to=BOB, subject=f"Flood {n}", text="x") for n in range(12)]

    assert text_of(office.ask(calling(*calls))).count(f"may write {MAX_MAILS} mails") == 2
    assert len([*office.box.search("Flood", state="message")]) == MAX_MAILS


def test_a_kill_just_after_a_mail_was_written_leaves_exactly_one(team, models, lead, shop):
    team.write('[agents.helper]\ntools = ["write_mail", "shell"]', top='ttl = "2s"')
    models.scripts = {"helper": [obey]}
    writing = tool("write_mail", to=BOB, subject="Hats", text="Two.")
    killing = f"until ls {shop.mailbox}/messages/*.md; do sleep 0.05; done; kill -9 $PPID"
    task = lead.send("helper", calling(writing, tool("shell", command=killing)))

    assert team.once().code == -signal.SIGKILL
    team.start().until("reported")

    (mail,) = lead.search(state="message")
    assert mail.envelope.fields[DELEGATED_BY] == task.id
    assert "it is not sent again" in lead.show(task.id).outcome
