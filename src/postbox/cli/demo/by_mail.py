"""A demo of a round trip by email, with the real commands and throwaway IMAP and SMTP servers."""

from __future__ import annotations

import email
import email.policy
import json
import os
import shlex
import tempfile
from email.message import EmailMessage
from typing import Any

from postbox.cli.demo.folders import DemoFolders
from postbox.cli.demo.servers import Imap, Smtp, serving
from postbox.errors import PostboxError
from postbox.model.names import short_id
from postbox.verbs.spec import Result

_ANN, _ACCOUNT, _ID = "ann@example.org", "agents@example.org", "<request@example.org>"
_OUTCOME = "Order 1042 left on Monday, and arrives tomorrow."


def play() -> Result:
    inbox, sent = list[bytes](), list[bytes]()
    scratch = tempfile.TemporaryDirectory(prefix="postbox-demo-")
    with scratch, serving(Imap, inbox) as imap, serving(Smtp, sent) as smtp:
        stage = DemoFolders(os.path.realpath(scratch.name), "orders")
        stage.run(".", ("wire", "--all", ".", "--mailbox", "_briefs", "--apply"))
        stage.say("Two small servers on this machine stand in for a mail account.")
        servers = (f"imap://{_ACCOUNT}@127.0.0.1:{imap}", "--smtp", f"smtp://127.0.0.1:{smtp}")
        flags = ("--secret-file", "-", "--to", "orders", "--allow", _ANN, "--site", "demo")
        _run(stage, "link", "add", "mail", *servers, *flags)
        stage.say("Ann writes to it from her mail client.")
        inbox.append(_shown(stage, _request()).as_bytes(policy=email.policy.SMTP))
        stage.quote(_run(stage, "link", "sync")["links"][0]["text"])
        stage.say("Her mail is a task now. A session, postbox work or an agent would do this:")
        task = _run(stage, "claim", "--next")
        stage.quote(f"Claimed {short_id(task['id'])} from mail:{_ANN}.")
        _run(stage, "report", short_id(task["id"]), _OUTCOME)
        _run(stage, "link", "sync")
    replies = [email.message_from_bytes(data, policy=email.policy.default) for data in sent]
    if [(mail["In-Reply-To"], mail.get_content().strip()) for mail in replies] != [(_ID, _OUTCOME)]:
        raise PostboxError("the demo's reply did not come back", "Run postbox doctor.")
    stage.say("The outcome reaches Ann, in the same thread.")
    _shown(stage, replies[0])
    stage.say("All of that is gone again. For a real account, see postbox link --help.")
    lines = stage.lines[1:]
    return Result(lambda: {"ok": True, "outcome": _OUTCOME, "transcript": lines}, lambda: lines)


def _request() -> EmailMessage:
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Message-ID"] = _ANN, _ACCOUNT, _ID
    mail["Subject"] = "Where is order 1042?"
    mail.set_content("The customer has asked twice.")
    return mail


def _run(stage: DemoFolders, *words: str) -> dict[str, Any]:
    stage.lines.append(f"orders$ postbox {shlex.join(words)}")
    answer: dict[str, Any] = json.loads(stage.run("orders", words, "any password\n"))
    return answer


def _shown(stage: DemoFolders, mail: EmailMessage) -> EmailMessage:
    names = ("From", "To", "Subject", "In-Reply-To" if "In-Reply-To" in mail else "Message-ID")
    stage.quote("".join(f"| {name}: {mail[name]}\n" for name in names))
    stage.quote(f"|\n| {mail.get_content().strip()}")
    return mail
