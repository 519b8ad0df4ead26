"""Places an incoming mail in its thread, and records it there.

Anyone can name a Message-ID, so a mail joins a thread only by way of a mail that its sender wrote,
received or was copied on.
"""

from __future__ import annotations

from functools import cached_property
from itertools import islice

from postbox.links.mail import loops
from postbox.links.mail.ledger import CC, COPY, MailRecord
from postbox.links.mail.mail_context import MailContext
from postbox.links.mail.reading import Incoming
from postbox.links.mail.settings import list_id

MAX_COPIED = 20
_OUTSIDERS = "outsiders of "


class Thread:
    def __init__(self, mail_context: MailContext, mail: Incoming) -> None:
        self._mail_context, self._ledger = mail_context, mail_context.ledger
        self._mail, self._person = mail, mail.sender
        known = list(filter(None, (self._ledger.find([each]) for each in mail.ancestors)))
        self.parent = next(filter(self._was_party_to, reversed(known)), None)
        """The latest of its ancestors that its sender was a party to."""
        self._foreign = known[-1] if known and known[-1] is not self.parent else None
        """The mail that it answers, if its sender was no party to that."""

    def is_of_copies(self) -> bool:
        """Whether it answers a copy of the agents' talk."""
        ids = map(self._ledger.own_id, self._mail.ancestors)
        return any(self._ledger.get(COPY, each) for each in ids)

    def has_it(self) -> bool:
        """Whether its sender's mail with this Message-ID has been taken in already."""
        namesake = self._ledger.find([self._mail.message_id])
        return bool(namesake and namesake.person == self._person)

    @cached_property
    def copied(self) -> list[str]:
        """The others whom it was written to, as far as they may be written to."""
        named = self._mail.addresses("to", "cc")
        if not any(map(self._is_the_account, named)):
            # To is then our alias or a list, or else someone who must not learn of a Bcc to us.
            named = self._mail.addresses("cc")
        others = (
            each
            for each in dict.fromkeys(named)
            if each != self._person and not self._is_the_account(each)
            if list_id(each) not in self._mail_context.settings.mailing_lists
        )
        return list(islice(filter(self._mail_context.may_write_to, others), MAX_COPIED))

    def record(self, key: str, item_id: str, agent: str, files: int = 0) -> None:
        """`key` stands in for a Message-ID that is missing, or is another person's."""
        mail, run = self._mail, self._run()
        # Under the id of another person's mail, it would draw the replies to that mail.
        is_own = mail.message_id and (self.has_it() or not self._ledger.find([mail.message_id]))
        record = MailRecord(
            mail.message_id if is_own else key,
            self._person,
            item_id,
            conversation=self.parent.conversation if self.parent else item_id,
            agent=agent,
            subject=mail.subject,
            ancestors="" if self._foreign else " ".join(mail.ancestors),
            run=run,
            is_ours=False,
            is_muted=loops.is_looping(self._ledger, run, self._mail_context.box.now_ms()),
            files=files,
        )
        self._ledger.put(CC, record.message_id, self.copied)
        self._ledger.add(record)

    def _is_the_account(self, address: str) -> bool:
        own = self._mail_context.settings.address
        user, _, domain = own.partition("@")
        return address == own or (address.startswith(f"{user}+") and address.endswith(f"@{domain}"))

    def _was_party_to(self, record: MailRecord) -> bool:
        return self._person in (record.person, *(self._ledger.get(CC, record.message_id) or ()))

    def _run(self) -> str:
        """The exchange that the mail counts toward, for loop detection."""
        if self.parent:
            return self.parent.conversation
        if foreign := self._foreign:  # A responder may answer from a new address each time.
            is_counted = foreign.run.startswith(_OUTSIDERS)
            return foreign.run if is_counted else _OUTSIDERS + foreign.conversation
        return self._person if self._ledger.has_written(self._person) else loops.STRANGERS
