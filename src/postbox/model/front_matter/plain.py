"""Unquoted scalars: where they may start, where they end, and what type they have."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.model.front_matter.source import Source

INDICATORS = "-?:,[]{}#&*!|>'\"%@`"

_INFINITY = float("inf")
_WORDS: dict[str, object] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"), _INFINITY),
    **dict.fromkeys(("-.inf", "-.Inf", "-.INF"), -_INFINITY),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), float("nan")),
}
_RADIXES = {"0x": (16, "0123456789abcdefABCDEF"), "0o": (8, "01234567")}
# Converting digits is quadratic, and Python may be set to refuse more than 640 of them.
_MAX_NUMBER_LENGTH = 500
_UNSUPPORTED = {"&": "anchors", "*": "aliases", "!": "tags", "?": "`? ` keys"}


def resolve(text: str, as_text: bool) -> object:
    """Type a scalar by YAML 1.2's core schema; with `as_text`, only null is not a string."""
    if text in _WORDS:
        value = _WORDS[text]
        return text if as_text and value is not None else value
    if as_text or text[0] not in "0123456789+-." or len(text) > _MAX_NUMBER_LENGTH:
        return text
    if not text.lstrip("0123456789+-.eE"):
        # Over these characters, Python's grammar for numbers is the core schema's.
        try:
            return int(text) if text.lstrip("+-").isdigit() else float(text)
        except ValueError:
            return text
    if text[:2] in _RADIXES:
        radix, digits = _RADIXES[text[:2]]
        if text[2:] and not text[2:].lstrip(digits):
            return int(text[2:], radix)
    return text


def check_start(source: Source, start: str) -> None:
    """Refuse a scalar whose first two characters, `start`, are YAML syntax."""
    first = start[0]
    if first not in INDICATORS or (first in "-?:" and start[1:] not in " \t"):
        return
    if first in _UNSUPPORTED:
        raise source.error(f"{_UNSUPPORTED[first]} are not supported; put the text in quotes")
    raise source.error(f"unquoted text cannot start with {first!r}; put it in quotes")


def without_comment(text: str) -> str:
    """Cut a line at its comment, and drop the blanks before it."""
    if "#" in text:
        text = text.partition(" #")[0].partition("\t#")[0]
    return text.rstrip(" \t")


def find_key_colon(text: str) -> int:
    """Find the first colon that YAML takes for the end of a key, or return -1."""
    return (text.replace("\t", " ") + " ").find(": ")


def read_plain(source: Source, content: str, parent: int) -> str:
    """Read from `content`, the rest of this line, through the lines indented beyond `parent`."""
    check_start(source, content[:2])
    parts = []
    while True:
        text = without_comment(content)
        if find_key_colon(text) >= 0:
            raise source.error("a value holds ': '; put it in quotes, or correct the indentation")
        parts.append(text)
        source.row += 1
        if "#" in content[len(text) :]:
            break
        row = source.row
        while row < source.end and not source.lines[row].strip(" \t"):
            row += 1
        line = source.lines[row]
        content = line.lstrip(" \t")
        if content[:1] in "#" or len(line) - len(line.lstrip(" ")) <= parent:
            break
        parts.append("\n" * (row - source.row) or " ")
        source.row = row
    return "".join(parts)
