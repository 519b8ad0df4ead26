"""Parses real-world mail into its sender, subject and thread. It does no I/O."""

from __future__ import annotations

import re
from email import errors, utils
from email.parser import BytesHeaderParser
from functools import cached_property

from postbox.links.mail import charsets
from postbox.links.mail.body import Body
from postbox.links.mail.settings import ADDRESS, MESSAGE_ID
from postbox.model.text import one_line

_NAME_AND_ADDRESS = re.compile(r'(?:"[^"]*"|\([^()]*\)|[^,<>])*+<([^\s<>():"]+)>(?: ?\([^()]*\))?')
# With strict parsing, one malformed address hides all the others, including a denied one.
_LENIENT = {"strict": False} if hasattr(utils, "supports_strict_parsing") else {}
_MAX_HEADER_LENGTH, _MAX_IDS = 16 << 10, 40


class Incoming:
    """Reading a header never raises. `body` may: see `Body`."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        head = BytesHeaderParser().parsebytes(data)
        self._head = list(head.raw_items())
        defects = map(type, head.defects)
        self.has_stray_line = errors.MissingHeaderBodySeparatorDefect in defects
        """Whether a line that is no header ended the headers, which hides those below it."""

    def headers(self, name: str) -> list[str]:
        """Returns the values of a header, unfolded, with their encoded words as they are."""
        return [" ".join(value.text.split()) for value in self._decoded(name)]

    def header(self, name: str) -> str:
        return next(iter(self.headers(name)), "")

    def addresses(self, *names: str) -> list[str]:
        values = [value for name in names for value in self.headers(name)]
        try:
            pairs = utils.getaddresses(values, **_LENIENT)
        except RecursionError:
            return []
        return [address.lower() for _, address in pairs if "@" in address]

    @cached_property
    def sender(self) -> str:
        """Empty unless it is from exactly one address that can be written to."""
        named = _NAME_AND_ADDRESS.fullmatch(",".join(self.headers("from")))
        found = {named[1].lower()} if named else set(self.addresses("from"))
        return found.pop() if len(found) == 1 and ADDRESS.fullmatch(min(found)) else ""

    @cached_property
    def subject(self) -> str:
        return one_line(charsets.decode_words(self.header("subject")), 900)

    @cached_property
    def message_id(self) -> str:
        written = self.header("message-id")
        return next(iter(_ids(written) or _ids(f"<{written}>")), "")

    @cached_property
    def ancestors(self) -> list[str]:
        """The thread's Message-IDs, oldest first. A long thread keeps its first and latest."""
        parents = _ids(self.header("in-reply-to"))[:1]
        ids = [each for each in _ids(self.header("references")) if each not in parents] + parents
        return ids[:1] + ids[1:][-_MAX_IDS:]

    @property
    def zone(self) -> str:
        """The UTC offset in the Date header, or "" if it is missing or unknown (`-0000`)."""
        try:
            date = utils.parsedate_to_datetime(self.header("date"))
        except (ValueError, OverflowError):
            return ""
        return date.isoformat()[-6:] if date.tzinfo else ""

    @cached_property
    def body(self) -> Body:
        body = Body(self.data)
        if not all(subject.is_whole for subject in self._decoded("subject")):
            body.keep_whole_mail()
        return body

    def _decoded(self, name: str) -> list[charsets.Decoded]:
        values = (value for key, value in self._head if key.lower() == name)
        return [charsets.decode_header(value[:_MAX_HEADER_LENGTH]) for value in values]


def _ids(written: str) -> list[str]:
    return MESSAGE_ID.findall(written.replace(" ", ""))
