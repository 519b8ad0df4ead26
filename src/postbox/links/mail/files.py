"""The paths of a mail link's passwords and ledger, among the user's private settings."""

from __future__ import annotations

import os

from postbox.config.private import Private
from postbox.runtime import files


class MailFiles:
    def __init__(self, mailbox: str, name: str) -> None:
        self._directory = Private(mailbox).directory
        stem = f"{self._directory}/mail-{name}"
        self.ledger = f"{stem}.db"
        self.passwords = {"imap": f"{stem}.secret", "smtp": f"{stem}.smtp.secret"}

    def create(self, passwords: dict[str, str]) -> None:
        self.remove()
        os.makedirs(self._directory, 0o700, exist_ok=True)
        files.create(self.ledger)
        for protocol, password in passwords.items():
            files.create(self.passwords[protocol], f"{password}\n".encode(), sync=True)

    def remove(self) -> None:
        for path in (self.ledger, f"{self.ledger}-journal", *self.passwords.values()):
            files.remove(path)
