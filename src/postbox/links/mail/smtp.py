"""Sends mail over one SMTP connection, which is opened only when there is something to send."""

from __future__ import annotations

import mimetypes
import re
import smtplib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate

from postbox.links.mail.account import Account, TryLater
from postbox.links.mail.settings import MESSAGE_ID
from postbox.model.names import display
from postbox.model.text import one_line
from postbox.runtime import markdown

# These replies are about the account, whichever mail meets them, and several begin with a 5.
_LIMITS = (
    r"^5\.4\.5\b",  # Gmail
    r"^(4\.3\.2|5\.1\.90|5\.7\.233|5\.2\.25[1-5])\b|Submission\S*QuotaExceeded",  # Microsoft 365
    r"^Throttling failure",  # Amazon SES
)
_LIMIT = re.compile("|".join(_LIMITS))
# Microsoft's servers name the whole of a Message-ID, and Amazon SES the part before its @.
_START_OF_ID = re.compile(r"Ok ([\w-]{16,200})")
_PAGE = """<!DOCTYPE html>
<html><head><style>
table {{ border-collapse: collapse }}
th, td {{ border: 1px solid #bbb; padding: 4px 8px }}
blockquote {{ border-left: 2px solid #bbb; margin-left: 0; padding-left: 1em }}
</style></head><body>
{}</body></html>
"""


class _Policy(policy.EmailPolicy):
    """The default policy splits a long Message-ID into encoded words, which breaks threading."""

    def header_store_parse(self, name: str, value: str) -> tuple[str, str]:
        is_id = name in ("Message-ID", "In-Reply-To", "References")
        return (name, value) if is_id else super().header_store_parse(name, value)


_POLICY = _Policy(linesep="\r\n", cte_type="7bit", refold_source="none")


class Refusal(Exception):
    """The server would not take this one mail."""

    def __init__(self, code: int, reply: bytes) -> None:
        text = reply.decode(errors="replace")
        super().__init__(one_line(f"{code} {text}", 150))
        self.is_final = code >= 500
        self.is_for_size = code == 552 or "5.3.4" in text


@dataclass
class Accepted:
    new_id: str
    """The Message-ID that the server named, if any. It ends at the @ if the rest is unknown."""
    refused_cc: dict[str, Refusal]


def plain(text: str) -> str:
    """Breaks up `=?`, which the email package would decode, possibly into line breaks."""
    return re.sub(r"=(?=\?)", "= ", text)


def from_agent(agent: str, address: str) -> str:
    return str(Address(plain(display(agent)), *address.split("@")))


def compose(
    headers: dict[str, str],
    text: str,
    files: Iterable[tuple[str, bytes]] = (),
    *,
    ancestors: Sequence[str] = (),
    is_markdown: bool = False,
) -> EmailMessage:
    mail = EmailMessage(_POLICY)
    usual = {
        "Date": formatdate(localtime=True),
        # Both headers ask other programs not to reply.
        "Auto-Submitted": "auto-replied" if ancestors else "auto-generated",
        "X-Auto-Response-Suppress": "OOF, AutoReply",
        "In-Reply-To": "".join(ancestors[-1:]),
        # Some servers replace the Message-ID. Replies and bounces then still carry it back here.
        "References": "\r\n ".join(dict.fromkeys((*ancestors, headers["Message-ID"]))),
    }
    for name, value in {**usual, **headers}.items():
        if value:
            mail[name] = value
    mail.set_content(text)
    if is_markdown and markdown.has_markup(text):
        mail.add_alternative(_PAGE.format(markdown.to_html(text)), subtype="html")
    for name, data in files:
        kind, compression = mimetypes.guess_type(name)
        if compression or not kind or kind.startswith(("message/", "multipart/")):
            kind = "application/octet-stream"
        main, _, sub = kind.partition("/")
        charset = {"charset": "utf-8"} if main == "text" else {}
        mail.add_attachment(data, main, sub, filename=plain(name), params=charset)
    return mail


class SmtpSender(ExitStack):
    def __init__(self, account: Account) -> None:
        super().__init__()
        self._account = account
        self._client: smtplib.SMTP | None = None
        self.has_sent = False

    def send(self, to: str, mail: EmailMessage, cc: Sequence[str] = ()) -> Accepted:
        """Sends to these alone, whatever the headers say, and to nobody if `to` is refused."""
        if not (self._client and self._client.sock):
            self._client = self.enter_context(self._account.smtp())
        with self._account.talking():
            try:
                return self._submit(self._client, to, cc, mail.as_bytes())
            except Refusal:
                with suppress(smtplib.SMTPServerDisconnected):
                    self._client.rset()
                raise

    def _submit(self, client: smtplib.SMTP, to: str, cc: Sequence[str], data: bytes) -> Accepted:
        """smtplib's `sendmail` drops the server's last reply, and goes on without `to`."""
        settings, size = self._account.settings, [f"SIZE={len(data)}"] * client.has_extn("size")
        if refusal := self._refusal(*client.mail(settings.address, size)):
            if refusal.is_for_size:
                raise refusal
            cause = f"{settings.smtp} takes no mail from {settings.address} ({refusal})"
            raise TryLater(cause, "Check --address.")
        if refusal := self._refusal(*client.rcpt(to)):
            raise refusal
        refused = {each: no for each in cc if (no := self._refusal(*client.rcpt(each)))}
        try:
            code, reply = client.data(data)
        except smtplib.SMTPDataError as error:
            code, said = error.smtp_code, error.smtp_error
            reply = said.encode() if isinstance(said, str) else said
        if refusal := self._refusal(code, reply):
            raise refusal
        self.has_sent = True
        return Accepted(_id_in(reply.decode(errors="replace"), [to, *cc]), refused)

    def _refusal(self, code: int, reply: bytes) -> Refusal | None:
        if code in (250, 251):
            return None
        refusal = Refusal(code, reply)
        if code == 421 or _LIMIT.search(reply.decode(errors="replace")):
            cause = f"{self._account.settings.smtp} takes no more mail for now ({refusal})"
            raise TryLater(cause, "The mail is sent once it does.")
        return refusal


def _id_in(reply: str, recipients: list[str]) -> str:
    if (whole := MESSAGE_ID.search(reply)) and whole[0][1:-1].lower() not in recipients:
        return whole[0]
    return f"<{start[1]}@" if (start := _START_OF_ID.fullmatch(reply.strip())) else ""
