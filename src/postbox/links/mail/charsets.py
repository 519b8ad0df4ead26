"""Turns a mail's bytes into text, by their charset label or else by charset-normalizer."""

from __future__ import annotations

import codecs
import re
from contextlib import suppress
from email import policy
from typing import NamedTuple

import charset_normalizer
import webencodings
from charset_normalizer.utils import any_specified_encoding

# Given more to choose from, the library reads a short Western text as Arabic or Chinese.
_UNLABELLED = ["cp1252", "iso2022_jp", "iso2022_kr"]
# The library's measure of an unlikely text. A short one with several accents is between these.
_LIKELY_CHAOS, _MAX_CHAOS = 0.2, 0.5
# ASCII is what programs write when they do not know. The others are no charsets of mail.
_SAY_NOTHING = ("ascii", "idna", "punycode", "raw-unicode-escape", "unicode-escape")
_WORD_LABEL = re.compile(r"(?<==\?)[\w.:-]{1,40}(?=\?[bBqQ]\?)")


class Decoded(NamedTuple):
    text: str
    is_whole: bool = True
    """False if some bytes were replaced, or were read as an unlikely text."""
    is_guess: bool = False


def decode(data: bytes, label: str = "", *, is_html: bool = False) -> Decoded:
    charset = _charset(label)
    if is_html and not charset:
        declared = any_specified_encoding(data) or ""
        # A <meta> that could be read as ASCII is not in UTF-16, whatever it says.
        charset = None if declared.startswith("utf_") else _charset(declared)
    # ISO 2022 is all ASCII bytes, and so would pass for UTF-8.
    if charset or b"\x1b$" not in data:
        with suppress(UnicodeError):
            text = webencodings.decode(data, charset or webencodings.UTF8, "strict")[0]
            text.encode()  # UTF-7 can spell half of a character.
            return Decoded(text)
    if not charset:
        found = charset_normalizer.from_bytes(
            data, threshold=_MAX_CHAOS, cp_isolation=_UNLABELLED
        ).best()
        if found:
            return Decoded(str(found), found.chaos < _LIKELY_CHAOS, is_guess=not data.isascii())
    text = webencodings.decode(data, charset or webencodings.UTF8)[0]
    return Decoded(text.encode(errors="replace").decode(), is_whole=False)


def decode_header(value: str) -> Decoded:
    """Reads the 8-bit bytes of a header, which the email package keeps as surrogates."""
    return decode(value.encode(errors="surrogateescape"))


def decode_words(text: str) -> str:
    """Decodes each `=?charset?B?...?=` of a subject or a file's name."""
    known = _WORD_LABEL.sub(lambda it: (_charset(it[0]) or webencodings.UTF8).codec_info.name, text)
    try:
        return str(policy.default.header_factory("subject", known)).encode().decode()
    except ValueError:
        return text


def _charset(label: str) -> webencodings.Encoding | None:
    """Reads a label as browsers do, to whom Latin-1 is Windows-1252, or else as Python does."""
    label, codec = label.partition("(")[0].strip('" '), None
    if not label.isascii():
        return None
    with suppress(LookupError, ValueError):
        b" ".decode(label, "ignore")  # This refuses a codec that is not for text, such as zlib.
        codec = codecs.lookup(label)
    if codec and codec.name in _SAY_NOTHING:
        return None
    known = webencodings.lookup(label) or (codec and webencodings.lookup(codec.name))
    # Browsers refuse ISO-2022-KR and HZ, by reading them as one replacement character.
    if known and known.name != "replacement":
        return known
    return webencodings.Encoding(codec.name, codec) if codec else None
