"""A mail link's settings. They are checked on every read, since the user may edit them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from postbox.config.links import Link
from postbox.errors import UsageError
from postbox.model.names import check_name
from postbox.model.sites import check_site
from postbox.model.text import one_line
from postbox.model.times import duration_ms

# Excludes `/`, `*` and `?`, which would make `mail:<address>` a glob.
ADDRESS = re.compile(r"[a-z0-9._%+'=&#$!^~{|}-]{1,128}@[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?")
MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,900}>")
_PORTS = {"imaps": 993, "imap": 143, "smtps": 465, "smtp": 587}
_EXAMPLES = {
    "imap": "imaps://agents@example.org@imap.example.org",
    "smtp": "--smtp smtps://smtp.example.org",
}


@dataclass(frozen=True)
class MailServer:
    protocol: str
    host: str
    port: int
    user: str
    folder: str
    tls_at_once: bool
    """True for implicit TLS, False for STARTTLS."""

    @classmethod
    def at(cls, url: str, protocol: str, user: str = "") -> MailServer:
        cause = f"that is not the URL of an {protocol.upper()} server"
        fix = f"Write it as in {_EXAMPLES[protocol]}"
        try:
            parts = urlsplit(url.strip())
            port, host = parts.port, (parts.hostname or "").encode("idna").decode()
        except ValueError:
            raise UsageError(cause, fix) from None
        if parts.password is not None:
            raise UsageError("a password must not be in a URL", "Use --secret-file.")
        user, folder = unquote(parts.username or "") or user, unquote(parts.path.strip("/"))
        is_ours = parts.scheme in (protocol, f"{protocol}s") and not (parts.query or parts.fragment)
        if not (is_ours and host and user and f"{host}{user}{folder}".isprintable()):
            raise UsageError(cause if user else "the URL names no user", fix)
        port = port or _PORTS[parts.scheme]
        return cls(protocol, host, port, user, folder or "INBOX", parts.scheme != protocol)

    def __str__(self) -> str:
        return f"the {self.protocol.upper()} server {self.host}:{self.port}"


class MailSettings:
    def __init__(self, link: Link) -> None:
        self._stored = link.settings
        self.name = link.name
        self.imap = MailServer.at(link.url, "imap")
        self.smtp = MailServer.at(self._text("smtp"), "smtp", self.imap.user)
        self.address = _address(self._text("address") or self.imap.user, "--address")
        self.agents = [check_name(name, "an agent") for name in self._list("to")]
        self.allow, self.deny, self.write_to = map(self._people, ("allow", "deny", "write_to"))
        self.require_auth = self._text("require_auth").lower()
        self.mailing_lists = set(map(list_id, self._list("mailing_list")))
        self.token_command, self.tls_ca = self._text("token_command"), self._text("tls_ca")
        copy_to, late = self._text("copy_to"), self._text("late_after").lower() or "10m"
        self.copy_to = copy_to and _address(copy_to.lower().removeprefix("mail:"), "--copy-to")
        self.late_after_ms = None if late == "never" else duration_ms(late)
        self.peers = dict(map(_peer, self._list("peer")))
        """The email address of each other site, by site name."""

    def denies(self, person: str) -> bool:
        return _is_among(person, self.deny)

    def admits(self, person: str) -> bool:
        """Whether this person may give work. A deny list alone admits everyone else."""
        is_listed = _is_among(person, self.allow) if self.allow else bool(self.deny)
        return bool(self.agents) and is_listed and not self.denies(person)

    def names(self, person: str) -> bool:
        return _is_among(person, self.allow | self.write_to)

    def _text(self, key: str) -> str:
        value = self._stored.get(key) or ""
        if not isinstance(value, str):
            raise UsageError(f'"{key}" should be a string', "Put it in quotes.")
        return value.strip()

    def _list(self, key: str) -> list[str]:
        values: Any = self._stored.get(key) or []
        if not (isinstance(values, list) and all(isinstance(each, str) for each in values)):
            raise UsageError(f'"{key}" should be a list of strings', 'Write it as ["a", "b"].')
        return values

    def _people(self, key: str) -> set[str]:
        entries = {typed.strip().lower().removeprefix("mail:") for typed in self._list(key)}
        entries = {entry[1:] if entry.startswith("*@") else entry for entry in entries}
        for entry in entries:
            if not ADDRESS.fullmatch(f"x{entry}"):
                cause = f'"{one_line(entry, 80)}" is not an address or a domain'
                raise UsageError(cause, "Write ann@example.org, or @example.org for all there.")
        return entries


def list_id(written: str) -> str:
    """Reads `Team <team.example.org>`, the id alone, or the address from which it is made."""
    return written.rpartition("<")[2].strip("> ").lower().replace("@", ".")


def _is_among(person: str, entries: set[str]) -> bool:
    return person in entries or person[person.rfind("@") :] in entries


def _address(typed: str, flag: str) -> str:
    if not ADDRESS.fullmatch(address := typed.strip().lower()):
        cause = f'"{one_line(typed, 80)}" is not an email address'
        raise UsageError(cause, f"Give one with {flag}.")
    return address


def _peer(typed: str) -> tuple[str, str]:
    site, equals, address = typed.partition("=")
    if not equals:
        raise UsageError("--peer needs a site and its address", "Write --peer SITE=ADDRESS.")
    return check_site(site), _address(address, "--peer SITE=ADDRESS")
