"""Finds the new mail in the IMAP folder. Nothing there is ever changed, not even a flag.

It resumes from the last UID, but also keeps each mail's fingerprint, as servers may renumber UIDs.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from email.parser import BytesHeaderParser
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from imapclient import IMAPClient

    from postbox.links.mail.ledger import MailLedger

# Enough for 25 MiB of attachments in base64.
MAX_MAIL_BYTES = 36 << 20
_BEGINNING, _BATCH = 256 << 10, 500
_NAMING = ("Message-ID", "From", "Date", "Subject")
_HEAD = f"BODY.PEEK[HEADER.FIELDS ({' '.join(_NAMING).upper()} RECEIVED)]"
_CURSOR, _HANDLED = "place", "handled"
# In place of a UIDVALIDITY, for mail that was there before the link.
_OLD = -1


class Arrival:
    def __init__(self, validity: int, uid: int, fetched: dict[bytes, Any]) -> None:
        head = BytesHeaderParser().parsebytes(_body(fetched))
        self.validity, self.uid, self.size = validity, uid, int(fetched.get(b"RFC822.SIZE", 0))
        self.is_read = b"\\Seen" in fetched.get(b"FLAGS", ())
        self.has_id = "Message-ID" in head
        names = _NAMING if self.has_id else (*_NAMING, "Received")
        parts = [str(value).split() for name in names for value in head.get_all(name, ())]
        self.fingerprint = _digest([parts, self.has_id or self.size])
        # With no Message-ID, two mails can look alike.
        self.key = self.fingerprint if self.has_id else _digest([self.fingerprint, validity, uid])
        self.data = b""
        """The raw mail, or only its beginning if it is too large."""


class Folder:
    def __init__(self, ledger: MailLedger) -> None:
        self._ledger = ledger
        self._cursor: list[int] | None = None

    def begin(self, client: IMAPClient, validity: int, *, unread: bool) -> int:
        """Marks existing mail as handled, except unread mail if `unread`. Returns how many."""
        old, last = [], 0
        for arrival in _listed(client, validity, 0):
            old += [arrival.fingerprint] if arrival.is_read or not unread else []
            last = 0 if unread else arrival.uid
        self._ledger.put_each(_HANDLED, old, _OLD)
        self._ledger.put(_CURSOR, "", [validity, last])
        return len(old)

    def arrivals(self, client: IMAPClient, validity: int) -> Iterator[Arrival]:
        """Yields new mail. Each is yielded again until `handled` or `settle` is called."""
        if not self._ledger.get(_CURSOR):
            self.begin(client, validity, unread=False)
        known, last = self._ledger.get(_CURSOR)
        self._cursor = None
        last = last if known == validity else 0
        for arrival in _listed(client, validity, last):
            handled_in = self._ledger.get(_HANDLED, arrival.fingerprint)
            if handled_in is None or (handled_in == validity and not self._is_same(arrival)):
                limit = f"<0.{_BEGINNING}>" if arrival.size > MAX_MAIL_BYTES else ""
                if fetched := client.fetch([arrival.uid], [f"BODY.PEEK[]{limit}"]).get(arrival.uid):
                    arrival.data = _body(fetched)
                    yield arrival
            last = arrival.uid
        self._cursor = [validity, last]

    def handled(self, arrival: Arrival) -> None:
        self._ledger.put_each(_HANDLED, {arrival.fingerprint, arrival.key}, arrival.validity)

    def settle(self) -> None:
        if self._cursor and self._cursor != self._ledger.get(_CURSOR):
            self._ledger.put(_CURSOR, "", self._cursor)
        self._cursor = None

    def _is_same(self, arrival: Arrival) -> bool:
        return self._ledger.get(_HANDLED, arrival.key) is not None


def _listed(client: IMAPClient, validity: int, after: int) -> Iterator[Arrival]:
    # `n:*` holds the last mail even if its UID is below n.
    uids = sorted(uid for uid in client.search(["UID", f"{after + 1}:*"]) if uid > after)
    for start in range(0, len(uids), _BATCH):
        fetched = client.fetch(uids[start : start + _BATCH], ["RFC822.SIZE", "FLAGS", _HEAD])
        for uid in sorted(fetched):
            yield Arrival(validity, uid, fetched[uid])


def _body(fetched: dict[bytes, Any]) -> bytes:
    """Matches by prefix, since servers differ in how they echo the requested section."""
    return next((data for name, data in fetched.items() if name.startswith(b"BODY[")), b"") or b""


def _digest(parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
