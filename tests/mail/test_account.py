"""Logging in, the folder's history, and connections that fail."""

import os
import re
import select
import socket
import socketserver
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.mail_site import ANN, letter
from support.ports import free_port
from support.post_office import PASSWORD, post_office
from support.waiting import eventually

from postbox.cli.demo.imap import Imap
from postbox.cli.demo.servers import serving
from postbox.config.links import read_links
from postbox.config.private import Private
from postbox.links import bridged
from postbox.links.mail import account, listening
from postbox.links.mail.folder import Folder
from postbox.links.mail.intake import MailIntake
from postbox.links.mail.settings import MailServer
from postbox.sites.parcels.carrier import LinkDown
from postbox.sites.parcels.syncing import Route


def test_old_mail_is_left_alone_and_mail_from_a_downtime_is_not(unlinked):
    old = letter("Old.", Message_ID="<NUMBER@example.com>").as_bytes()
    for number in range(3000):
        unlinked.deliver(old.replace(b"NUMBER", b"%d" % number), read=number % 10)
    site = unlinked.link()
    assert site.takes() == []

    assert [task.body for task in site.takes(letter("New."))] == ["New."]
    assert (site.sent, site.account.status()[b"UNSEEN"]) == ([], 301)


def test_unread_old_mail_is_taken_if_that_is_asked_for(unlinked):
    unlinked.deliver(letter("Read."), read=True)
    unlinked.deliver(letter("Unread."))

    assert [task.body for task in unlinked.link("--unread").takes()] == ["Unread."]


def test_a_renumbered_folder_brings_only_its_new_mail(unlinked):
    unlinked.deliver(letter("Old."))
    site = unlinked.link()
    assert len(site.takes(letter("Handled."), letter("No id.", Message_ID=None))) == 2
    site.takes(*(letter(From="eve@example.net") for _ in range(5)))
    before = site.account.status()[b"UIDVALIDITY"]
    for path in site.account.maildir.glob("*/*"):
        if b"eve@" in path.read_bytes():
            path.unlink()
    for path in site.account.maildir.glob("dovecot*"):
        path.unlink()
    eventually(lambda: time.time() > before + 2)  # Dovecot takes the number from the clock.

    assert [task.body for task in site.takes(letter("New."))] == ["New."]
    status = site.account.status()
    assert status[b"UIDVALIDITY"] != before and status[b"UIDNEXT"] == 5


@pytest.mark.parametrize("step", [(MailIntake, "_record"), (Folder, "handled"), (Folder, "settle")])
def test_a_crash_at_any_step_of_taking_mail_in_doubles_nothing(site, step, monkeypatch):
    [task] = site.takes(letter())
    site.web.reply(task.id, "Which month?")
    asked = site.web.send(f"mail:{ANN}", "Lunch?")
    site.sync()
    mails = [letter("Yes.", to=mail) for mail in site.sent] + [letter("New.", Message_ID=None)]

    for mail in mails:
        site.deliver(mail)
        with monkeypatch.context() as patch:
            patch.setattr(*step, lambda *_: 1 / 0)
            site.run("link", "sync")
            assert any("ZeroDivisionError" in each.text for each in site.web.services())
        site.sync()

    assert [each.body for each in site.takes()] == ["New."]
    assert [message.body for message in site.web.inbox().messages] == ["Yes."]
    assert site.web.show(asked.id).outcome == "Yes."


@pytest.mark.parametrize("schemes", [("imaps", "smtps"), ("imap", "smtp")])
def test_tls_is_verified_on_both_servers(unlinked, schemes, monkeypatch):
    imap, smtp = map(unlinked.account.url, schemes)

    refusal = unlinked.try_link(url=imap, smtp=smtp, tls_ca=None).refused(1)
    assert "the certificate of the IMAP server" in refusal
    refusal = unlinked.try_link(url=imap, smtp=smtp.replace("127.0.0.1", "localhost")).refused(1)
    assert "the certificate of the SMTP server" in refusal and "mismatch" in refusal
    assert not list(Path(Private(unlinked.web.directory).directory).glob("mail-*"))

    site = unlinked.link(url=imap, smtp=smtp)
    assert site.answers(*site.takes(letter())).to == ANN


def test_only_a_loopback_address_may_go_without_tls():
    assert not account._starts_tls(MailServer.at("imap://a@127.0.0.1", "imap"), False)
    with pytest.raises(LinkDown, match="offers no TLS"):
        account._starts_tls(MailServer.at("imap://a@imap.example.org", "imap"), False)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"url": "imaps://ann:hunter2@127.0.0.1:1"}, "must not be in a URL"),
        ({"url": "https://ann@127.0.0.1:1"}, "not the URL of an IMAP server"),
        ({"url": "imaps://127.0.0.1:1"}, "names no user"),
        ({"url": "imaps://ann@127.0.0.1:1"}, "Give one with --address"),
        ({"smtp": None}, "needs a server to send through"),
        ({"smtp": "smtps://127.0.0.1:port"}, "not the URL of an SMTP server"),
        ({"allow": None}, "nobody is allowed"),
        ({"allow": "example.com"}, "or @example.org for all there"),
        ({"to": None}, "no agent is named"),
        ({"to": "wbe"}, "Did you mean web?"),
        ({"peer": "b@example.org"}, "SITE=ADDRESS"),
        ({"secret_file": "hunter2"}, "cannot be read"),
        ({"token_command": "true"}, "Give one of them"),
    ],
)
def test_a_slip_in_the_flags_is_named(unlinked, flags, said):
    refusal = unlinked.try_link(**flags).refused(2)

    assert said in refusal and "hunter2" not in refusal
    assert read_links(unlinked.web.directory) == {}


def test_a_wrong_folder_port_or_password_is_named(unlinked):
    url = unlinked.account.url
    assert 'the folder "No pe"' in unlinked.try_link(url=f"{url('imaps')}/No%20pe").refused(1)
    assert "Connection refused" in unlinked.try_link(smtp=url("smtp", free_port())).refused(1)
    assert "has no password" in unlinked.try_link(secret_file=None).refused(1)
    (wrong := Path("wrong")).write_text("hunter2")
    for flag, server in (("secret_file", "IMAP"), ("smtp_secret_file", "SMTP")):
        refusal = unlinked.try_link(**{flag: wrong}).refused(1)
        assert f"{server} server" in refusal and "refused" in refusal and "hunter2" not in refusal


def test_the_password_lies_in_one_private_file_or_in_the_environment(site, new_site, monkeypatch):
    site.answers(*site.takes(letter()))
    shown = "".join(site.run(*words).out for words in (["status"], ["link", "list"], ["doctor"]))
    assert site.account.address in shown and "Kennwort" not in shown
    monkeypatch.setenv("POSTBOX_MAIL_PASSWORD", PASSWORD)
    other = new_site().link(secret_file=None)
    assert len(other.takes(letter())) == 1

    def holders():
        files = (path for path in Path().rglob("*") if path.is_file() and path.name != "password")
        return [(p.name, p.stat().st_mode & 0o777) for p in files if b"Kennwort" in p.read_bytes()]

    assert holders() == [("mail-mail.secret", 0o600)]
    site.run("link", "remove", "mail")
    assert holders() == []


def test_a_wrong_edit_of_the_settings_is_named_and_loses_nothing(site):
    site.edit(allow=ANN)
    site.deliver(letter())
    assert 'links.json: "allow" should be a list' in site.sync(code=1)

    site.edit(allow=[ANN])

    assert len(site.takes()) == 1


@contextmanager
def watching(site):
    """Gives what the watch has said so far."""
    said, is_over = [], threading.Event()

    def watch():
        for _, outcome in bridged.watch(site.web, [*read_links(site.web.directory).values()]):
            said.append(outcome.text)
            if is_over.is_set():
                return

    (thread := threading.Thread(target=watch, daemon=True)).start()
    try:
        eventually(lambda: said)
        yield said
    finally:
        is_over.set()
        site.edit(allow="something to say")
        thread.join(60)


def test_a_watch_outlasts_a_slip_in_the_settings(site):
    with watching(site) as said:
        site.edit(late_after="soon")
        eventually(lambda: "is not a duration" in said[-1])
        site.edit(late_after="1h")
        site.deliver(letter("Still there?"))

        assert site.web.claim_next(timeout=60).task.body == "Still there?"


def test_a_server_that_takes_only_tokens(new_site, tmp_path):
    with post_office("xoauth2") as mail_context:
        site = new_site(mail_context)
        assert "takes no password, only XOAUTH2" in site.try_link().refused(1)
        (token := tmp_path / "a token").write_text("first\n")
        site.account.set_secret("first")
        site.link(secret_file=None, token_command=f"cat '{token}'")
        [task] = site.takes(letter())

        site.account.set_secret("second")
        eventually(lambda: site.run("link", "verify").out.count("IMAP server"))
        token.write_text("second\n")

        assert site.answers(task).to == ANN
        token.unlink()
        assert "the token command gave no token" in site.sync(code=1)


def test_a_refused_login_is_not_tried_again_and_again(site, monkeypatch):
    site.account.set_secret("changed")
    eventually(lambda: "IMAP server" in site.run("link", "verify").out)
    before = eventually(site.account.refused_logins)
    outcomes, sync = [], Route.sync

    def recorded_sync(route, **options):
        outcomes.append(outcome := sync(route, **options))
        return outcome

    monkeypatch.setattr(Route, "sync", recorded_sync)
    with watching(site) as said:
        eventually(lambda: len(outcomes) >= 4)

    assert "refused" in said[0] and "To try again now: postbox link sync mail" in said[0]
    assert site.account.refused_logins() == before + 1
    site.edit(allow=[ANN])
    Path(re.search(r"Check it in (.+), and", said[0])[1]).write_text("changed")
    assert len(site.takes(letter())) == 1


@contextmanager
def router(port):
    """Gives its port and its connections. One that is taken out of those goes silent."""
    live, is_over = set(), threading.Event()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server:
                ends = {self.request: server, server: self.request}
                live.add(self)
                while (ready := select.select(list(ends), [], [])[0]) and self in live:
                    if not (data := ready[0].recv(1 << 16)):
                        return live.discard(self)
                    ends[ready[0]].sendall(data)
                return is_over.wait()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay, False) as relay:
        relay.daemon_threads = True
        relay.server_bind()
        relay.server_activate()
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay.server_address[1], live
        is_over.set()
        relay.shutdown()


def test_a_connection_that_goes_silent_is_replaced(unlinked, mail_context, monkeypatch):
    with router(mail_context.ports["imaps"]) as (port, live):
        site = unlinked.link(url=unlinked.account.url("imaps", port))
        monkeypatch.setattr(listening, "ROUND_S", 1)
        monkeypatch.setattr(account, "TIMEOUT_S", 3)
        with watching(site):
            site.deliver(letter("Before."))
            assert site.web.claim_next(timeout=60).task.body == "Before."
            eventually(lambda: len(live) == 1)

            live.clear()
            site.deliver(letter("Meanwhile."))

            assert site.web.claim_next(timeout=60).task.body == "Meanwhile."


def test_a_watch_outlasts_a_restart_of_both_servers(new_site):
    with post_office() as mail_context:
        site = new_site(mail_context).link()
        [task] = site.takes(letter("Before."))
        with watching(site) as said:
            mail_context.close()
            site.web.report(task.id, "Done meanwhile.")
            site.deliver(letter("Meanwhile."))
            eventually(lambda: "Nothing is lost" in said[-1])
            mail_context.open()

            assert site.web.claim_next(timeout=120).task.body == "Meanwhile."
            assert len(eventually(lambda: site.sent)) == 1
            site.deliver(letter("After."))
            assert site.web.claim_next(timeout=120).task.body == "After."


@pytest.mark.parametrize(
    ("answer", "said"),
    [(b"* BYE Restarting", "cannot be used"), (b"TAG NO [UNAVAILABLE] Later", "accepting logins")],
)
def test_a_servers_own_trouble_is_not_blamed_on_the_password(unlinked, answer, said):
    class Failing(Imap):
        def handle(self):
            self.say(b"* OK ready")
            for line in self.rfile:
                tag, verb = line.split()[:2]
                if verb == b"LOGIN":
                    self.say(answer.replace(b"TAG", tag))
                    break
                self.say(b"* CAPABILITY IMAP4rev1", tag + b" OK done")

    unlinked.password.write_text("right")
    with serving(Failing) as port:
        ran = unlinked.try_link(url=unlinked.account.url("imap", port))

    assert said in ran.err and "password" not in ran.err


def test_a_server_without_idle_is_polled(new_site, monkeypatch):
    monkeypatch.setattr(listening, "ROUND_S", 0.2)
    with post_office(more="imap_capability = IMAP4rev1", smtp_mechanisms="login") as mail_context:
        site = new_site(mail_context)
        with watching(site.link()):
            for text in ("One.", "Two."):
                site.deliver(letter(text))
                assert site.web.claim_next(timeout=60).task.body == text


def test_mail_still_comes_in_while_nothing_can_go_out(site):
    [task] = site.takes(letter())
    site.web.report(task.id, "Done.")
    site.edit(smtp=site.account.url("smtps", free_port()))
    site.deliver(letter())

    assert "Nothing is lost" in site.sync(code=1)
    assert site.web.claim_next()
    site.edit(smtp=site.account.url("smtps"))
    assert site.takes() == [] and len(site.sent) == 1


def test_a_damaged_record_is_named_and_deleting_it_repeats_nothing(site):
    site.answers(*site.takes(letter()))
    ledger = Path(Private(site.web.directory).directory) / "mail-mail.db"
    ledger.write_bytes(os.urandom(4096))
    assert "If it is damaged, delete it" in site.sync(code=1)

    ledger.unlink()

    assert site.takes() == [] and len(site.sent) == 1


def test_a_pass_that_breaks_does_not_show_the_success_before_it(site, monkeypatch):
    site.sync()
    monkeypatch.setattr("postbox.sites.parcels.syncing.Route.sync", lambda route: 1 / 0)

    assert "ZeroDivisionError" in site.sync(code=1)
