"""One item of a parcel. Another site wrote it, so every field is checked as it is read."""

from __future__ import annotations

from functools import cached_property

from postbox.errors import MalformedEnvelope
from postbox.model import sites
from postbox.model.mailbox_token import MailboxToken
from postbox.model.names import MAX_SESSION_BYTES, is_id
from postbox.model.text import is_one_line, one_line, trim, unix_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TASK, WITHDRAWAL, PROGRESS, MESSAGE, ACK = "task", "withdrawal", "progress", "message", "ack"
NOT_AN_OBJECT = "an item is not a JSON object"
MAX_ENTRIES = 10_000
_MAX_LINE_LENGTH = 4096
_MAX_NUMBER = 10**15


class ParcelItem:
    def __init__(self, fields: object, site: str) -> None:
        if not isinstance(fields, dict):
            raise MalformedEnvelope(NOT_AN_OBJECT)
        self.fields: dict[str, Any] = fields
        self.site = site

    @cached_property
    def id(self) -> str:
        if not is_id(item_id := self.line("id")):
            raise MalformedEnvelope(f'its id, "{one_line(item_id, 40)}", is not one')
        return item_id

    @cached_property
    def mailbox(self) -> MailboxToken:
        return MailboxToken.read(self.line("mailbox"))

    def text(self, key: str) -> str:
        value = self.fields.get(key) or ""
        if not isinstance(value, str):
            raise MalformedEnvelope(f"its {key} is not text")
        return trim(unix_lines(value)).encode(errors="replace").decode()

    def line(self, key: str) -> str:
        line = self.fields.get(key) or ""
        # Most lines are printable, and so have nothing that `text` would change.
        line = (line if type(line) is str and line.isprintable() else self.text(key)).strip()
        if len(line) > _MAX_LINE_LENGTH or not is_one_line(line):
            raise MalformedEnvelope(f"its {key} is not one short line")
        return line

    def number(self, key: str) -> int:
        value = self.fields.get(key) or 0
        if type(value) is not int or not 0 <= value < _MAX_NUMBER:
            raise MalformedEnvelope(f"its {key} is not a whole number")
        return value

    def flag(self, key: str) -> bool:
        return self.fields.get(key) is True

    def address(self, key: str) -> str:
        """Returns the address as `name@site`, so a site can only name addresses of its own."""
        name = self.line(key).replace(",", "_")  # A comma would split it into two names.
        return name and sites.qualified(name, self.site)

    def session(self, key: str) -> str:
        name = (self.line(key) or "someone").replace("/", "_").replace("\\", "_")
        max_bytes = MAX_SESSION_BYTES - len(self.site) - 1
        return sites.qualified(name.encode()[:max_bytes].decode(errors="ignore"), self.site)

    def part(self, key: str) -> ParcelItem:
        return ParcelItem(self.fields.get(key) or {}, self.site)

    def parts(self, key: str) -> list[ParcelItem]:
        return [ParcelItem(fields, self.site) for fields in self._list(key)]

    def lines(self, key: str) -> list[str]:
        return [ParcelItem({key: value}, self.site).line(key) for value in self._list(key)]

    def numbers(self, key: str) -> list[int]:
        return [ParcelItem({key: value}, self.site).number(key) for value in self._list(key)]

    def _list(self, key: str) -> list[object]:
        values = self.fields.get(key) or []
        if not isinstance(values, list) or len(values) > MAX_ENTRIES:
            raise MalformedEnvelope(f"its {key} is not a list of at most {MAX_ENTRIES}")
        return values
