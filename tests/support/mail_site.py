"""A mailbox with a mail link, whose commands run in this process, and mails that people write."""

import io
import json
import uuid
from contextlib import redirect_stderr, redirect_stdout
from email.message import EmailMessage

from postbox.cli.main import run
from postbox.config.links import read_links, write_links
from postbox.desk import Desk
from support.shop import Ran

ANN = "ann@example.com"


def letter(text="Please help.", *, to=None, files=(), **headers):
    """A reply if `to` is a mail. `X_Y="z"` gives the header X-Y."""
    mail = EmailMessage()
    usual = {
        "From": f"Ann <{ANN}>",
        "Subject": f"Re: {to['Subject']}" if to else "A request",
        "Date": "Tue, 01 Sep 2026 09:00:00 +0200",
        "Message_ID": f"<{uuid.uuid4().hex}@example.com>",
        "In_Reply_To": to and to["Message-ID"],
        "References": to and f"{to['References'] or ''} {to['Message-ID']}",
    }
    for name, value in {**usual, **headers}.items():
        if value:
            mail[name.replace("_", "-")] = value
    mail.set_content(text)
    for name, data in files:
        mail.add_attachment(data, "application", "octet-stream", filename=name)
    return mail


def text_of(mail):
    return mail.get_body(("plain",)).get_content().replace("\r\n", "\n").strip()


def html_of(mail):
    return (part := mail.get_body(("html",))) and part.get_content()


def files_of(mail):
    return {part.get_filename(): part.get_payload(decode=True) for part in mail.iter_attachments()}


class MailSite:
    def __init__(self, root, account):
        self.account, self.sent, self.deliver = account, account.sent, account.deliver
        self.web = Desk(root / "mailbox", identities=["web"], durability="fast")
        self.web.context.starts_due_work = False
        self.web.create()
        self.web.register()
        self.password = root / "password"
        self.password.write_text(account.secret, encoding="utf-8")

    def run(self, *words):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            code = run([*map(str, words), "--dir", self.web.directory])
        return Ran(code, out.getvalue(), err.getvalue())

    def try_link(self, *flags, url=None, **usual):
        usual = {
            "smtp": self.account.url("smtps"),
            "secret_file": self.password,
            "tls_ca": self.account.mail_context.ca,
            "to": "web",
            "allow": ANN,
            "site": "here",
            **usual,
        }
        words = [w for k, v in usual.items() if v for w in (f"--{k.replace('_', '-')}", v)]
        return self.run("link", "add", "mail", url or self.account.url("imaps"), *words, *flags)

    def link(self, *flags, **usual):
        ran = self.try_link(*flags, **usual)
        assert ran.code == 0, ran
        self.key = ran.json["key"]
        return self

    def edit(self, **settings):
        links = read_links(self.web.directory)
        links["mail"].settings.update(settings)
        write_links(self.web.directory, links)

    def sync(self, code=0):
        ran = self.run("link", "sync")
        assert ran.code == code, ran
        return json.loads(ran.out)["links"][0]["text"]

    def takes(self, *mails):
        """The tasks that these make, claimed."""
        for mail in mails:
            self.deliver(mail)
        self.said = self.sync()
        return [claim.task for claim in iter(self.web.claim_next, None)]

    def answers(self, task, outcome="Done that.", **more):
        self.web.report(task.id, outcome, **more)
        self.sync()
        return self.sent[-1]
