"""The token that tells apart the mailboxes that have been one site.

A new mailbox's token is random. One that finds that it was restored or copied takes the token
`<that random part>.<its former epoch>.<its new epoch>`. Epochs only rise, and the first is 0.
"""

from __future__ import annotations

import re
from typing import NamedTuple

_RENEWED = re.compile(r"(\w+)\.(\d{1,18})\.(\d{1,18})", re.ASCII)


class MailboxToken(NamedTuple):
    origin: str
    former_epoch: int = 0
    epoch: int = 0

    @classmethod
    def read(cls, text: object) -> MailboxToken:
        parts = _RENEWED.fullmatch(text := str(text or ""))
        return cls(parts[1], int(parts[2]), int(parts[3])) if parts else cls(text)

    def __str__(self) -> str:
        return f"{self.origin}.{self.former_epoch}.{self.epoch}" if self.epoch else self.origin

    def is_later_than(self, other: MailboxToken) -> bool:
        return self.origin == other.origin and self.epoch > other.epoch

    def is_rival_of(self, other: MailboxToken) -> bool:
        """Whether it comes from a mailbox that `other` replaced, and that went on all the same."""
        return self.former_epoch < other.epoch < self.epoch
