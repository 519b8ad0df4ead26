"""Single- and double-quoted scalars."""

from __future__ import annotations

from postbox.model.front_matter.source import FrontMatterError, Source

_ESCAPES = {
    "0": "\0",
    "a": "\a",
    "b": "\b",
    "t": "\t",
    "\t": "\t",
    "n": "\n",
    "v": "\v",
    "f": "\f",
    "r": "\r",
    "e": "\x1b",
    " ": " ",
    '"': '"',
    "/": "/",
    "\\": "\\",
    "N": "\x85",
    "_": "\xa0",
    "L": "\u2028",
    "P": "\u2029",
}
_HEX_WIDTHS = {"x": 2, "u": 4, "U": 8}
_BAD_ESCAPE = "a backslash starts no known escape; double it, or use single quotes"


def read_quoted(source: Source, column: int, parent: int) -> tuple[str, int]:
    """Read the scalar that opens at `column`. Returns its text and the column after it."""
    opened = source.row
    line = source.lines[opened]
    quote = line[column]
    start = column + 1
    parts = []
    while (close := find_closing_quote(line, start, quote)) < 0:
        text, joiner = _trim_line_end(line[start:], quote)
        parts.append(_decode(source, text, quote))
        row = source.row + 1
        while row < source.end and not source.lines[row].strip(" \t"):
            row += 1
        line = source.lines[row]
        # Stopping at the indentation keeps a stray quote from swallowing the fields below it.
        if row == source.end or len(line) - len(line.lstrip(" ")) <= parent:
            problem = "a quote is never closed; close it, and indent any further lines"
            raise FrontMatterError(opened + 1, problem)
        parts.append("\n" * (row - source.row - 1) or joiner)
        source.row = row
        start = len(line) - len(line.lstrip(" \t"))
    parts.append(_decode(source, line[start:close], quote))
    return "".join(parts), close + 1


def find_closing_quote(line: str, start: int, quote: str) -> int:
    """Find the first unescaped `quote` from `start`, or return -1."""
    while (found := line.find(quote, start)) >= 0:
        if quote == "'" and line.startswith("''", found):
            start = found + 2
        elif quote == '"' and _ends_in_escape(line[start:found]):
            start = found + 1
        else:
            break
    return found


def _ends_in_escape(text: str) -> bool:
    return (len(text) - len(text.rstrip("\\"))) % 2 == 1


def _trim_line_end(text: str, quote: str) -> tuple[str, str]:
    """For a line that the scalar continues past, return its text and the joiner to the next."""
    trimmed = text.rstrip(" \t")
    if quote == "'" or not _ends_in_escape(trimmed):
        return trimmed, " "
    if trimmed == text:
        return text[:-1], ""  # The line break itself is escaped.
    return text[: len(trimmed) + 1], " "  # The first of the trailing blanks is escaped.


def _decode(source: Source, text: str, quote: str) -> str:
    if quote == "'":
        return text.replace("''", "'")
    parts = []
    start = 0
    while (backslash := text.find("\\", start)) >= 0:
        parts.append(text[start:backslash])
        letter = text[backslash + 1 : backslash + 2]
        start = backslash + 2
        if letter in _ESCAPES:
            parts.append(_ESCAPES[letter])
            continue
        code, start = _read_code(source, text, backslash)
        # JSON, and so YAML, may spell one character as the two halves of a surrogate pair.
        if letter == "u" and 0xD800 <= code < 0xDC00 and text.startswith("\\u", start):
            low, after = _read_code(source, text, start)
            if 0xDC00 <= low < 0xE000:
                code, start = 0x10000 + (code - 0xD800) * 0x400 + low - 0xDC00, after
        parts.append(chr(code))
    parts.append(text[start:])
    return "".join(parts)


def _read_code(source: Source, text: str, backslash: int) -> tuple[int, int]:
    """Read a hexadecimal escape. Returns its code point and the index after it."""
    width = _HEX_WIDTHS.get(text[backslash + 1 : backslash + 2], 0)
    end = backslash + 2 + width
    digits = text[backslash + 2 : end]
    if not width or len(digits) < width or digits.strip("0123456789abcdefABCDEF"):
        raise source.error(_BAD_ESCAPE)
    code = int(digits, 16)
    if code > 0x10FFFF:
        raise source.error(_BAD_ESCAPE)
    return code, end
