"""Copies the agents' talk to one address: their tasks for each other, outcomes and messages.

It follows the audit trail, so its cost is that of what is new. A line that a crash keeps out of
the trail costs one copy, and nothing else.
"""

from __future__ import annotations

import os

from postbox.links.mail import wording
from postbox.links.mail.ledger import COPY
from postbox.links.mail.mail_context import MailContext
from postbox.links.mail.smtp import Refusal, SmtpSender, compose, from_agent, plain
from postbox.model.history import worker_of
from postbox.model.location import DEAD, DONE
from postbox.model.message import Message, reply_subject
from postbox.model.names import display, is_id, short_id
from postbox.model.sites import MAIL
from postbox.model.task import DELEGATED_BY, Task, field_text
from postbox.model.text import listed
from postbox.model.times import DAY, HOUR, MINUTE
from postbox.store.audit import Tail

# Half of what a personal Gmail account may send, so that copies do not crowd out the answers.
MAX_A_DAY = 250
_PLACE, _COUNT, _WAIT = "copied until", "copied today", "copies"
_MAX_DEPTH = 10


class Copies:
    def __init__(self, mail_context: MailContext) -> None:
        self._mail_context = mail_context
        self._ledger, self._box = mail_context.ledger, mail_context.box
        self.waiting = ""
        """Why the next copy has to wait, if it has to."""

    def follow_setting(self) -> None:
        """An address gets nothing from before it was set."""
        if not (address := self._mail_context.settings.copy_to):
            self._ledger.drop(_PLACE)
        elif (self._ledger.get(_PLACE) or [""])[0] != address:
            tail = Tail(self._box.context.store)
            tail.skip_to_end()
            self._ledger.put(_PLACE, "", [address, tail.read])

    def send(self, smtp: SmtpSender) -> int:
        ledger, now_ms, sent, self.waiting = self._ledger, self._box.now_ms(), 0, ""
        if not (place := ledger.get(_PLACE)):
            return 0
        address, tail = place[0], Tail(self._box.context.store, dict(place[1]))
        self.waiting = ledger.why_waits(_WAIT, now_ms) or ""
        for event in () if self.waiting else tail.events():
            if not (item := self._item_of(event)):
                continue
            began_ms, count = self._today(now_ms)
            if count >= MAX_A_DAY:
                self.waiting = f"Copies for {address} wait, as {MAX_A_DAY} have gone in a day."
                return sent
            try:
                self._mail(smtp, address, item, is_ending=event["event"] != "send")
                ledger.put(_COUNT, "", [began_ms, count + 1])
                sent += 1
            except Refusal as refusal:
                if not refusal.is_final:
                    self.waiting = f"Copies for {address} will be retried: {refusal}."
                    ledger.put_off(_WAIT, self.waiting, now_ms, MINUTE, HOUR)
                    return sent
                text = f"The copy of {short_id(item.id)} did not reach {address}: {refusal}."
                self._mail_context.remark(text, needs_someone=True)
            ledger.end_wait(_WAIT)
            ledger.put(_PLACE, "", place := [address, dict(tail.read)])
        if tail.read != place[1]:
            ledger.put(_PLACE, "", [address, tail.read])
        return sent

    def _today(self, now_ms: int) -> tuple[int, int]:
        """When the present 24 hours began, and how many copies have gone in them."""
        began_ms, count = self._ledger.get(_COUNT) or (0, 0)
        return (began_ms, count) if abs(now_ms - began_ms) < DAY else (now_ms, 0)

    def _item_of(self, event: object) -> Task | Message | None:
        """Anyone can write to the trail, so only the item itself says what is copied."""
        if not (isinstance(event, dict) and is_id(item_id := str(event.get("id")))):
            return None
        kind, state = event.get("event"), event.get("state")
        has_ended = state in (DONE, DEAD) and kind not in (None, "note", "edit")
        if not (has_ended or kind in ("send", "tell", "reply")):
            return None
        item = self._mail_context.item(item_id)
        if not item or (isinstance(item, Task) and kind != "send" and item.state != state):
            return None
        parties = [item.source or "", *_addressees(item)]
        return None if any(each.lower().startswith(MAIL) for each in parties) else item

    def _mail(
        self, smtp: SmtpSender, address: str, item: Task | Message, *, is_ending: bool
    ) -> None:
        mail_context, line = self._mail_context, self._lineage(item)
        ids = [mail_context.message_id("copy", each.id) for each in line]
        writer, readers, text = item.source or "", _addressees(item), item.body or item.subject
        what = "Message" if isinstance(item, Message) else "Task"
        if isinstance(item, Task) and is_ending:
            writer, readers, text = worker_of(item), [writer], wording.text_of(item)
            what = "Outcome of"
            ids.append(mail_context.message_id("copy", item.id, len(item.history)))
        names = listed([display(each) for each in readers[:10]])
        text = f"{what} {short_id(item.id)}, from {display(writer)} to {names}:\n\n{text}"
        text += wording.left_out([os.path.basename(path) for path in item.attachments], "Files")
        *ancestors, own_id = ids
        ancestors += map(self._ledger.delivered_id, ancestors[-1:])
        headers = {
            "From": from_agent(writer, mail_context.settings.address),
            "To": address,
            "Subject": plain(reply_subject(line[0].subject) if ancestors else item.subject),
            "Message-ID": own_id,
        }
        self._ledger.put(COPY, own_id, True)
        is_markdown = not is_ending or wording.is_markdown(item)
        mail = compose(headers, text, ancestors=ancestors, is_markdown=is_markdown)
        self._ledger.rename(own_id, smtp.send(address, mail).new_id)

    def _lineage(self, item: Task | Message) -> list[Task | Message]:
        """The item, after what it replies to or is a part of, and so on up to the first."""
        line = [item]
        while len(line) < _MAX_DEPTH:
            top = line[0]
            above = top.thread if isinstance(top, Message) else field_text(top, DELEGATED_BY)
            if above == top.id or not (parent := is_id(above) and self._mail_context.item(above)):
                break
            line.insert(0, parent)
        return line


def _addressees(item: Task | Message) -> list[str]:
    return item.recipients if isinstance(item, Message) else [item.target]
