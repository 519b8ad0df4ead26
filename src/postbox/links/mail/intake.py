"""Handles one incoming mail, which becomes a task or an answer, is a bounce, or is ignored."""

from __future__ import annotations

import io
import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from postbox.errors import LeaseNotOwned, NoRecipients, TooLarge
from postbox.links.mail import loops, screening
from postbox.links.mail.folder import MAX_MAIL_BYTES, Arrival
from postbox.links.mail.ledger import MailRecord
from postbox.links.mail.mail_context import OWN_ID, MailContext
from postbox.links.mail.reading import Incoming, without_quote
from postbox.links.mail.settings import ADDRESS
from postbox.model.envelope import MAX_ATTACHED_BYTES, MAX_ATTACHMENTS
from postbox.model.location import DEAD, DONE
from postbox.model.message import POSTBOX, Message
from postbox.model.names import address_key
from postbox.model.sites import MAIL, person_at
from postbox.model.text import one_line, trim
from postbox.tasks.sending import ON_BEHALF, SendOptions

AttachedFiles = list[tuple[str, bytes]]

# In characters. The whole of a longer text is attached.
MAX_TEXT_LENGTH = 100_000
_DENIED = "denied"
_SEND_LESS = "Please send less, or a link"
_PARTIES = ("from", "sender", "reply-to", "to", "cc", "resent-from")


class MailIntake:
    """Each step is idempotent, because the mail is fetched again after a crash."""

    def __init__(self, mail_context: MailContext, arrival: Arrival, mail: Incoming) -> None:
        self._mail_context = mail_context
        self._settings, self._ledger = mail_context.settings, mail_context.ledger
        self._arrival, self._mail, self._person = arrival, mail, mail.sender
        self._parent = mail_context.ledger.find(reversed(mail.ancestors))
        self._max_length = min(MAX_TEXT_LENGTH, mail_context.box.config.max_envelope_bytes // 8)

    def take(self) -> bool:
        """Returns whether the mail changed anything in the mailbox."""
        mail, settings, parent = self._mail, self._settings, self._parent
        if self._person == settings.address or self._ledger.is_ours(mail.message_id):
            return False
        if OWN_ID.fullmatch(mail.message_id.encode()):
            return self._ignore("another postbox wrote it; to link two sites, use --peer")
        if screening.is_from_a_daemon(mail):
            return self._take_bounce()
        if screening.is_automatic(mail):
            return self._ignore("it is automatic, or list mail")
        if self._is_denied([*mail.addresses(*_PARTIES), self._person]):
            return self._ignore("its thread is denied")
        was_asked = bool(parent and parent.is_ours and parent.person == self._person)
        may_answer = was_asked and self._mail_context.may_write_to(self._person)
        if not (self._person and (settings.admits(self._person) or may_answer)):
            return self._ignore("its sender is not allowed")
        if settings.require_auth and not screening.is_authentic(mail, settings.require_auth):
            return self._ignore(f"{settings.require_auth} did not vouch for its sender")
        if self._arrival.size > MAX_MAIL_BYTES:
            return self._refuse(f"it is over {MAX_MAIL_BYTES >> 20} MB. {_SEND_LESS}")
        try:
            text, files = mail.text, mail.files
        except Exception:  # The parsers raise many types, and one mail must not stop the rest.
            return self._refuse("it could not be read. Please send it again as plain text")
        if settings.deny and self._is_denied(_mentioned(text, files)):
            return self._ignore("its thread is denied")
        size = sum(len(data) for _, data in files) + len(text.encode())
        if size > MAX_ATTACHED_BYTES - (64 << 10):
            return self._refuse(f"it holds over {MAX_ATTACHED_BYTES >> 20} MB. {_SEND_LESS}")
        try:
            if parent and may_answer and self._answer(parent, text, files):
                return True
            if not settings.admits(self._person):
                return self._ignore("its sender may only answer")
            self._send_task(text, files)
        except TooLarge:
            return self._refuse("it is too long for this mailbox. Please send it as a file")
        return True

    def _is_denied(self, people: list[str]) -> bool:
        """A whole thread is denied once a denied address has appeared in it."""
        if not self._settings.deny:
            return False
        thread = [each for each in (self._mail.message_id, *self._mail.ancestors) if each]
        if any(map(self._settings.denies, people)):
            self._ledger.put_each(_DENIED, thread, True)
            return True
        return any(self._ledger.get(_DENIED, each) for each in thread)

    def _take_bounce(self) -> bool:
        why = screening.bounce_reason(self._mail)
        quoted = OWN_ID.findall(self._mail.data)
        records = filter(None, (self._ledger.find([each.decode()]) for each in set(quoted)))
        # A bounce may quote a whole thread. The mail that bounced has the most ancestors.
        record = max(records, key=lambda each: len(each.ancestors), default=None)
        if why and record and (item := self._mail_context.item(record.item)):
            self._mail_context.undelivered(record.person, item, why)
            return True
        return self._ignore(f"it is a bounce ({why})") if why else False

    def _answer(self, asked: MailRecord, text: str, files: AttachedFiles) -> bool:
        """Passes on a reply. Returns False if nobody is waiting for it."""
        mail_context, address = self._mail_context, MAIL + self._person
        desk, item = mail_context.desk_of(self._person), mail_context.item(asked.item)
        if not item or item.source in (POSTBOX, address):
            return False
        answer = without_quote(text)
        files = files if answer == text else [*files, ("whole-mail.txt", text.encode())]
        answer, files = _fitted(answer or "(no text)", files, self._max_length)
        is_new = not mail_context.was_said(item, address, answer)
        if isinstance(item, Message) and is_new and not self._is_open(item):
            return False
        with _on_disk(files) as paths:
            try:
                if not isinstance(item, Message) and item.holder == mail_context.session:
                    desk.report(item.id, answer, session=mail_context.session, attach=paths)
                    is_new = False
            except LeaseNotOwned:
                pass  # The task was just withdrawn, so its sender gets the text as a message.
            try:
                if is_new and (isinstance(item, Message) or item.outcome != answer):
                    desk.context.attended = True
                    desk.reply(item.id, answer, session=mail_context.session, attach=paths)
            except NoRecipients:
                return False
        self._record(item.thread if isinstance(item, Message) else item.id, asked.agent)
        return True

    def _is_open(self, question: Message) -> bool:
        """A question about a person's task is open until they answer it or the task ends."""
        task = self._mail_context.item(question.thread)
        if not task or isinstance(task, Message) or not person_at(task.source or ""):
            return True
        replies = self._mail_context.replies_to(question)
        return task.state not in (DONE, DEAD) and all(r.source != task.source for r in replies)

    def _send_task(self, text: str, files: AttachedFiles) -> None:
        mail, parent = self._mail, self._parent
        fields = {"sender_zone": mail.zone, "conversation": parent.conversation if parent else ""}
        text, files = _fitted(text, files, self._max_length)
        with _on_disk(files) as paths:
            options: SendOptions = {
                **ON_BEHALF,
                "subject": mail.subject or None,
                "key": f"mail {self._settings.address} {self._arrival.key}",
                "session": self._mail_context.session,
                "attach": paths,
            }
            sender = self._mail_context.desk_of(self._person)
            task = sender.send_with_fields(self._agent(), text, options, fields)
        self._record(task.id, task.target, len(paths))

    def _agent(self) -> str:
        """Picks the agent named by `account+agent@`, or else the thread's, or else the first."""
        agents = {address_key(agent): agent for agent in self._settings.agents}
        user, _, domain = self._settings.address.partition("@")
        written_to = self._mail.addresses("to", "cc", "delivered-to")
        wanted = [key for key in agents if f"{user}+{key}@{domain}" in written_to]
        wanted += [address_key(self._parent.agent)] if self._parent else []
        return next((agents[key] for key in wanted if key in agents), self._settings.agents[0])

    def _refuse(self, why: str) -> bool:
        """Queues a refusal, like any outgoing mail. A repeat produces the same message."""
        desk = self._mail_context.as_address(POSTBOX)
        desk.context.attended = True
        text = f"Your mail was not passed on, as {why}.\n\n({self._arrival.key[:8]})"
        notice = desk.tell(MAIL + self._person, text, force=True, session=POSTBOX)
        self._record(notice.id, "")
        return self._ignore(why.partition(". ")[0])

    def _ignore(self, why: str) -> bool:
        sender = one_line(self._person or self._mail.header("from") or "nobody", 60)
        self._mail_context.remark(f"A mail from {sender} was left alone: {why}.")
        return False

    def _record(self, item_id: str, agent: str, files: int = 0) -> None:
        mail, parent, person = self._mail, self._parent, self._person
        run = person if self._ledger.has_written(person) else loops.STRANGERS
        run = parent.conversation if parent else run
        record = MailRecord(
            mail.message_id or self._arrival.key,
            person,
            item_id,
            conversation=parent.conversation if parent else item_id,
            agent=agent,
            subject=mail.subject,
            ancestors=" ".join(mail.ancestors),
            run=run,
            is_ours=False,
            is_muted=loops.is_looping(self._ledger, run, self._mail_context.box.now_ms()),
            files=files,
        )
        self._ledger.add(record)


def _mentioned(text: str, files: AttachedFiles) -> list[str]:
    """The addresses in what a mail quotes or forwards."""
    forwarded = [data.decode(errors="replace") for name, data in files if name.endswith(".eml")]
    found = (ADDRESS.findall(each[:MAX_TEXT_LENGTH].lower()) for each in (text, *forwarded))
    return [address.lstrip("'") for addresses in found for address in addresses]


def _fitted(text: str, files: AttachedFiles, max_length: int) -> tuple[str, AttachedFiles]:
    if len(text) > max_length:
        files = [*files, ("whole-text.txt", text.encode())]
        text = f"{trim(text[:max_length])}\n\n[The rest is in whole-text.txt]"
    if len(files) > MAX_ATTACHMENTS:
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for number, (name, data) in enumerate(files[MAX_ATTACHMENTS - 1 :], MAX_ATTACHMENTS):
                archive.writestr(f"{number}-{name}", data)
        files = [*files[: MAX_ATTACHMENTS - 1], ("more-files.zip", packed.getvalue())]
    return text, files


@contextmanager
def _on_disk(files: AttachedFiles) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory(prefix="postbox-mail-") as scratch:
        paths = [f"{scratch}/{number}/{name}" for number, (name, _) in enumerate(files)]
        for path, (_, data) in zip(paths, files):
            os.mkdir(os.path.dirname(path))
            with open(path, "wb") as file:
                file.write(data)
        yield paths
