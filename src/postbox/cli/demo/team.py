"""The mail demo that stays up: three agents on a scripted model, to which a person can write."""

from __future__ import annotations

import email
import email.policy
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from postbox.cli.demo.by_mail import link_words, mail_lines
from postbox.cli.demo.folders import DemoFolders
from postbox.cli.demo.imap import Imap
from postbox.cli.demo.scripted_model import ROSTER, ScriptedModel
from postbox.cli.demo.servers import ACCOUNT, ANN, DOMAIN, PostOffice, Smtp, serving
from postbox.errors import PostboxError
from postbox.model.text import one_line
from postbox.verbs.spec import Result

_TICK_S, _STOP_S, _MAX_SHOWN_LINES = 0.1, 10, 40
# The link runs first and last, or else the agents would start a detached process in its place.
_SERVICES = (("link", "sync", "--watch"), ("agent", "run", "--roster", "agents.toml"))
_Service = tuple[subprocess.Popen[bytes], IO[bytes]]
_WELCOME = """\
A team is up on this machine: coordinator, orders and archive. Its model is a script, which knows
the orders 1042, 1043 and 1044. Write to {account} from a mail client with this account:

  address and user  {ann}, or any other name at {domain}
  password          anything
  incoming (IMAP)   127.0.0.1, port {imap}, no encryption
  outgoing (SMTP)   127.0.0.1, port {smtp}, no encryption

Or with no mail client, from another terminal:

  printf 'From: {ann}\\nSubject: Where is order 1042?\\n\\nThanks.\\n' |
    curl -sS --crlf -T - smtp://127.0.0.1:{smtp} --mail-from {ann} --mail-rcpt {account}

To see the tasks: postbox status --dir {mailbox}
Every mail is shown below. Ctrl-C ends the demo, and removes all of it."""


class _Team:
    def __init__(self) -> None:
        self._is_stopping, self._office = False, PostOffice()

    def events(self) -> Generator[dict[str, Any], None, None]:
        for sign in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(sign) != signal.SIG_IGN:  # As under nohup.
                signal.signal(sign, self._stop)
        with ExitStack() as stack:
            root = stack.enter_context(tempfile.TemporaryDirectory(prefix="postbox-demo-"))
            imap, smtp = (
                stack.enter_context(serving(h, office=self._office)) for h in (Imap, Smtp)
            )
            roster = ROSTER.format(port=stack.enter_context(serving(ScriptedModel)))
            stage = DemoFolders(os.path.realpath(root), "team")
            with open(f"{stage.path('team')}/agents.toml", "w") as file:
                file.write(roster)
            try:
                stage.run(".", ("wire", "--all", ".", "--mailbox", "_briefs", "--apply"))
                stage.run("team", link_words(imap, smtp, "coordinator", f"@{DOMAIN}"), "any\n")
            except PostboxError:
                if self._is_stopping:  # Ctrl-C reached that command too.
                    return
                raise
            services = [stack.enter_context(_running(stage, words)) for words in _SERVICES]
            where = {"imap": imap, "smtp": smtp, "mailbox": stage.path("_briefs")}
            text = _WELCOME.format(account=ACCOUNT, ann=ANN, domain=DOMAIN, **where)
            yield {"event": "ready", **where, "text": text}
            yield from self._mails(services)

    def _mails(self, services: list[_Service]) -> Iterator[dict[str, Any]]:
        shown = 0
        while not self._is_stopping:
            for data in self._office.carried[shown:]:
                shown += 1
                yield {"event": "mail", "text": _in_words(data)}
            for process, log in services:
                if process.poll() is not None and not self._is_stopping:
                    log.seek(0)
                    said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    raise PostboxError(f"a process of the demo ended: {one_line(said) or 'killed'}")
            time.sleep(_TICK_S)

    def _stop(self, *_: object) -> None:
        self._is_stopping = True


def play() -> Result:
    feed = _Team().events()
    result = Result(dict, lambda: (event["text"] for event in feed))
    result.feed, result.close = feed, feed.close
    return result


@contextmanager
def _running(stage: DemoFolders, words: tuple[str, ...]) -> Iterator[_Service]:
    with tempfile.TemporaryFile() as log, stage.start("team", words, log) as process:
        try:
            yield process, log
        finally:
            process.terminate()
            try:
                process.wait(_STOP_S)
            except subprocess.TimeoutExpired:
                process.kill()


def _in_words(data: bytes) -> str:
    try:
        mail = email.message_from_bytes(data, policy=email.policy.default)
        lines = mail_lines(mail, ("From", "To", "Cc", "Subject"))[:_MAX_SHOWN_LINES]
    except Exception:  # The parser raises many types, and one odd mail must not end the demo.
        lines = ["| (a mail that cannot be shown)"]
    return "\n".join(("", *lines))
