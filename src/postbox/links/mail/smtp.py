"""Sends mail over one SMTP connection, which is opened only when there is something to send."""

from __future__ import annotations

import mimetypes
import smtplib
from collections.abc import Iterable
from contextlib import ExitStack
from email import policy
from email.message import EmailMessage
from email.utils import formatdate

from postbox.links.mail.account import Account
from postbox.model.text import one_line
from postbox.sites.parcels.carrier import LinkDown


class _Policy(policy.EmailPolicy):
    """The default policy splits a long Message-ID into encoded words, which breaks threading."""

    def header_store_parse(self, name: str, value: str) -> tuple[str, str]:
        is_id = name in ("Message-ID", "In-Reply-To", "References")
        return (name, value) if is_id else super().header_store_parse(name, value)


_POLICY = _Policy(linesep="\r\n", cte_type="7bit", refold_source="none")


class Refusal(Exception):
    """The server would not take this one mail."""

    def __init__(self, code: int, reply: bytes | str) -> None:
        text = reply if isinstance(reply, str) else reply.decode(errors="replace")
        super().__init__(one_line(f"{code} {text}", 150))
        self.is_final = code >= 500
        self.is_for_size = code == 552 or "5.3.4" in text


def compose(
    headers: dict[str, str], text: str, files: Iterable[tuple[str, bytes]] = ()
) -> EmailMessage:
    mail = EmailMessage(_POLICY)
    # Both headers ask other programs not to reply.
    automatic = {"Auto-Submitted": "auto-generated", "X-Auto-Response-Suppress": "OOF, AutoReply"}
    for name, value in {"Date": formatdate(localtime=True), **automatic, **headers}.items():
        if value:
            mail[name] = value
    mail.set_content(text)
    for name, data in files:
        kind, compression = mimetypes.guess_type(name)
        if compression or not kind or kind.startswith(("message/", "multipart/")):
            kind = "application/octet-stream"
        main, _, sub = kind.partition("/")
        charset = {"charset": "utf-8"} if main == "text" else {}
        mail.add_attachment(data, main, sub, filename=name, params=charset)
    return mail


class SmtpSender(ExitStack):
    def __init__(self, account: Account) -> None:
        super().__init__()
        self._account = account
        self._client: smtplib.SMTP | None = None

    def send(self, to: str, mail: EmailMessage) -> None:
        """Sends to `to` alone, whatever the headers say."""
        own = self._account.settings.address
        if not (self._client and self._client.sock):
            self._client = self.enter_context(self._account.smtp())
        with self._account.talking():
            try:
                self._client.sendmail(own, [to], mail.as_bytes())
            except smtplib.SMTPRecipientsRefused as error:
                raise Refusal(*error.recipients[to]) from None
            except smtplib.SMTPResponseException as error:
                refusal = Refusal(error.smtp_code, error.smtp_error)
                if isinstance(error, smtplib.SMTPDataError) or refusal.is_for_size:
                    raise refusal from None
                cause = f"{self._account.settings.smtp} takes no mail from {own} ({refusal})"
                raise LinkDown(cause, "Check --address.") from None
