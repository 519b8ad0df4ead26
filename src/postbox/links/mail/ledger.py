"""What a mail link remembers: which mail it has handled, and which mail belongs to which task.

It decides who may be written to, so it is kept outside the mailbox. The link's lock guards it.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import astuple, dataclass
from typing import Any

from postbox.errors import StorageError
from postbox.links.mail.files import MailFiles
from postbox.model.times import DAY, MINUTE

_TABLES = """
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS facts (kind, name, value, PRIMARY KEY (kind, name)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS letters (
        message_id, person, item, conversation, agent, subject, ancestors, run, is_ours, is_muted,
        files, PRIMARY KEY (message_id, item));
    CREATE INDEX IF NOT EXISTS by_item ON letters (item);
    CREATE INDEX IF NOT EXISTS by_person ON letters (person);
    CREATE TABLE IF NOT EXISTS pieces (parcel, number, at_ms, data, PRIMARY KEY (parcel, number));
"""
# Kinds of facts, by Message-ID: who was copied on a mail, and that it is a copy of agents' talk.
CC, COPY = "cc", "copy"
_REMARK, _WAIT, _OWN_ID, _NEW_ID = "remark", "wait", "own id", "new id"


@dataclass
class MailRecord:
    """A mail to or from a person."""

    message_id: str
    person: str
    item: str
    """The id of the task or message that the mail created, answered or reported on."""
    conversation: str
    """The id of its thread's first task."""
    agent: str
    subject: str
    ancestors: str
    """The mail's References header."""
    run: str
    """The exchange that the mail counts toward, for loop detection: see `loops.py`."""
    is_ours: bool
    is_muted: bool = False
    files: int = 0
    """How many of its task's attachments came with it."""


class MailLedger:
    def __init__(self, path: str) -> None:
        self._path = path
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        self._db = sqlite3.connect(path, timeout=60, check_same_thread=False)
        for statement in _TABLES.split(";"):
            self._run(statement)

    def close(self) -> None:
        self._db.close()

    def get(self, kind: str, name: str = "") -> Any:
        rows = self._run("SELECT value FROM facts WHERE kind = ? AND name = ?", kind, name)
        return json.loads(rows[0][0]) if rows else None

    def each(self, kind: str) -> dict[str, Any]:
        rows = self._run("SELECT name, value FROM facts WHERE kind = ?", kind)
        return {name: json.loads(value) for name, value in rows}

    def drop(self, kind: str, name: str = "") -> None:
        if self.get(kind, name) is not None:
            self._run("DELETE FROM facts WHERE kind = ? AND name = ?", kind, name)

    def put(self, kind: str, name: str, value: object) -> None:
        self.put_each(kind, [name], value)

    def put_each(self, kind: str, names: Iterable[str], value: object) -> None:
        statement = "INSERT OR REPLACE INTO facts SELECT ?, value, ? FROM json_each(?)"
        self._run(statement, kind, json.dumps(value), json.dumps(list(names)))

    def add(self, record: MailRecord) -> None:
        marks = ", ".join("?" * len(astuple(record)))
        self._run(f"INSERT OR IGNORE INTO letters VALUES ({marks})", *astuple(record))

    def rename(self, own_id: str, new_id: str) -> None:
        """Records that the server replaced a Message-ID. `new_id` is as in `smtp.Accepted`."""
        if new_id and new_id != own_id:
            self.put(_OWN_ID, new_id, own_id)
            if new_id.endswith(">"):
                self.put(_NEW_ID, own_id, new_id)

    def own_id(self, message_id: str) -> str:
        """Returns the id that postbox gave a mail, for one that the server may have replaced."""
        start = message_id.partition("@")[0] + "@"
        return self.get(_OWN_ID, message_id) or self.get(_OWN_ID, start) or message_id

    def delivered_id(self, own_id: str) -> str:
        return self.get(_NEW_ID, own_id) or own_id

    def find(self, message_ids: Iterable[str]) -> MailRecord | None:
        """Returns the record for the first of these Message-IDs that is known."""
        found = (self._records("message_id = ?", self.own_id(each)) for each in message_ids)
        return next((records[-1] for records in found if records), None)

    def is_ours(self, message_id: str) -> bool:
        return bool(self._records("message_id = ? AND is_ours", self.own_id(message_id)))

    def records_on(self, item_id: str, person: str) -> list[MailRecord]:
        return self._records("item = ? AND +person = ?", item_id, person)

    def has_written(self, person: str) -> bool:
        query = "SELECT 1 FROM letters WHERE person = ? AND NOT is_ours LIMIT 1"
        return bool(self._run(query, person))

    def keep_piece(self, parcel: str, number: int, data: bytes, now_ms: int) -> list[bytes]:
        """Stores a piece, and returns the parcel's pieces so far. Deletes week-old pieces."""
        self._run("DELETE FROM pieces WHERE at_ms < ?", now_ms - 7 * DAY)
        self._run("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?)", parcel, number, now_ms, data)
        rows = self._run("SELECT data FROM pieces WHERE parcel = ? ORDER BY number", parcel)
        return [piece for (piece,) in rows]

    def forget_pieces(self, parcel: str) -> None:
        self._run("DELETE FROM pieces WHERE parcel = ?", parcel)

    def put_off(self, what: str, why: object, now_ms: int, first_ms: int, max_ms: int) -> None:
        """Starts a wait before `what` is retried. Each wait is twice as long as the last."""
        wait_ms = min(2 * earlier[1], max_ms) if (earlier := self.get(_WAIT, what)) else first_ms
        self.put(_WAIT, what, [now_ms + wait_ms, wait_ms, why])

    def why_waits(self, what: str, now_ms: int) -> Any:
        """Returns the reason given to `put_off`, or None once the wait is over."""
        until_ms, wait_ms, why = self.get(_WAIT, what) or (0, 0, None)
        return why if 0 < until_ms - now_ms <= wait_ms + MINUTE else None

    def end_wait(self, what: str) -> None:
        self.drop(_WAIT, what)

    def end_waits(self) -> None:
        """Ends every wait but those of parcels, which were not refused and only await receipts."""
        self._run("DELETE FROM facts WHERE kind = ? AND name NOT LIKE 'parcel %'", _WAIT)

    def remark(self, text: str, now_ms: int, *, needs_someone: bool = False) -> None:
        """`status` shows the latest problem and the latest plain remark, each for a day."""
        self.put(_REMARK, "trouble" if needs_someone else "note", [text, now_ms])

    def remarks(self, now_ms: int) -> dict[str, bool]:
        latest = ((sort, self.get(_REMARK, sort)) for sort in ("trouble", "note"))
        return {it[0]: sort == "trouble" for sort, it in latest if it and now_ms - it[1] < DAY}

    def forget_remarks(self) -> None:
        self._run("DELETE FROM facts WHERE kind = ?", _REMARK)

    def _records(self, condition: str, *values: str) -> list[MailRecord]:
        rows = self._run(f"SELECT * FROM letters WHERE {condition} ORDER BY rowid", *values)
        return [MailRecord(*row) for row in rows]

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._db:
                return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            fix = "If it is damaged, delete it; mail that has already arrived is then ignored."
            raise StorageError(f"{self._path} cannot be used ({error})", fix) from None


def ledger_of(mailbox: str, link_name: str) -> closing[MailLedger]:
    return closing(MailLedger(MailFiles(mailbox, link_name).ledger))
