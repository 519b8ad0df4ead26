"""Adds, describes, verifies, removes and connects a `mail` link."""

from __future__ import annotations

import os
from contextlib import closing
from typing import Any

from postbox.config.links import Link
from postbox.config.secrets import read_secret
from postbox.desk import Desk
from postbox.errors import ConfigError, PostboxError, UnknownTarget, UsageError
from postbox.links import bridged
from postbox.links.mail.files import MailFiles
from postbox.links.mail.settings import MailSettings
from postbox.sites.parcels.carrier import Carrier
from postbox.talk.people import People


def add(
    box: Desk,
    link: Link,
    *,
    site: str | None,
    secret_file: str | None,
    smtp_secret_file: str | None,
    unread: bool,
    **flags: Any,
) -> dict[str, Any]:
    """Logs in now, to reveal wrong settings and to record which mail predates the link."""
    from postbox.links.mail.carrier import MailCarrier

    link.settings = {flag: value for flag, value in flags.items() if value}
    if tls_ca := flags["tls_ca"]:
        link.settings["tls_ca"] = os.path.abspath(os.path.expanduser(tls_ca))
    settings = _checked(link)
    if secret_file and settings.token_command:
        raise UsageError("both --secret-file and --token-command were given", "Give one of them.")
    if settings.agents:
        try:
            link.settings["to"] = list(map(People(box.context).agent, settings.agents))
        except UnknownTarget as error:
            error.fix = "If it is a new agent, start it first."
            raise
    paths = {"imap": secret_file, "smtp": smtp_secret_file}
    files = MailFiles(box.directory, link.name)
    files.create({protocol: read_secret(path) for protocol, path in paths.items() if path})
    try:
        with closing(MailCarrier(box, link)) as carrier:
            carrier.check_logins(is_new=True)
            old = carrier.begin(unread=unread)
        result = bridged.add(box, link, site)
    except BaseException:
        files.remove()
        raise
    advice = [f"Both logins work. Mail that is left alone, as it was there before: {old}."]
    if settings.deny and not settings.allow:
        advice.append("With no --allow, anyone who is not denied can give your agents work.")
    advice += result["advice"] if settings.peers else []
    return {**result, "advice": [*advice, "To keep it in step: postbox link sync --watch"]}


def describe(link: Link) -> str:
    try:
        settings = MailSettings(link)
    except UsageError:
        return "malformed settings"
    return f"{settings.address} at {settings.imap.host}"


def take_turn(box: Desk, link: Link, asked: bool) -> int | None:
    """`link sync` retries a refused login at once, and clears the remarks that it has shown."""
    from postbox.links.mail.ledger import ledger_of

    if not asked:
        return bridged.take_turn(box, link, asked)
    with ledger_of(box.directory, link.name) as ledger:
        ledger.end_waits()
        next_ms = bridged.take_turn(box, link, asked)
        ledger.forget_remarks()
    return next_ms


def verify(box: Desk, link: Link) -> tuple[bool, str]:
    """It also lists each undelivered mail, for which the line in `status` has no room."""
    from postbox.links.mail import failures
    from postbox.links.mail.carrier import MailCarrier

    try:
        with closing(MailCarrier(box, link)) as carrier:
            carrier.check_logins()
        undelivered = failures.in_full(box, link)
    except PostboxError as error:
        return False, str(error)
    ok, text = bridged.verify(box, link) if link.settings.get("peer") else (True, "")
    return ok, "\n  ".join([f"both logins work. {text}".strip(), *undelivered])


def remove(box: Desk, link: Link) -> None:
    bridged.remove(box, link)
    MailFiles(box.directory, link.name).remove()


def connect(box: Desk, link: Link, site: str) -> Carrier:
    from postbox.links.mail.carrier import MailCarrier

    try:
        return MailCarrier(box, link)
    except ConfigError as error:
        return _Misconfigured(error)


class _Misconfigured(Carrier):
    """A slip in an edit must not end a watch, which connects anew at the next edit."""

    def __init__(self, error: ConfigError) -> None:
        self._error = error

    def receive(self) -> list[bytes]:
        raise ConfigError(self._error.cause, self._error.fix)


def _checked(link: Link) -> MailSettings:
    if "smtp" not in link.settings:
        fix = "Add --smtp smtps://HOST, or smtp://HOST for STARTTLS."
        raise UsageError("a mail link needs a server to send through", fix)
    settings = MailSettings(link)
    if settings.agents and not (settings.allow or settings.deny):
        fix = "Add --allow ann@example.org,@example.com"
        raise UsageError("nobody is allowed to write to the agent", fix)
    if settings.allow and not settings.agents:
        raise UsageError("no agent is named to get the mail", "Add --to AGENT.")
    if settings.copy_to == settings.address or settings.denies(settings.copy_to):
        cause = f"{settings.copy_to} is the link's own address, or is denied"
        raise UsageError(cause, "Give --copy-to another.")
    if any(len(name.split()) != 1 for name in settings.mailing_lists):
        fix = "Give what stands between < and > in its List-Id, such as team.example.org."
        raise UsageError("that is not the id of a mailing list", fix)
    if not (settings.agents or settings.write_to or settings.peers or settings.copy_to):
        fix = "Add --to AGENT with --allow ADDRESS, or --write-to ADDRESS, or --peer SITE=ADDRESS."
        raise UsageError("this link would carry nothing", fix)
    return settings
