"""The link, the agents and the doctor as real processes, between a real mail server and a model."""

import os
import queue
import signal
import sys
import threading
from contextlib import ExitStack
from datetime import datetime, timedelta, timezone

import pytest
from support.agents import Models, Team, fan_out
from support.editable import install
from support.machines import Machine, stop
from support.mail_site import ANN, files_of, letter, text_of
from support.model_api import Refusal, tool
from support.post_office import PASSWORD
from support.shop import BUNDLED, REPOSITORY
from support.waiting import eventually

ROSTER = '[agents.coordinator]\n[agents.legal]\n[agents.books]\nmodel = "openai:small"'
FAN_OUT = [fan_out(legal="May we?", books="Can we?"), lambda request: request.news]

MORTAL = """
import os, sys
from postbox.entry import main
from postbox.links.mail import folder, intake
{step} = lambda *_: os.kill(os.getpid(), 9)
sys.exit(main())
"""


class Firm(ExitStack):
    def __init__(self, machine, account, models):
        super().__init__()
        self.machine, self.account, self.models = machine, account, models
        self.team = self.enter_context(Team(machine, models))
        self.team.write(ROSTER, 'backoff = "1s"', top='ttl = "3s"')

    def link(self, *flags, to="coordinator"):
        account = self.account
        servers = (
            account.url("imaps"),
            "--smtp",
            account.url("smtp"),
            "--tls-ca",
            account.mail_context.ca,
        )
        terms = ("--secret-file", "-", "--to", to, "--allow", ANN, "--site", "firm")
        self.machine.ok("lead", "link", "add", "mail", *servers, *terms, *flags, stdin=PASSWORD)

    def watch(self):
        process = self.machine.start("lead", "link", "sync", "--watch")
        self.callback(lambda: process.poll() is None and stop(process))
        return process

    def sync_until_killed_before(self, step):
        command = [sys.executable, "-c", MORTAL.format(step=step), "link", "sync"]
        ran = self.machine.execute(command, "lead", {"PYTHONPATH": str(REPOSITORY / "src")})
        assert ran.code == -signal.SIGKILL, ran

    def replies(self, count):
        """Once nothing more is owed."""
        eventually(lambda: len(self.account.sent) >= count)
        self.machine.sync()
        return self.account.sent


@pytest.fixture
def firm(mail_context, tmp_path):
    machine = Machine(tmp_path, "firm")
    with Models() as models, Firm(machine, mail_context.account(), models) as running:
        models.scripts = {"coordinator": FAN_OUT, "legal": ["We may."], "books": ["We can."]}
        yield running
        machine.run("lead", "link", "remove", "mail")


def test_a_mail_fans_out_to_two_specialists_and_comes_back_as_one_reply(firm):
    verdict = tool("attach_file", name="verdict.txt", text="Buy")
    firm.models.scripts["coordinator"] = [verdict, *FAN_OUT]
    firm.link()
    firm.watch()
    firm.team.start()

    firm.account.deliver(request := letter("Shall we buy it?", files=[("offer.txt", b"9 EUR")]))

    [reply] = firm.replies(1)
    assert "We may." in text_of(reply) and "We can." in text_of(reply)
    assert (reply.to, reply["In-Reply-To"]) == (ANN, request["Message-ID"])
    assert files_of(reply) == {"verdict.txt": b"Buy"}
    assert "offer.txt" in firm.models.asked("coordinator")[0].told

    firm.models.scripts["coordinator"] = ["As I said."]
    firm.account.deliver(letter("Are you sure?", to=reply))
    assert request["Message-ID"] in firm.replies(2)[1]["References"]
    assert "Shall we buy it?" in firm.models.asked("coordinator")[-1].told


def test_it_is_still_one_reply_when_every_process_is_killed_midway(firm):
    with (firm.machine.root / "lead" / ".postbox.toml").open("a") as settings:
        settings.write("\nmax_attempts = 20\n")  # On a loaded machine, short leases lapse too.
    reached, passed = queue.SimpleQueue(), set()

    def fatal(point, step=None):
        """The first time, both processes die while one of them waits for this step."""

        def take(given):
            if point not in passed:
                passed.add(point)
                reached.put((point, dead := threading.Event()))
                dead.wait(120)
            return step(given) if callable(step) else step

        return take

    firm.models.scripts["coordinator"] = [FAN_OUT[0], fatal("summing up", FAN_OUT[1])]
    firm.models.scripts["legal"] = [fatal("consulting", "We may.")]
    firm.account.on_offered, firm.account.on_sent = fatal("offering"), fatal("accepted")
    firm.link()
    firm.account.deliver(request := letter("Shall we buy it?"))

    for step in ("intake.MailIntake._record", "folder.Folder.handled"):
        firm.sync_until_killed_before(step)
    for expected in ("consulting", "summing up", "offering", "accepted"):
        link = firm.watch()
        eventually(lambda: not list(firm.machine.private.glob("due/*.log.*")))  # The watch has it.
        agents = firm.team.start() if "offering" not in passed else None
        point, dead = reached.get(timeout=120)
        stop(link)
        if agents:
            agents.kill()
        dead.set()
        assert point == expected
    firm.watch()

    first, copy = firm.replies(2)
    assert first["Message-ID"] == copy["Message-ID"]
    assert (copy["In-Reply-To"], text_of(copy)) == (request["Message-ID"], text_of(first))
    assert "We may." in text_of(copy) and "We can." in text_of(copy)
    counts = firm.machine.ok("lead", "status").json["counts"]
    assert {state: count for state, count in counts.items() if count} == {"done": 3}


def test_a_schedule_asked_for_by_mail_keeps_the_senders_time_and_thread(firm):
    nepal = timezone(timedelta(hours=5, minutes=45))

    def plan(request):
        if "is due now" in request.news:
            return "Water the plants."
        soon = f"{datetime.now(nepal) + timedelta(seconds=2):%Y-%m-%dT%H:%M:%S}"
        return [
            tool("schedule", task="Remind me", at=soon),
            tool("schedule", task="New year", cron="0 9 1 1 *"),
        ]

    firm.models.scripts["coordinator"] = [plan, "I will."]
    firm.link()
    firm.watch()
    firm.team.start()

    firm.account.deliver(request := letter("Remind me.", Date="Tue, 01 Sep 2026 09:00:00 +0545"))

    replies = firm.replies(2)
    assert sorted(map(text_of, replies)) == ["I will.", "Water the plants."]
    threads = {(mail.to, mail["In-Reply-To"], mail["Subject"]) for mail in replies}
    assert threads == {(ANN, request["Message-ID"], "Re: A request")}
    assert "-01-01T03:15:00" in firm.machine.ok("lead", "schedule", "list").out


def test_the_sender_is_told_when_the_model_refuses_for_good(firm):
    firm.models.scripts["coordinator"] = [Refusal(400, "invalid_request_error", "It is too long")]
    firm.link()
    firm.watch()
    firm.team.start()

    firm.account.deliver(letter())

    [reply] = firm.replies(1)
    assert text_of(reply).startswith("This could not be done.") and "too long" in text_of(reply)


def test_the_sender_hears_once_of_a_refused_key_and_then_of_progress(firm):
    firm.models.scripts["coordinator"] = [Refusal(401, "authentication_error", "bad key sk-123")]
    firm.link("--late-after", "1s")
    firm.team.start()
    firm.account.deliver(letter())

    [word] = eventually(lambda: firm.machine.sync() and firm.account.sent)
    eventually(lambda: firm.models.asked("coordinator"))
    firm.models.scripts["coordinator"] = [tool("report_status", text="Working on it"), "Here."]
    firm.watch()

    assert "is delayed" in text_of(word) and b"sk-123" not in word.data
    assert list(map(text_of, firm.replies(3)[1:])) == ["Working on it", "Here."]


def test_with_no_watch_an_outcome_leaves_as_due_work(firm):
    install(firm.machine)
    firm.link(to="web")
    firm.account.deliver(letter("shout"))
    firm.machine.sync()

    firm.machine.ok("web", "work", "--once", "--", "tr", "a-z", "A-Z")

    assert "SHOUT" in text_of(eventually(lambda: firm.account.sent)[0])


def test_doctor_tries_the_logins_and_needs_no_extra_for_the_rest(firm):
    machine, installed = firm.machine, firm.machine.home / "bin" / "postbox"
    firm.link(to="web")

    def troubles(command=BUNDLED):
        ran = machine.execute([command, "doctor"], "lead")
        assert "rename is atomic" in ran.json["note"]
        return [each["problem"] for each in ran.json["problems"] if each["level"] == "error"]

    assert troubles() == troubles(installed) == []
    (machine.private / "mail-mail.smtp.secret").write_text("wrong")
    [trouble] = troubles()
    assert (
        "the SMTP server" in trouble and "refused" in trouble and troubles(installed) == [trouble]
    )
    installed.unlink()
    machine.environment["PATH"] = f"{installed.parent}:{os.defpath}"
    assert "needs the mail extra" in troubles()[0]
    assert firm.account.address in machine.ok("lead", "link", "list").out
