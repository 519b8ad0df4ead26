"""An email account as a carrier. Parcels go to the bridge, and people's mail is handled here."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from postbox.config.links import Link, read_links
from postbox.config.private import Private
from postbox.desk import Desk
from postbox.errors import ConfigError, UsageError
from postbox.links.mail import delays, failures, peers
from postbox.links.mail.account import Account, TryLater
from postbox.links.mail.copies import Copies
from postbox.links.mail.files import MailFiles
from postbox.links.mail.folder import Folder
from postbox.links.mail.intake import MailIntake
from postbox.links.mail.ledger import MailLedger
from postbox.links.mail.listening import Listener
from postbox.links.mail.mail_context import MailContext
from postbox.links.mail.outgoing import Outgoing
from postbox.links.mail.reading import Incoming
from postbox.links.mail.settings import MailSettings
from postbox.links.mail.smtp import SmtpSender
from postbox.model.times import MINUTE
from postbox.sites.parcels.carrier import Carrier, LinkDown, OwnWork, Parcel

# How often a watch checks the IMAP folder and the mailbox even when nothing signals a change.
_FOLDER_S, _MAILBOX_S = 300.0, 15.0


class MailCarrier(Carrier):
    keeps_rosters = False
    poll_s = 2.0

    def __init__(self, box: Desk, link: Link) -> None:
        self._box, self._link, self._files = box, link, MailFiles(box.directory, link.name)
        self._account = Account(self._settings_of(link), self._files)
        self._ledger = MailLedger(self._files.ledger)
        self._mail_context = MailContext(box, self._account.settings, self._ledger)
        self._folder, self._peers = Folder(self._ledger), peers.Peers(self._mail_context)
        self._outgoing, self._copies = Outgoing(self._mail_context), Copies(self._mail_context)
        self._listener: Listener | None = None
        self._has_mail = threading.Event()
        self._check_at, self._scanned = 0.0, (0, 0.0)
        self._is_settled = False
        self._sent = self._received = 0

    def check_logins(self, *, is_new: bool = False) -> None:
        self._account.is_new = is_new
        with self._account.imap(), self._account.smtp():
            pass

    def begin(self, *, unread: bool) -> int:
        self._copies.follow_setting()
        with self._account.imap() as (client, validity):
            return self._folder.begin(client, validity, unread=unread)

    def listen(self, wake: Callable[[], None]) -> None:
        def interrupt() -> None:
            self._has_mail.set()
            wake()

        self._ledger.end_waits()
        self._listener = Listener(self._account, interrupt)
        self._listener.start()

    def has_news(self) -> bool:
        return not self._must_wait_to_send() and any(True for _ in self._outgoing.due())

    def receive(self) -> Iterator[bytes]:
        self._read_settings()
        self._copies.follow_setting()
        is_due = self._has_mail.is_set() or time.monotonic() >= self._check_at
        # No pass is settled while nothing can be sent, and each would fetch the same parcels again.
        if self._listener and not is_due and (self._is_settled or self._must_wait_to_send()):
            return
        self._has_mail.clear()
        self._is_settled = False
        with self._unless_refused("imap"), self._account.imap() as (client, validity):
            for arrival in self._folder.arrivals(client, validity):
                mail = Incoming(arrival.data)
                if self._peers.take_bounce(mail):
                    self._folder.handled(arrival)
                elif not mail.header(peers.HEADER.lower()):
                    self._received += MailIntake(self._mail_context, arrival, mail).take()
                    self._folder.handled(arrival)
                elif parcel := self._peers.parcel_in(mail):
                    yield parcel
        self._check_at = time.monotonic() + _FOLDER_S
        if self._listener:
            self._listener.login_works.set()

    def send(self, parcels: list[Parcel], finished: list[Parcel]) -> None:
        with self._unless_refused("smtp"), SmtpSender(self._account) as smtp:
            try:
                self._send_to_people(smtp)
                self._peers.send(smtp, parcels, finished)
                self._sent += self._copies.send(smtp)
            finally:
                if smtp.has_sent:  # A limit that is met after this is waited out from the start.
                    self._ledger.end_wait("smtp")

    def undelivered(self) -> list[tuple[str, str, str]]:
        return self._peers.undelivered()

    def settle(self) -> None:
        self._folder.settle()
        self._peers.settle()
        self._is_settled = True

    def own_work(self) -> OwnWork:
        settings, now_ms = self._account.settings, self._box.now_ms()
        remarks = {
            failures.summary(self._ledger, settings.name, now_ms): False,
            self._outgoing.waiting: True,
            self._copies.waiting: False,
            **self._ledger.remarks(now_ms),
        }
        remarks.pop("", None)
        reaches = ("people",) if settings.agents or settings.write_to or settings.copy_to else ()
        work = OwnWork(self._sent, self._received, remarks, reaches)
        self._sent = self._received = 0
        return work

    def close(self) -> None:
        if self._listener:
            self._listener.stop()
        self._ledger.close()

    def _must_wait_to_send(self) -> bool:
        return bool(self._ledger.why_waits("smtp", self._box.now_ms()))

    def _send_to_people(self, smtp: SmtpSender) -> None:
        position, now = self._box.agenda.log_position(), time.monotonic()
        if position != self._scanned[0] or now >= self._scanned[1]:
            delays.announce(self._mail_context)
            for person, item in self._outgoing.due():
                self._sent += self._outgoing.send(smtp, person, item)
            self._scanned = position, now + _MAILBOX_S

    def _read_settings(self) -> None:
        """Reloads the settings, so that a watch picks up edits such as a changed allow list."""
        link = read_links(self._box.directory).get(self._link.name)
        if not link or link.url != self._link.url:
            raise LinkDown("the link was removed or replaced", "See postbox link list.")
        self._mail_context.settings = self._account.settings = self._settings_of(link)

    def _settings_of(self, link: Link) -> MailSettings:
        try:
            return MailSettings(link)
        except UsageError as error:
            path = Private(self._box.directory).path("links")
            raise ConfigError(f"{path}: {error.cause}", error.fix) from None

    @contextmanager
    def _unless_refused(self, protocol: str) -> Iterator[None]:
        if why := self._ledger.why_waits(protocol, self._box.now_ms()):
            raise LinkDown(*why)
        try:
            yield
        except TryLater as error:
            error.fix += f" To try again now: postbox link sync {self._link.name}"
            why = [error.cause, error.fix]
            self._ledger.put_off(protocol, why, self._box.now_ms(), 2 * MINUTE, 30 * MINUTE)
            raise
        self._ledger.end_wait(protocol)
