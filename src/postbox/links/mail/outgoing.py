"""Emails outcomes, failures, messages and tasks to people, each in its thread."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import closing
from email.headerregistry import Address

from postbox.config.links import read_links
from postbox.errors import AlreadyClaimed, Blocked, UsageError
from postbox.links.mail import loops
from postbox.links.mail.files import MailFiles
from postbox.links.mail.ledger import MailLedger, MailRecord
from postbox.links.mail.mail_context import SESSION, MailContext
from postbox.links.mail.settings import ADDRESS, MailSettings
from postbox.links.mail.smtp import Refusal, SmtpSender, compose
from postbox.model.history import last_record, worker_of
from postbox.model.location import CLAIMED, DEAD, DONE, READY
from postbox.model.message import Message, reply_subject
from postbox.model.names import display, is_id
from postbox.model.task import Task
from postbox.model.text import listed
from postbox.model.times import HOUR, MINUTE, SECOND
from postbox.talk.people import ANSWER_TIMEOUT_MS, People

_ENDINGS = {"cancelled": "This was cancelled.", "superseded": "This was replaced by another task."}


class Outgoing:
    """A mail is recorded before it is sent and settled afterwards, so a crash resends it."""

    def __init__(self, mail_context: MailContext) -> None:
        self._mail_context = mail_context
        self._ledger, self._box = mail_context.ledger, mail_context.box
        self.waiting = ""
        """The server's reason for deferring a mail, if it has deferred one."""

    def due(self) -> Iterator[tuple[str, Task | Message]]:
        self.waiting = ""
        for person, item in People(self._box.context).owed():
            if not isinstance(item, Message) and item.state == CLAIMED:
                is_sent = self._ledger.get("sent", self._message_id(person, item))
                if is_sent or item.holder != self._mail_context.session:
                    continue
            if why := self._ledger.why_waits(f"{item.id} {person}", self._box.now_ms()):
                self.waiting = why
            elif self._is_ours(person, item):
                yield person, item

    def send(self, smtp: SmtpSender, person: str, item: Task | Message) -> bool:
        mail_context = self._mail_context
        if not isinstance(item, Message) and item.state == READY:
            try:
                desk, ttl = mail_context.desk_of(person), ANSWER_TIMEOUT_MS / SECOND
                item = desk.claim(item.id, session=mail_context.session, ttl=ttl).task
            except (AlreadyClaimed, Blocked):
                return False
        record, is_sent = self._record_for(person, item), False
        if not (ADDRESS.fullmatch(person) and mail_context.may_write_to(person)):
            why = "no mail link may write there (see --allow and --write-to)"
            mail_context.undelivered(person, item, why)
        elif record.is_muted:
            why = f"it answered {loops.MAX_ROUNDS} mails in a row at once, as a program would"
            mail_context.undelivered(person, item, why)
        else:
            try:
                self._deliver(smtp, record, item)
                is_sent = True
            except Refusal as refusal:
                if not refusal.is_final:
                    self.waiting = why = f"A mail to {person} will be retried: {refusal}."
                    now_ms = self._box.now_ms()
                    self._ledger.put_off(f"{item.id} {person}", why, now_ms, MINUTE, HOUR)
                    return False
                mail_context.undelivered(person, item, str(refusal))
        if isinstance(item, Message) or item.state != CLAIMED:
            People(self._box.context).settle(person, item)
        else:
            self._ledger.put("sent", record.message_id, True)
        self._ledger.end_wait(f"{item.id} {person}")
        return is_sent

    def _deliver(self, smtp: SmtpSender, record: MailRecord, item: Task | Message) -> None:
        ancestors, own = record.ancestors.split(), self._mail_context.settings.address
        headers = {
            "From": str(Address(_plain(display(record.agent)), *own.split("@"))),
            "To": record.person,
            "Subject": _plain(record.subject),
            "Message-ID": record.message_id,
            "In-Reply-To": "".join(ancestors[-1:]),
            "References": "\r\n ".join(ancestors),
            "Auto-Submitted": "auto-replied" if ancestors else "auto-generated",
        }
        paths, people = item.attachments[record.files :], People(self._box.context)
        read = [(os.path.basename(path), people.attachment(path)) for path in paths]
        files = [(_plain(name), data) for name, data in read if data is not None]
        text = _text(item) + _left_out([name for name, data in read if data is None], "Missing")
        self._ledger.add(record)
        try:
            smtp.send(record.person, compose(headers, text, files))
        except Refusal as refusal:
            if not (refusal.is_for_size and files):
                raise
            text += _left_out([name for name, _ in files], "Too large to mail")
            smtp.send(record.person, compose(headers, text))
        loops.record_answer(self._ledger, record.run, self._box.now_ms())

    def _record_for(self, person: str, item: Task | Message) -> MailRecord:
        root = self._mail_context.item(item.thread) if isinstance(item, Message) else item
        root_id = item.thread if isinstance(item, Message) else item.id
        named = str(root.envelope.fields.get("conversation")) if root else ""
        conversation = named if is_id(named) else root_id
        record = MailRecord(
            self._message_id(person, item),
            person,
            item.id,
            conversation=conversation,
            agent=item.source or "",
            subject=item.subject,
            ancestors="",
            run=conversation,
            is_ours=True,
        )
        own = self._ledger.records_on(root_id, person)
        if not isinstance(item, Message) and item.state != CLAIMED:
            record.agent = worker_of(item)
            record.files = sum(each.files for each in own if not each.is_ours)
        # Reply to the person's latest mail on the task, or else to the thread's latest mail.
        earlier = [*self._ledger.records_on(conversation, person), *own]
        earlier = [each for each in earlier if each.message_id != record.message_id]
        if candidates := [each for each in earlier if not each.is_ours] or earlier:
            parent = candidates[-1]
            # A mail that had no Message-ID is stored under a key, which must not be used as one.
            ids = [*parent.ancestors.split(), parent.message_id]
            record.ancestors = " ".join(each for each in ids if each.startswith("<"))
            record.subject = reply_subject(parent.subject or item.subject)
            record.conversation, record.run = parent.conversation, parent.run
            record.is_muted = parent.is_muted and parent.item == root_id
        return record

    def _message_id(self, person: str, item: Task | Message) -> str:
        moves = 0 if isinstance(item, Message) else len(item.history)
        return self._mail_context.message_id(item.id, moves, person)

    def _is_ours(self, person: str, item: Task | Message) -> bool:
        """Whether this link sends it. The link it came by does, or else the first that may."""
        mail_context, box = self._mail_context, self._box
        every = read_links(box.directory).values()
        links = [link for link in every if link.kind == "mail" and link.tenant == box.config.tenant]
        if len(links) < 2:
            return True
        root = mail_context.item(item.thread) if isinstance(item, Message) else item
        came_by = root.envelope.fields.get("source_session") if root else None
        if came_by in [SESSION + link.name for link in links]:
            return bool(came_by == mail_context.session)
        for link in links:
            with closing(MailLedger(MailFiles(box.directory, link.name).ledger)) as ledger:
                try:
                    if MailContext(box, MailSettings(link), ledger).may_write_to(person):
                        return link.name == mail_context.settings.name
                except UsageError:
                    return False  # That link reports its own error; the mail waits.
        return links[0].name == mail_context.settings.name


def _text(item: Task | Message) -> str:
    if isinstance(item, Message):
        return item.body or item.subject
    if item.state == DONE:
        return item.outcome or "Done."
    if item.state == DEAD:
        ending = _ENDINGS.get(item.dead_reason or "", "This could not be done.")
        return f"{ending}\n\n{last_record(item).text('note')}".strip()
    again = f"Your answer was sent back: {item.feedback}\n\n" if item.feedback else ""
    return f"{again}{item.body or item.subject}\n\nYour reply to this mail completes the task."


def _left_out(names: list[str], why: str) -> str:
    return f"\n\n[{why}: {listed(names)}]" if names else ""


def _plain(text: str) -> str:
    """Breaks up `=?`, which the email package would decode, possibly into line breaks."""
    return re.sub(r"=(?=\?)", "= ", text)
