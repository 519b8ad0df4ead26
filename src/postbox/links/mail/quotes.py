"""Cuts the quote of our own mail from the end of a reply. In doubt, nothing is cut."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mailparser_reply.constants import MAIL_LANGUAGES
from mailparser_reply.parser import EmailMessage

from postbox.model.text import trim

# "On Monday, Ann wrote:", or Outlook's From, Sent, To and Subject, in a dozen languages.
_HEADING = EmailMessage("", list(MAIL_LANGUAGES)).HEADER_REGEX
# Its cost grows with the square of a line's length.
_MAX_LINES, _MAX_LINE_LENGTH, _MAX_HEADINGS = 1000, 200, 10
_FIELD = re.compile(r"[>* ]*\w+( \w+)? ?:")
_RULE = re.compile(r"_{8,}|-{5,}[^-]*-{5,}")
_WORD = re.compile(r"[^\W_]+|[^\0-\x7f\s•·]")


def without_quote(text: str, sent: str, names: list[str]) -> str:
    """`sent` is what we wrote, and `names` are what a quote's heading may call us.

    People write lines that look like a heading, and answer inside a quote. So what follows a
    heading is cut only on two of three signs: the heading names us, every line below it is marked
    with `>`, and no word below it is new.
    """
    lines = text.split("\n")
    unmarked = (n for n in reversed(range(len(lines))) if lines[n].lstrip()[:1] not in ("", ">"))
    last_unmarked = next(unmarked, -1)
    us = re.compile("|".join(rf"\b{re.escape(name)}\b" for name in names if name), re.IGNORECASE)
    for start, end in _headings(lines):
        names_us, is_marked = bool(us.search(" ".join(lines[start:end]))), last_unmarked < end
        if (names_us and is_marked) or ((names_us or is_marked) and _is_from(sent, lines[end:])):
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


def _is_from(sent: str, lines: list[str]) -> bool:
    """Whether the lines' words are all in `sent`, in the same order."""
    ours = (word[0] for word in _WORD.finditer(sent))
    return all(word[0] in ours for line in lines for word in _WORD.finditer(line))
