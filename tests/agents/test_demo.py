"""`postbox demo --mail --stay`, as a person meets it."""

import email
import email.policy
import imaplib
import os
import re
import signal
import smtplib
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from support.mail_site import letter
from support.shop import REPOSITORY
from support.waiting import eventually

ANN, BOB, TEAM = "ann@example.org", "bob@example.org", "agents@example.org"


class Demo:
    def __init__(self, process):
        self.process = process
        self.welcome = self.until("Ctrl-C")
        self.imap, self.smtp = map(int, re.findall(r"127.0.0.1, port (\d+)", self.welcome))

    def until(self, text):
        lines = []
        for line in self.process.stdout:
            lines.append(line)
            if text in line:
                return "".join(lines)
        pytest.fail(f"it ended before it said {text}: {lines}")

    def send(self, mail):
        with smtplib.SMTP("127.0.0.1", self.smtp, "localhost") as client:
            client.login(mail["From"], "anything")
            client.send_message(mail)

    def inbox(self, person, count):
        """The status reports come first, though an answer may have overtaken one."""
        with imaplib.IMAP4("127.0.0.1", self.imap) as client:
            client.login(person, "anything")
            eventually(lambda: int(client.select()[1][0]) >= count, 90)
            numbers = client.search(None, "ALL")[1][0].decode().split()
            fetched = [client.fetch(number, "(RFC822)")[1][0][1] for number in numbers]
            assert client.search(None, "UNSEEN")[1] == [b""]
        mails = [email.message_from_bytes(data, policy=email.policy.default) for data in fetched]
        return sorted(mails, key=lambda mail: "I am asking" not in text_of(mail))


@contextmanager
def running(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    (home := tmp_path / "home").mkdir()
    environment = {"HOME": home, "TMPDIR": scratch, "PYTHONPATH": REPOSITORY / "src"}
    with subprocess.Popen(
        [sys.executable, "-m", "postbox", "demo", "--mail", "--stay"],
        cwd=home,
        env={**environment, "PATH": os.environ["PATH"]},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and so would the demo.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        (timer := threading.Timer(180, process.terminate)).start()
        try:
            yield Demo(process)
        finally:
            timer.cancel()
            process.terminate()


def text_of(mail, kind="plain"):
    return mail.get_body((kind,)).get_content()


def children(process):
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    return [int(pid) for pid, of in map(str.split, listing.splitlines()) if int(of) == process.pid]


def test_people_write_to_the_team_and_ctrl_c_leaves_nothing(tmp_path):
    with running(tmp_path) as demo:
        (command,) = re.findall(r"printf .*\n.*curl .*", demo.welcome)
        subprocess.run(command, shell=True, check=True, env={"PATH": os.environ["PATH"]})
        assert "| Subject: Where is order 1042?" in demo.until("Order 1042 left on Monday")
        status, answer = demo.inbox(ANN, 2)
        assert "I am asking" in text_of(status) and "<table" in text_of(answer, "html")

        demo.send(letter("And 1043?\n\n> Order 1042 left", From=ANN, To=TEAM, to=answer))
        demo.send(letter("Where is 1044?", From=BOB, To=TEAM))
        anns, bobs = text_of(demo.inbox(ANN, 4)[3]), text_of(demo.inbox(BOB, 2)[1])
        assert "1043 is being packed" in anns and "Earlier mail: Where is order 1042?" in anns
        assert "1044 waits" in bobs and "no earlier mail" in bobs
        reading = ["curl", "-sS", "-u", "bob:x", f"imap://127.0.0.1:{demo.imap}/INBOX;UID=[1-2]"]
        assert b"1044 waits" in subprocess.check_output(reading, env={"PATH": os.environ["PATH"]})
        with pytest.raises(smtplib.SMTPSenderRefused, match="only addresses at example"):
            demo.send(letter(From="ann@example.net", To=TEAM))
        started = children(demo.process)

        os.killpg(demo.process.pid, signal.SIGINT)

        assert "Traceback" not in demo.process.stdout.read() and demo.process.wait() == 0
    assert len(started) == 2 and [*tmp_path.glob("*/*")] == []
    for pid in started:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_the_demo_ends_with_one_line_if_a_process_of_its_team_dies(tmp_path):
    with running(tmp_path) as demo:
        os.kill(max(children(demo.process)), signal.SIGKILL)

        assert demo.process.stdout.read().startswith("postbox: a process of the demo ended")
        assert demo.process.wait() == 1


def test_only_the_mail_demo_stays(shop):
    assert "postbox demo --mail --stay" in shop.run("lead", "demo", "--stay").refused(2)
