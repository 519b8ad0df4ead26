"""Handles one incoming mail, which becomes a task or an answer, is a bounce, or is ignored."""

from __future__ import annotations

import io
import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import indent

from postbox.errors import LeaseNotOwned, NoRecipients, TooLarge
from postbox.links.mail import bounces, screening
from postbox.links.mail.body import Body, Encrypted
from postbox.links.mail.folder import MAX_MAIL_BYTES, Arrival
from postbox.links.mail.ledger import MailRecord
from postbox.links.mail.mail_context import OWN_ID, MailContext
from postbox.links.mail.quotes import without_quote
from postbox.links.mail.reading import Incoming
from postbox.links.mail.settings import ADDRESS
from postbox.links.mail.threads import Thread
from postbox.links.mail.wording import as_first_mailed
from postbox.model.envelope import MAX_ATTACHED_BYTES, MAX_ATTACHMENTS
from postbox.model.location import DEAD, DONE
from postbox.model.message import POSTBOX, Message
from postbox.model.names import address_key, display
from postbox.model.sites import MAIL, person_at
from postbox.model.task import DELEGATED_BY, Task
from postbox.model.text import one_line, trim
from postbox.talk.people import is_status_report
from postbox.tasks.sending import ON_BEHALF, SendOptions

AttachedFiles = list[tuple[str, bytes]]

# In characters. The whole of a longer text is attached.
MAX_TEXT_LENGTH = 100_000
_MAX_RECALLED = 2000
_DENIED = "denied"
_STRAY_LINE = "a line among its headers is no header, and hides those below it"
_ANSWERS_COPY = "it answers a copy of the agents' talk, and no agent reads such answers"
_SEND_LESS = "Please send less, or a link"
_PARTIES = ("from", "sender", "reply-to", "to", "cc", "resent-from")


class MailIntake:
    """Each step is idempotent, because the mail is fetched again after a crash."""

    def __init__(self, mail_context: MailContext, arrival: Arrival, mail: Incoming) -> None:
        self._mail_context = mail_context
        self._settings, self._ledger = mail_context.settings, mail_context.ledger
        self._arrival, self._mail, self._person = arrival, mail, mail.sender
        self._thread = Thread(mail_context, mail)
        self._parent = self._thread.parent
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
            return self._ignore("it is automatic")
        if why := self._list_objection():
            return self._ignore(why)
        if self._is_denied([*mail.addresses(*_PARTIES), self._person]):
            return self._ignore("its thread is denied")
        was_asked = bool(parent and parent.is_ours and parent.person == self._person)
        may_answer = was_asked and self._mail_context.may_write_to(self._person)
        objection = self._objection()
        if not (self._person and (settings.admits(self._person) or may_answer)):
            return self._ignore(objection.partition(". ")[0] or "its sender is not allowed")
        if settings.require_auth and not screening.is_authentic(mail, settings.require_auth):
            checked_by = one_line(screening.checked_by(mail), 60) or "no server"
            why = f"{settings.require_auth} did not vouch for its sender (checked by {checked_by})"
            return self._ignore(why)
        if objection:
            return self._refuse(objection)
        if self._arrival.size > MAX_MAIL_BYTES:
            return self._refuse(f"it is over {MAX_MAIL_BYTES >> 20} MB. {_SEND_LESS}")
        try:
            body = mail.body
        except Encrypted:
            return self._refuse("it is encrypted. Please send it again without encryption")
        except Exception:  # The parsers raise many types, and one mail must not stop the rest.
            return self._refuse("it could not be read. Please send it again as plain text")
        return self._pass_on(body, parent if may_answer else None)

    def _pass_on(self, body: Body, asked: MailRecord | None) -> bool:
        if body.is_reaction:
            return self._ignore("it is a reaction, such as a thumbs-up")
        if self._settings.deny and self._is_denied(_mentioned(body.text, body.files)):
            return self._ignore("its thread is denied")
        size = sum(len(data) for _, data in body.files) + len(body.text.encode())
        if size > MAX_ATTACHED_BYTES - (64 << 10):
            return self._refuse(f"it holds over {MAX_ATTACHED_BYTES >> 20} MB. {_SEND_LESS}")
        try:
            if asked and self._answer(asked, body):
                return True
            if not self._settings.admits(self._person):
                return self._ignore("its sender may only answer")
            self._send_task(body, asked)
        except TooLarge:
            return self._refuse("it is too long for this mailbox. Please send it as a file")
        return True

    def _list_objection(self) -> str:
        """Why list mail does not count. Anyone can write a List-Id, so it admits no sender."""
        name = screening.list_of(self._mail)
        if name is None:
            return ""
        if name not in self._settings.mailing_lists:
            advice = f" (to take it: --mailing-list {one_line(name, 80)})" if name else ""
            return f"it is list mail{advice}"
        if screening.is_from_its_list(self._mail) and self._person not in self._settings.allow:
            return "the list put its own address in From, which hides who wrote"
        return (
            "it is the list's copy of a mail that has come already" if self._thread.has_it() else ""
        )

    def _objection(self) -> str:
        """Why this mail cannot be passed on, whoever wrote it, and what its sender can do."""
        if self._mail.has_stray_line:
            return f"{_STRAY_LINE}. Please send it again, with another program if you can"
        if self._thread.is_of_copies():
            return f"{_ANSWERS_COPY}. Please write a new mail"
        return ""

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
        if why and bounces.take(self._mail_context, self._mail, why):
            return True
        return self._ignore(f"it is a bounce ({why})") if why else False

    def _answer(self, asked: MailRecord, body: Body) -> bool:
        """Passes on a reply. Returns False if nobody is waiting for it."""
        mail_context, address = self._mail_context, MAIL + self._person
        desk, item = mail_context.desk_of(self._person), mail_context.item(asked.item)
        if not item or item.source in (POSTBOX, address):
            return False
        # An agent reads no messages, so a reply to a mail that it wrote is new work.
        is_new_work = _is_by_an_agent(item) and self._settings.admits(self._person)
        if is_new_work and isinstance(item, Message):
            return False
        names = [self._settings.address, display(asked.agent), asked.subject]
        answer = without_quote(body.text, f"{asked.subject}\n{as_first_mailed(item)}", names)
        whole = [] if answer == body.text else [("whole-mail.txt", body.text.encode())]
        files = [*body.files, *whole]
        answer, files = _fitted(answer or "(no text)", files, body.note, self._max_length)
        if is_new_work and isinstance(item, Task) and item.holder != mail_context.session:
            if item.outcome != answer:  # Otherwise it was reported just before a crash.
                return False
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
        if is_status_report(question):
            return False
        task = self._mail_context.item(question.thread)
        if not task or isinstance(task, Message) or not person_at(task.source or ""):
            return True
        replies = self._mail_context.replies_to(question)
        return task.state not in (DONE, DEAD) and all(r.source != task.source for r in replies)

    def _send_task(self, body: Body, asked: MailRecord | None) -> None:
        mail, parent = self._mail, self._parent
        fields = {
            "sender_zone": mail.zone,
            "conversation": parent.conversation if parent else "",
            "cc": self._thread.copied or None,
        }
        text = body.text + self._agents_mail(asked)
        text, files = _fitted(text, body.files, body.note, self._max_length)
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

    def _agents_mail(self, asked: MailRecord | None) -> str:
        """An agent wrote it during another's task, so this thread's memory does not hold it."""
        item = asked and self._mail_context.item(asked.item)
        if not (item and _is_by_an_agent(item)):
            return ""
        quoted = indent(trim(item.body[:_MAX_RECALLED]), "> ")
        return f"\n\n[This answers a mail from {display(item.source)}:]\n{quoted}"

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
        self._thread.record(self._arrival.key, item_id, agent, files)


def _is_by_an_agent(item: Task | Message) -> bool:
    return DELEGATED_BY in item.envelope.fields


def _mentioned(text: str, files: AttachedFiles) -> list[str]:
    """The addresses in what a mail quotes or forwards."""
    forwarded = [data.decode(errors="replace") for name, data in files if name.endswith(".eml")]
    found = (ADDRESS.findall(each[:MAX_TEXT_LENGTH].lower()) for each in (text, *forwarded))
    return [address.lstrip("'") for addresses in found for address in addresses]


def _fitted(
    text: str, files: AttachedFiles, note: str, max_length: int
) -> tuple[str, AttachedFiles]:
    if len(text) > max_length:
        files = [*files, ("whole-text.txt", text.encode())]
        text = f"{trim(text[:max_length])}\n\n[The rest is in whole-text.txt]"
    if len(files) > MAX_ATTACHMENTS:
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for number, (name, data) in enumerate(files[MAX_ATTACHMENTS - 1 :], MAX_ATTACHMENTS):
                archive.writestr(f"{number}-{name}", data)
        files = [*files[: MAX_ATTACHMENTS - 1], ("more-files.zip", packed.getvalue())]
    return "\n\n".join(filter(None, (text, note))), files


@contextmanager
def _on_disk(files: AttachedFiles) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory(prefix="postbox-mail-") as scratch:
        paths = [f"{scratch}/{number}/{name}" for number, (name, _) in enumerate(files)]
        for path, (_, data) in zip(paths, files):
            os.mkdir(os.path.dirname(path))
            with open(path, "wb") as file:
                file.write(data)
        yield paths
