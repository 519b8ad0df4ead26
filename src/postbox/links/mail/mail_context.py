"""What incoming and outgoing mail share: the mailbox, the settings and the ledger."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress

from postbox.config.links import Link, read_links
from postbox.desk import Desk
from postbox.errors import LeaseNotOwned, NoRecipients
from postbox.links.mail import failures
from postbox.links.mail.ledger import MailLedger, ledger_of
from postbox.links.mail.settings import ADDRESS, MailSettings
from postbox.model.location import CLAIMED
from postbox.model.message import POSTBOX, Message
from postbox.model.names import short_id
from postbox.model.sites import MAIL, person_at
from postbox.model.task import Task
from postbox.model.text import listed
from postbox.talk.people import is_status_report

SESSION = "mail-"
OWN_ID = re.compile(rb"<postbox\.[0-9a-f]{32}@[a-z0-9.-]+>")


class MailContext:
    def __init__(self, box: Desk, settings: MailSettings, ledger: MailLedger) -> None:
        self.box, self.settings, self.ledger = box, settings, ledger
        self.session = SESSION + settings.name

    def desk_of(self, person: str) -> Desk:
        return self.as_address(MAIL + person)

    def as_address(self, address: str) -> Desk:
        store = self.box.context.store
        box = Desk(self.box.config, identities=[address], on_warning=store.warn, _clock=store.clock)
        box.config.cwd = "/"  # Do not record this process's git branch on their tasks.
        box.context.starts_due_work = False
        return box

    def message_id(self, *about: object) -> str:
        """Returns a Message-ID that is stable but unguessable, so that bounces cannot be forged."""
        if not (salt := self.ledger.get("salt")):
            self.ledger.put("salt", "", salt := os.urandom(16).hex())
        digest = hashlib.sha256(ascii([salt, *about]).encode()).hexdigest()[:32]
        return f"<postbox.{digest}@{self.settings.address.partition('@')[2]}>"

    def may_write_to(self, person: str) -> bool:
        settings = self.settings
        is_known = settings.admits(person) and self.ledger.has_written(person)
        is_barred = settings.denies(person) or person == settings.address
        is_barred = is_barred or not ADDRESS.fullmatch(person)
        return (settings.names(person) or is_known) and not is_barred

    def item(self, item_id: str) -> Task | Message | None:
        return self.box.item_if_readable(item_id)

    def remark(self, text: str, *, needs_someone: bool = False) -> None:
        self.ledger.remark(text, self.box.now_ms(), needs_someone=needs_someone)

    def undelivered(self, person: str, item: Task | Message, why: str) -> None:
        """Tells the sender of the failure. For an outcome nobody waits, so `status` shows it."""
        text = f"The mail to {person} was not delivered: {why}"
        if not isinstance(item, Message):
            if item.state == CLAIMED and item.holder == self.session:
                with suppress(LeaseNotOwned):
                    self.desk_of(person).fail(item.id, text, session=self.session)
            elif person_at(item.source or "") == person:
                failures.add(self.ledger, item.id, person, why, self.box.now_ms())
                cause = f"The outcome of {short_id(item.id)} did not reach {person}: {why}."
                self.remark(cause, needs_someone=True)
            else:
                self.remark(f"{text}.", needs_someone=True)
        elif item.source == POSTBOX or is_status_report(item):
            self.remark(f"{text}.")
        else:
            failures.add(self.ledger, item.id, person, why, self.box.now_ms())
            postbox = self.as_address(POSTBOX)
            with suppress(NoRecipients):
                if not self.was_said(item, POSTBOX, text):
                    postbox.context.attended = True
                    postbox.reply(item.id, text, session=POSTBOX)

    def not_copied(self, addresses: list[str], why: str) -> None:
        self.remark(f"A mail did not reach {listed(addresses[:3])} in Cc: {why}.")

    def was_said(self, parent: Task | Message, source: str, text: str) -> bool:
        """Detects a reply sent just before a crash, since messages have no idempotency key."""
        return any((it.source, it.body) == (source, text) for it in self.replies_to(parent))

    def replies_to(self, parent: Task | Message) -> list[Message]:
        thread = self.box.thread(parent.id)
        return [it for it in thread if isinstance(it, Message) and it.in_reply_to == parent.id]


def mail_links(box: Desk) -> list[Link]:
    """Those that this process can see. A container or a site may leave its mail to another."""
    every = read_links(box.directory).values()
    return [link for link in every if link.kind == "mail" and link.serves(box.config.tenant)]


def link_to(box: Desk, person: str, among: list[Link]) -> Link | None:
    """The first of them that may write to this address. Raises UsageError at a malformed one."""
    for link in among:
        with ledger_of(box.directory, link.name) as ledger:
            if MailContext(box, MailSettings(link), ledger).may_write_to(person):
                return link
    return None
