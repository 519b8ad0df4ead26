"""Parses real-world mail into its sender, thread, text and files. It does no I/O."""

from __future__ import annotations

import mimetypes
import re
from collections.abc import Iterator
from email import policy, utils
from email.message import EmailMessage, MIMEPart
from email.parser import BytesParser
from functools import cached_property

import webencodings
from inscriptis import get_text
from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.model.config import ParserConfig
from mailparser_reply import EmailReplyParser
from mailparser_reply.constants import MAIL_LANGUAGES

from postbox.links.mail.settings import ADDRESS
from postbox.model.text import one_line, trim, unix_lines

_ID = re.compile(r"<[!-;=?-~]{1,900}>")
_LABEL = re.compile(r"(?<==\?)[\w.:-]{1,40}(?=\?[bBqQ]\?)")
_NAME_AND_ADDRESS = re.compile(r'[^,<>]*<([^\s<>():"]+)>')
# With strict parsing, one malformed address hides all the others, including a denied one.
_LENIENT = {"strict": False} if hasattr(utils, "supports_strict_parsing") else {}
_MAX_HEADER_LENGTH, _SEARCHED_FOR_QUOTES, _MAX_IDS = 16 << 10, 8 << 10, 40
_HTML = ParserConfig(css=CSS_PROFILES["strict"], display_links=True)
_SIGNATURES = ("application/pgp-signature", "application/pkcs7-signature")


class Incoming:
    """Reading a header never raises. `text` and `files` may, if the body cannot be parsed."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._head = list(BytesParser().parsebytes(data, headersonly=True).raw_items())

    def headers(self, name: str) -> list[str]:
        """Returns the values of a header, unfolded but not decoded."""
        values = (value for key, value in self._head if key.lower() == name)
        raw = (value[:_MAX_HEADER_LENGTH].encode(errors="surrogateescape") for value in values)
        return [" ".join(value.decode(errors="replace").split()) for value in raw]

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
        raw = self.header("subject")
        written = _LABEL.sub(lambda label: _charset(label[0]).codec_info.name, raw)
        try:
            return one_line(str(policy.default.header_factory("subject", written)), 900)
        except ValueError:
            return one_line(raw, 900)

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
    def message(self) -> EmailMessage:
        return BytesParser(policy=policy.default).parsebytes(self.data)

    @cached_property
    def text(self) -> str:
        texts = (_text_of(part) for part in _leaves(self.message) if _is_text(part))
        return trim(unix_lines("\n".join(texts)).replace("\0", ""))

    @property
    def files(self) -> list[tuple[str, bytes]]:
        return [_file(part) for part in _leaves(self.message) if not _is_text(part)]


def without_quote(text: str) -> str:
    """Returns a reply's text above the quoted mail. This is a guess, so keep the full text too."""
    content = [(number, line) for number, line in enumerate(text.split("\n")) if line.strip()]
    # The parser is slow on blank lines and long texts, and it strips indentation.
    beginning = "\n".join(line for _, line in content)[:_SEARCHED_FOR_QUOTES]
    replies = EmailReplyParser(list(MAIL_LANGUAGES)).read(beginning).replies
    kept = replies[0].content.count("\n") + 1
    if len(replies) < 2 or replies[0].headers or kept >= len(content):
        return text
    return trim("\n".join(text.split("\n")[: content[kept][0]]))


def _ids(written: str) -> list[str]:
    return _ID.findall(written.replace(" ", ""))


def _leaves(part: MIMEPart) -> Iterator[MIMEPart]:
    """Yields the leaf parts. Of alternatives, it keeps the first non-empty text and all files."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        if part.get_content_type() not in _SIGNATURES:
            yield part
        return
    branches = [list(_leaves(inner)) for inner in part.iter_parts()]
    if part.get_content_subtype() == "alternative":
        with_text = (b for b in branches if any(_is_text(p) and _text_of(p).strip() for p in b))
        chosen = next(with_text, None)
        branches = [b if b is chosen else [p for p in b if not _is_text(p)] for b in branches]
    for branch in branches:
        yield from branch


def _is_text(part: MIMEPart) -> bool:
    kind = part.get_content_type()
    # A multipart whose boundary is missing has only text to show.
    is_textual = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    return is_textual and not (part.is_attachment() or part.get_filename())


def _text_of(part: MIMEPart) -> str:
    text: str = webencodings.decode(_bytes_of(part), _charset(part.get_content_charset("")))[0]
    if part.get_content_subtype() == "html":
        return str(get_text(text, _HTML))
    form, delsp = (str(part.get_param(name)).lower() for name in ("format", "delsp"))
    return _unflowed(text, delsp == "yes") if form == "flowed" else text


def _charset(label: str) -> webencodings.Encoding:
    """Reads a charset label as browsers do: gb2312 is GBK, and Latin-1 is Windows-1252."""
    return webencodings.lookup(label.lower().replace("us-ascii", "")) or webencodings.UTF8


def _unflowed(text: str, drops_space: bool) -> str:
    """By RFC 3676, a line that ends in a space continues on the next with the same quote depth."""
    pieces: list[str] = []
    open_quote = None
    for line in unix_lines(text).split("\n"):
        quote = line[: len(line) - len(line.lstrip(">"))]
        content = line[len(quote) :].removeprefix(" ")
        if quote != open_quote or content == "-- ":
            pieces.append(f"\n{quote} " if quote else "\n")
        open_quote = quote if content.endswith(" ") and content != "-- " else None
        pieces.append(content[:-1] if drops_space and open_quote is not None else content)
    return "".join(pieces)[1:]


def _bytes_of(part: MIMEPart) -> bytes:
    if part.is_multipart():  # A mail that was forwarded whole.
        untouched = policy.default.clone(refold_source="none")
        return b"".join(inner.as_bytes(policy=untouched) for inner in part.iter_parts())
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _file(part: MIMEPart) -> tuple[str, bytes]:
    name = re.split(r"[/\\]", one_line(part.get_filename(""), 1000))[-1]
    name = name.encode()[-200:].decode(errors="ignore").lstrip(". ")
    name = name or f"file{mimetypes.guess_extension(part.get_content_type()) or ''}"
    return name, _bytes_of(part)
