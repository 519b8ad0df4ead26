"""Emails outcomes, failures, messages and tasks to people, each in its thread."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import chain

from postbox.errors import AlreadyClaimed, Blocked, UsageError
from postbox.links.mail import delays, failures, loops, wording
from postbox.links.mail.ledger import CC, MailRecord
from postbox.links.mail.mail_context import SESSION, MailContext, link_to, mail_links
from postbox.links.mail.smtp import Accepted, Refusal, SmtpSender, compose, from_agent, plain
from postbox.links.mail.threads import MAX_COPIED
from postbox.model.history import worker_of
from postbox.model.location import CLAIMED, DEAD, DONE, READY
from postbox.model.message import POSTBOX, Message, reply_subject
from postbox.model.names import is_id
from postbox.model.sites import person_at
from postbox.model.task import Task
from postbox.model.times import HOUR, MINUTE, SECOND
from postbox.talk.people import ANSWER_TIMEOUT_MS, People, is_status_report


class Outgoing:
    """A mail is recorded before it is sent and settled afterwards, so a crash resends it."""

    def __init__(self, mail_context: MailContext) -> None:
        self._mail_context = mail_context
        self._ledger, self._box = mail_context.ledger, mail_context.box
        self.waiting = ""
        """The server's reason for deferring a mail, if it has deferred one."""

    def due(self) -> Iterator[tuple[str, Task | Message]]:
        self.waiting = ""
        owed = (each for each in People(self._box.context).owed() if self._is_due(*each))
        for person, item in chain(owed, self._to_resend()):
            if why := self._ledger.why_waits(f"{item.id} {person}", self._box.now_ms()):
                self.waiting = why
            else:
                yield person, item

    def send(self, smtp: SmtpSender, person: str, item: Task | Message) -> bool:
        mail_context = self._mail_context
        if not isinstance(item, Message) and item.state == READY:
            try:
                desk, ttl = mail_context.desk_of(person), ANSWER_TIMEOUT_MS / SECOND
                item = desk.claim(item.id, session=mail_context.session, ttl=ttl).task
            except (AlreadyClaimed, Blocked):
                return False
        root = self._root_of(item)
        record, is_sent = self._record_for(person, item, root), False
        if delays.is_outdated(item, root):
            pass  # It is settled unsent, as the outcome follows.
        elif not mail_context.may_write_to(person):
            why = "no mail link may write there (see --allow and --write-to)"
            mail_context.undelivered(person, item, why)
        elif record.is_muted and not failures.is_resent(self._ledger, item.id, person):
            why = f"it answered {loops.MAX_ROUNDS} mails in a row at once, as a program would"
            mail_context.undelivered(person, item, why)
        else:
            try:
                self._deliver(smtp, record, item, self._cc(person, root))
                failures.forget(self._ledger, item.id, person)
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

    def _is_due(self, person: str, item: Task | Message) -> bool:
        if not isinstance(item, Message) and item.state == CLAIMED:
            is_sent = self._ledger.get("sent", self._message_id(person, item))
            return not is_sent and item.holder == self._mail_context.session
        return self._is_ours(person, item)

    def _to_resend(self) -> Iterator[tuple[str, Task | Message]]:
        for item_id, person in failures.to_resend(self._ledger):
            item = self._mail_context.item(item_id)
            if item and (isinstance(item, Message) or item.state in (DONE, DEAD)):
                yield person, item
            else:  # It was deleted, or it is being done again and will have a new outcome.
                failures.forget(self._ledger, item_id, person)

    def _deliver(
        self, smtp: SmtpSender, record: MailRecord, item: Task | Message, cc: list[str]
    ) -> None:
        paths, people = item.attachments[record.files :], People(self._box.context)
        read = [(os.path.basename(path), people.attachment(path)) for path in paths]
        files = [(name, data) for name, data in read if data is not None]
        missing = [name for name, data in read if data is None]
        text = wording.text_of(item) + wording.left_out(missing, "Missing")
        self._ledger.add(record)
        dropped: dict[str, Refusal] = {}
        while True:
            try:
                accepted = self._submit(smtp, record, text, files, cc, wording.is_markdown(item))
                break
            except Refusal as refusal:
                if refusal.is_for_size and files:
                    text += wording.left_out([name for name, _ in files], "Too large to mail")
                    files = []
                elif refusal.is_final and cc:  # Some servers refuse all for one recipient's sake.
                    dropped, cc = dict.fromkeys(cc, refusal), []
                else:
                    raise
        self._ledger.rename(record.message_id, accepted.new_id)
        for address, refused in {**dropped, **accepted.refused_cc}.items():
            self._mail_context.not_copied([address], str(refused))
        extra = len(cc) + (isinstance(item, Message) and is_status_report(item))
        loops.record_answer(self._ledger, record.run, self._box.now_ms(), extra)

    def _submit(
        self,
        smtp: SmtpSender,
        record: MailRecord,
        text: str,
        files: list[tuple[str, bytes]],
        cc: list[str],
        is_markdown: bool,
    ) -> Accepted:
        headers = {
            "From": from_agent(record.agent, self._mail_context.settings.address),
            "To": record.person,
            "Cc": ", ".join(cc),
            "Subject": plain(record.subject),
            "Message-ID": record.message_id,
        }
        if cc != (self._ledger.get(CC, record.message_id) or []):
            self._ledger.put(CC, record.message_id, cc)
        ancestors = record.ancestors.split()
        mail = compose(headers, text, files, ancestors=ancestors, is_markdown=is_markdown)
        return smtp.send(record.person, mail, cc)

    def _cc(self, person: str, root: Task | Message | None) -> list[str]:
        """Those whom the person copied in on their task, or else on their latest answer in it."""
        if not isinstance(root, Task) or person_at(root.source or "") != person:
            return []
        named = root.envelope.fields.get("cc")
        theirs = [each for each in self._ledger.records_on(root.id, person) if not each.is_ours]
        if theirs[1:]:
            named = self._ledger.get(CC, theirs[-1].message_id)
        others = dict.fromkeys(map(str, named)) if isinstance(named, list) else {}
        others.pop(person, None)
        return list(filter(self._mail_context.may_write_to, others))[:MAX_COPIED]

    def _root_of(self, item: Task | Message) -> Task | Message | None:
        return self._mail_context.item(item.thread) if isinstance(item, Message) else item

    def _record_for(
        self, person: str, item: Task | Message, root: Task | Message | None
    ) -> MailRecord:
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
        elif item.source == POSTBOX and isinstance(root, Task):
            record.agent = worker_of(root)  # A reply to it stays with the task's agent.
        # Reply to the person's latest mail on the task, or else to the thread's latest mail.
        earlier = [*self._ledger.records_on(conversation, person), *own]
        earlier = [each for each in earlier if each.message_id != record.message_id]
        if candidates := [each for each in earlier if not each.is_ours] or earlier:
            parent = candidates[-1]
            # A mail that had no Message-ID is stored under a key, which must not be used as one.
            ids = [*parent.ancestors.split(), parent.message_id]
            ids = list(dict.fromkeys((*ids, self._ledger.delivered_id(parent.message_id))))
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
        mail_context, links = self._mail_context, mail_links(self._box)
        links = [link for link in links if link.tenant == self._box.config.tenant]
        if len(links) < 2:
            return True
        root = self._root_of(item)
        came_by = root.envelope.fields.get("source_session") if root else None
        if came_by in [SESSION + link.name for link in links]:
            return bool(came_by == mail_context.session)
        try:
            chosen = link_to(self._box, person, links) or links[0]
        except UsageError:
            return False  # That link reports its own error; the mail waits.
        return chosen.name == mail_context.settings.name
