"""Reads a mail's MIME parts into its text and files. What cannot be read is kept as a file."""

from __future__ import annotations

import mimetypes
import re
from collections.abc import Iterator
from email import errors, message_from_bytes
from email.message import Message
from email.policy import Compat32

from asn1crypto.cms import ContentInfo
from inscriptis import get_annotated_text
from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.model.config import ParserConfig

from postbox.links.mail import charsets
from postbox.model.text import one_line, trim, unix_lines

_ORIGINAL_MAIL, _ORIGINAL_TEXT = "original.eml", "original-text.txt"
_MAX_HEADER_LENGTH = 4 << 10
_HTML = ParserConfig(
    css=CSS_PROFILES["strict"], display_links=True, annotation_rules={"blockquote": ["quote"]}
)
_SIGNATURES = ("application/pgp-signature", "application/pkcs7-signature")
_SMIME = ("application/pkcs7-mime", "application/x-pkcs7-mime")
_GMAIL_REACTION = "text/vnd.google.email-reaction+json"
_DAMAGE = (errors.MissingHeaderBodySeparatorDefect, errors.InvalidBase64LengthDefect)


class Encrypted(Exception):
    """The mail's content is encrypted, and postbox has no key."""


class _Policy(Compat32):
    """Unlike the default policy, compat32 reads a parameter that lacks its quotes."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return charsets.decode_header(re.sub("[\r\n]", "", value[:_MAX_HEADER_LENGTH]).strip()).text

    def fold_binary(self, name: str, value: str) -> bytes:
        """Writes a forwarded mail's headers as they came."""
        return unix_lines(f"{name}: {value}\n").encode(errors="surrogateescape")


_POLICY = _Policy(mangle_from_=False)


class Body:
    """Raises Encrypted, or whatever the parsers raise at a mail that is past reading."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._texts: dict[Message, charsets.Decoded] = {}
        parts = list(self._leaves(_opened(message_from_bytes(data, policy=_POLICY))))
        texts = [part for part in parts if _is_text(part)]
        written = "\n".join(self._text_of(part).text for part in texts)
        self.text = trim(unix_lines(written).replace("\0", ""))
        self.files = [_file(part) for part in parts if not (_is_text(part) or _is_unsplit(part))]
        self.is_reaction = _is_reaction(parts)
        self._originals: list[str] = []
        if any(map(_is_damaged, parts)):
            self.keep_whole_mail()
        elif doubtful := [p for p in texts if self._texts[p].is_guess or self._is_garbled(p)]:
            self.files.append((_ORIGINAL_TEXT, b"\n".join(map(_bytes_of, doubtful))))
            self._originals += [_ORIGINAL_TEXT] if any(map(self._is_garbled, doubtful)) else []

    def keep_whole_mail(self) -> None:
        if _ORIGINAL_MAIL not in self._originals:
            self.files.append((_ORIGINAL_MAIL, self._data))
            self._originals.append(_ORIGINAL_MAIL)

    @property
    def note(self) -> str:
        """What to tell the mail's reader, if some of it could not be read."""
        names = self._originals
        return f"[Some of this mail could not be read: see {names[-1]}]" if names else ""

    def _leaves(self, part: Message) -> Iterator[Message]:
        """Of alternatives, this keeps the first text that is not empty, and all files."""
        if part.get_content_maintype() != "multipart" or not part.is_multipart():
            if part.get_content_type() not in _SIGNATURES:
                yield part
            return
        branches = [list(self._leaves(inner)) for inner in _inner(part)]
        if part.get_content_subtype() == "alternative":
            chosen = next((branch for branch in branches if any(map(self._has_text, branch))), None)
            branches = [b if b is chosen else [p for p in b if not _is_text(p)] for b in branches]
        for branch in branches:
            yield from branch

    def _has_text(self, part: Message) -> bool:
        return _is_text(part) and bool(self._text_of(part).text.strip())

    def _is_garbled(self, part: Message) -> bool:
        return not self._text_of(part).is_whole

    def _text_of(self, part: Message) -> charsets.Decoded:
        if part not in self._texts:
            is_html = part.get_content_subtype() == "html"
            read = charsets.decode(_bytes_of(part), part.get_content_charset(""), is_html=is_html)
            form, delsp = (str(part.get_param(name)).lower() for name in ("format", "delsp"))
            if is_html:
                read = read._replace(text=_from_html(read.text))
            elif form == "flowed":
                read = read._replace(text=_unflowed(read.text, delsp == "yes"))
            self._texts[part] = read
        return self._texts[part]


def _opened(mail: Message) -> Message:
    """Takes the content out of an S/MIME signature, which is not checked."""
    while mail.get_content_type() in _SMIME and mail.get_filename("smime.p7m") == "smime.p7m":
        wrapper = ContentInfo.load(_bytes_of(mail))
        if "enveloped" in wrapper["content_type"].native:
            raise Encrypted
        content = wrapper["content"]["encap_content_info"]["content"].native
        mail = message_from_bytes(content, policy=_POLICY)
    if mail.get_content_type() == "multipart/encrypted":
        raise Encrypted
    return mail


def _is_text(part: Message) -> bool:
    kind = part.get_content_type()
    # A multipart with no parts in it at all has only text to show.
    is_bare = kind.startswith("multipart/") and not _is_unsplit(part)
    is_file = part.get_content_disposition() == "attachment" or part.get_filename()
    return (kind in ("text/plain", "text/html") or is_bare) and not is_file


def _is_unsplit(part: Message) -> bool:
    """Whether it is a multipart whose parts were not found, because its boundary is wrong."""
    return part.get_content_maintype() == "multipart" and b"\ncontent-" in _bytes_of(part).lower()


def _is_damaged(part: Message) -> bool:
    return _is_unsplit(part) or any(isinstance(defect, _DAMAGE) for defect in part.defects)


def _is_reaction(parts: list[Message]) -> bool:
    """Gmail adds a part of its own to a text. RFC 9078 marks the text, and may have more."""
    marks = {part.get_content_disposition() for part in parts}
    return marks == {"reaction"} or any(p.get_content_type() == _GMAIL_REACTION for p in parts)


def _from_html(html: str) -> str:
    """Marks the lines of a <blockquote> with `>`, as plain mail does."""
    page = get_annotated_text(html, _HTML)
    text: str = page.get("text", "")
    pieces, done = [], 0
    for start, end, _ in sorted(page.get("label", ())):
        if end > done:
            start = max(done, text.rfind("\n", done, start) + 1)
            pieces += [text[done:start], re.sub(r"(?m)^(?=.)", "> ", text[start:end])]
            done = end
    return "".join([*pieces, text[done:]])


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


def _inner(part: Message) -> list[Message]:
    return [inner for inner in part.get_payload() if isinstance(inner, Message)]


def _bytes_of(part: Message) -> bytes:
    if part.is_multipart():  # A mail that was forwarded whole.
        return b"".join(inner.as_bytes() for inner in _inner(part))
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _file(part: Message) -> tuple[str, bytes]:
    name = re.split(r"[/\\]", one_line(charsets.decode_words(part.get_filename("")), 1000))[-1]
    name = name.encode(errors="replace")[-200:].decode(errors="ignore").lstrip(". ")
    name = name or f"file{mimetypes.guess_extension(part.get_content_type()) or ''}"
    return name, _bytes_of(part)
