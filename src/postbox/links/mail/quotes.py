"""Cuts the quote of our own mail from the end of a reply. In doubt, nothing is cut."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import dropwhile

from mailparser_reply.constants import MAIL_LANGUAGES
from mailparser_reply.parser import EmailMessage

from postbox.model.text import trim

# "On Monday, Ann wrote:", or Outlook's From, Sent, To and Subject, in a dozen languages.
_HEADING = EmailMessage("", list(MAIL_LANGUAGES)).HEADER_REGEX
# Its cost grows with the square of a line's length.
_MAX_LINES, _MAX_LINE_LENGTH, _MAX_HEADINGS = 1000, 200, 10
_FIELD = re.compile(r"[>* ]*\w+( \w+)? ?:")
_RULE = re.compile(r"_{8,}|-{5,}[^-]*-{5,}")
_WORD = re.compile(r"[^\W_]+|[^\0-\x7f\s•·\ufeff]")
_URL, _NUMBER = re.compile(r"https?://[^\s<>()\[\]]+"), re.compile(r"(?m)^[> ]*\d+\. (?= *\S)")


def without_quote(text: str, sent: str, names: list[str]) -> str:
    """`sent` is what we wrote, and `names` are what a quote's heading may call us.

    People write lines that look like a heading, and answer inside a quote. So what follows a
    heading is cut only on two of three signs: the heading names us, every line below it is marked
    with `>`, and no word below it is new. On the first two alone, new words may stand above our
    text, where a mail gateway puts its warning, but not within it.
    """
    lines = text.split("\n")
    unmarked = (n for n in reversed(range(len(lines))) if lines[n].lstrip()[:1] not in ("", ">"))
    last_unmarked = next(unmarked, -1)
    us = re.compile("|".join(rf"\b{re.escape(name)}\b" for name in names if name), re.IGNORECASE)
    for start, end in _headings(lines):
        names_us, is_marked = bool(us.search(" ".join(lines[start:end]))), last_unmarked < end
        quoted = _from_our_start(sent, lines[end:]) if names_us and is_marked else lines[end:]
        if (names_us or is_marked) and _is_from(sent, quoted):
            while start and _RULE.fullmatch(lines[start - 1].strip() or "_" * 8):
                start -= 1
            # With nothing below it, a heading is the person's own last line.
            return trim("\n".join(lines[:start])) if start and end < len(lines) else text
    return text


def _headings(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Yields the first line of each heading, and the line after its last."""
    short = [" ".join(line.split())[:_MAX_LINE_LENGTH] for line in lines[:_MAX_LINES]]
    text, position = "\n".join(short), 0
    for _ in range(_MAX_HEADINGS):
        if not (found := _HEADING.search(text, position)):
            return
        heading = found[0].strip("\n")
        begin = text.index(heading, found.start())
        fields, _newline, last = heading.rpartition("\n")
        # The pattern for Outlook's fields takes one more line, whatever that holds.
        if _FIELD.match(fields) and not _FIELD.match(last):
            heading = fields
        position = begin + len(heading)
        yield text.count("\n", 0, begin), text.count("\n", 0, position) + 1


def _from_our_start(sent: str, lines: list[str]) -> list[str]:
    """Leaves out the lines above the first that begins as one of ours does."""
    starts = {word[0] for line in sent.split("\n") if (word := _WORD.search(line))}
    return list(dropwhile(lambda line: not ((w := _WORD.search(line)) and w[0] in starts), lines))


def _is_from(sent: str, lines: list[str]) -> bool:
    """Whether the lines' words are all in `sent`, in the same order.

    A mail program that quotes our HTML numbers its lists anew, and repeats the address of a link.
    """
    urls = set(_URL.findall(sent))
    text = _NUMBER.sub("", _URL.sub(lambda url: "" if url[0] in urls else url[0], "\n".join(lines)))
    ours = (word[0] for word in _WORD.finditer(sent))
    return all(word[0] in ours for word in _WORD.finditer(text))
