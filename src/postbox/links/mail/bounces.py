"""Finds the mail that a bounce is about, and whom it did not reach."""

from __future__ import annotations

import re

from postbox.links.mail.ledger import CC, MailRecord
from postbox.links.mail.mail_context import OWN_ID, MailContext
from postbox.links.mail.reading import Incoming
from postbox.links.mail.settings import ADDRESS, MESSAGE_ID

_SEARCHED = 256 << 10
_ID_HEADER = re.compile(rf"(?im)^[> ]*message-id:\s*({MESSAGE_ID.pattern})")
_QUOTED_HEADER = re.compile(r"(?m)^[> ]*(?:received|from|to|cc):")


def take(mail_context: MailContext, mail: Incoming, why: str) -> bool:
    """Returns False if it is about no mail of this link."""
    ledger, text = mail_context.ledger, mail.data[:_SEARCHED].decode(errors="replace")
    own = [each.decode() for each in OWN_ID.findall(mail.data)]
    named = {ledger.own_id(each) for each in (*own, *_ID_HEADER.findall(text), *mail.ancestors)}
    records = (record for each in named if (record := ledger.find([each])) and record.is_ours)
    # A bounce may quote a whole thread. The mail that bounced has the most ancestors.
    record = max(records, key=lambda each: len(each.ancestors), default=None)
    if not (record and (item := mail_context.item(record.item))):
        return False
    if only_cc := _only_cc(record, ledger.get(CC, record.message_id) or [], mail, text.lower()):
        mail_context.not_copied(only_cc, why)
    else:
        mail_context.undelivered(record.person, item, why)
    return True


def _only_cc(record: MailRecord, cc: list[str], mail: Incoming, text: str) -> list[str]:
    """The failed addresses, if the person's own is not among them."""
    if not cc:
        return []
    # A report by RFC 3464 has a paragraph for each recipient. Other bounces name them in prose.
    paragraphs = re.split(r"\n\r?\n", text)
    reported = "\n".join(each for each in paragraphs if re.search(r"(?m)^action: *failed", each))
    prose = _QUOTED_HEADER.split("\n\n".join(paragraphs[1:]), maxsplit=1)[0]
    said = reported or mail.header("x-failed-recipients").lower() or prose
    failed = {address.lstrip("'") for address in ADDRESS.findall(said)}
    return [] if record.person in failed else [each for each in cc if each in failed]
