"""Logs in to the IMAP and SMTP servers. Failures become one-line errors that hold no secret."""

from __future__ import annotations

import base64
import ipaddress
import os
import shlex
import smtplib
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

from postbox.config.secrets import read_secret
from postbox.errors import UsageError
from postbox.links.mail.files import MailFiles
from postbox.links.mail.settings import MailServer, MailSettings
from postbox.model.text import one_line
from postbox.runtime.tls import client_context
from postbox.sites.parcels.carrier import LinkDown

PASSWORD = "POSTBOX_MAIL_PASSWORD"
TIMEOUT_S = 30.0
_SENDING_S, _TOKEN_S = 300.0, 60.0
_USE_TOKENS = "Add the link with --token-command, and a command that prints an OAuth token."


class TryLater(LinkDown):
    """A refused login or a sending limit. To retry at once could get the account locked."""


class Account:
    def __init__(self, settings: MailSettings, files: MailFiles) -> None:
        self.settings, self._files = settings, files
        self.is_new = False
        """True during `link add`, when errors must not point at postbox's copy of a password."""

    @contextmanager
    def imap(self) -> Iterator[tuple[IMAPClient, int]]:
        """Yields a client with the folder open read-only, and the folder's UIDVALIDITY."""
        server, tls = self.settings.imap, self._tls()
        with _explained(server):
            client = IMAPClient(
                server.host, server.port, ssl=server.tls_at_once, ssl_context=tls, timeout=TIMEOUT_S
            )
            try:
                is_plain = not server.tls_at_once
                if is_plain and _starts_tls(server, client.has_capability("STARTTLS")):
                    client.starttls(tls)
                self._log_in_imap(client)
                yield client, _open_folder(client, server)
                with suppress(OSError, IMAPClientError):
                    client.logout()
            finally:
                with suppress(OSError):
                    client.shutdown()

    @contextmanager
    def smtp(self) -> Iterator[smtplib.SMTP]:
        """Yields a logged-in client. Use it within `talking`, which translates its errors."""
        server, tls = self.settings.smtp, self._tls()
        # Given no name, smtplib would look this machine's up, which can take seconds.
        where = (server.host, server.port, self.settings.address.partition("@")[2])
        with _explained(server):
            if server.tls_at_once:
                client: smtplib.SMTP = smtplib.SMTP_SSL(*where, timeout=TIMEOUT_S, context=tls)
            else:
                client = smtplib.SMTP(*where, timeout=TIMEOUT_S)
        with closing(client):
            with _explained(server):
                client.ehlo()
                if not server.tls_at_once and _starts_tls(server, client.has_extn("starttls")):
                    client.starttls(context=tls)
                    client.ehlo()
                if client.has_extn("auth"):
                    self._log_in_smtp(client)
                if client.sock:
                    client.sock.settimeout(_SENDING_S)  # This covers sending a whole large mail.
            yield client
            with suppress(OSError):
                client.quit()

    def talking(self) -> AbstractContextManager[None]:
        return _explained(self.settings.smtp)

    def _log_in_imap(self, client: IMAPClient) -> None:
        server = self.settings.imap
        offered = {name.decode().removeprefix("AUTH=") for name in client.capabilities()}
        is_token, secret = self._secret(server)
        try:
            if is_token:
                # An empty line answers the challenge in which a server says why it refuses.
                lines = iter([_bearer(server, secret)])
                client.sasl_login("XOAUTH2", lambda challenge: next(lines, ""))
            elif "PLAIN" in offered:
                client.plain_login(server.user, secret)
            else:
                client.login(server.user, secret)
        except (LoginError, UnicodeError) as error:
            if isinstance(error.__context__, IMAPClientAbortError):
                raise error.__context__ from None  # The connection dropped; it is no refusal.
            reply = str(error).replace(secret, "…")
            if "[UNAVAILABLE]" in reply:
                raise _unavailable(server, reply) from None
            raise _refused(server, offered, is_token, reply, self._kept_in(server)) from None

    def _log_in_smtp(self, client: smtplib.SMTP) -> None:
        server, offered = self.settings.smtp, set(client.esmtp_features["auth"].upper().split())
        is_token, secret = self._secret(server)
        # smtplib's own login takes only ASCII.
        if is_token:
            lines = [f"AUTH XOAUTH2 {_base64(_bearer(server, secret))}", ""]
        elif "PLAIN" in offered:
            lines = ["AUTH PLAIN " + _base64(f"\0{server.user}\0{secret}")]
        else:
            lines = ["AUTH LOGIN", _base64(server.user), _base64(secret)]
        for line in lines:
            code, reply = client.docmd(line)
            if code != 334:
                break
        answer = f"{code} {reply.decode(errors='replace')}"
        if 400 <= code < 500:
            raise _unavailable(server, answer)
        if code != 235:
            raise _refused(server, offered, is_token, answer, self._kept_in(server))

    def _password_file(self, server: MailServer) -> str | None:
        paths = (self._files.passwords[protocol] for protocol in (server.protocol, "imap"))
        return next(filter(os.path.exists, paths), None)

    def _kept_in(self, server: MailServer) -> str:
        return "" if self.is_new else f" in {self._password_file(server) or PASSWORD}"

    def _secret(self, server: MailServer) -> tuple[bool, str]:
        """Returns (is it a token, the secret). A token is fetched again for each login."""
        own = self._files.passwords[server.protocol]
        if self.settings.token_command and not os.path.exists(own):
            return True, _token(self.settings.token_command)
        if path := self._password_file(server):
            try:
                return False, read_secret(path)
            except UsageError as error:
                raise LinkDown(error.cause, f"Correct {path}") from None
        if not (password := os.environ.get(PASSWORD)):
            fix = f"Set {PASSWORD}, or add the link with --secret-file or --token-command."
            raise LinkDown("this process has no password for the mail account", fix)
        return False, password

    def _tls(self) -> ssl.SSLContext:
        try:
            return client_context(cafile=self.settings.tls_ca or None)
        except OSError:
            cause = f"no certificate can be read from {one_line(self.settings.tls_ca)}"
            raise LinkDown(cause, "Give --tls-ca a PEM file.") from None


def _refused(
    server: MailServer, offered: set[str], is_token: bool, reply: str, kept: str
) -> TryLater:
    what, fix = "token", "Check what --token-command prints."
    if not is_token:
        if offered & {"XOAUTH2", "PLAIN", "LOGIN"} == {"XOAUTH2"}:
            return TryLater(f"{server} takes no password, only XOAUTH2", _USE_TOKENS)
        what, fix = "password", f"Check it{kept}, and the user's name."
        fix += " It may want an app password, or --token-command." if "XOAUTH2" in offered else ""
    return TryLater(f"{server} refused {server.user}'s {what} ({one_line(reply, 100)})", fix)


def _unavailable(server: MailServer, reply: str) -> TryLater:
    """A temporary failure. It can also mean too many logins, so it gets the same backoff."""
    cause = f"{server} is not accepting logins right now ({one_line(reply, 100)})"
    return TryLater(cause, "The problem is on the server.")


def _bearer(server: MailServer, token: str) -> str:
    return f"user={server.user}\1auth=Bearer {token}\1\1"


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _token(command: str) -> str:
    fix = "It should print one token; run it yourself to see why it does not."
    try:
        done = subprocess.run(
            [os.path.expanduser(word) for word in shlex.split(command)],
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8-sig",
            timeout=_TOKEN_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise TryLater("the token command took over a minute", fix) from None
    except (OSError, ValueError):
        cause = "the token command cannot be run"
        raise TryLater(cause, "Give its whole path; it runs with no shell.") from None
    if done.returncode or len(done.stdout.split()) != 1:
        raise TryLater(f"the token command gave no token (exit {done.returncode})", fix)
    return done.stdout.strip()


def _open_folder(client: IMAPClient, server: MailServer) -> int:
    try:
        return int(client.select_folder(server.folder, readonly=True)[b"UIDVALIDITY"])
    except IMAPClientAbortError:
        raise
    except IMAPClientError:
        cause = f'{server} cannot open the folder "{one_line(server.folder, 80)}"'
        raise LinkDown(cause, "Check the URL's path.") from None


def _starts_tls(server: MailServer, is_offered: bool) -> bool:
    """Returns whether to use STARTTLS. Only a loopback server may go without TLS."""
    try:
        is_loopback = ipaddress.ip_address(server.host).is_loopback
    except ValueError:
        is_loopback = False
    if not (is_offered or is_loopback):
        fix = f"Use {server.protocol}s://, or another port."
        raise LinkDown(f"{server} offers no TLS, so nothing was sent to it", fix)
    return is_offered


@contextmanager
def _explained(server: MailServer) -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        cause = f"the certificate of {server} is not trusted ({error.verify_message})"
        raise LinkDown(cause, "Check the host's name, or give --tls-ca.") from None
    except (OSError, IMAPClientError) as error:
        if getattr(error, "filename", None):
            raise  # A local file error, not a network one.
        name = server.protocol
        fix = f"Check its URL: {name}s:// is TLS from the start, and {name}:// is STARTTLS."
        why = one_line(getattr(error, "strerror", None) or str(error), 100)
        raise LinkDown(f"{server} cannot be used ({why})", fix) from None
