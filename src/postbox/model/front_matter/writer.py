"""Write front matter that YAML 1.1 and 1.2 readers all read alike."""

from __future__ import annotations

from postbox.model.front_matter.plain import INDICATORS
from postbox.model.front_matter.source import MAX_DEPTH, TOO_DEEP

# In lower case, every word that some version of YAML reads as other than a string.
_RESERVED = frozenset(
    ("null", "true", "false", "yes", "no", "on", "off", "y", "n", "~", "=", "<<")
) | {".inf", "+.inf", ".nan"}
# All that numbers, base-60 numbers and timestamps are spelled with.
_NUMERIC = "0123456789+-._:eEtTZ "
_SHORT_ESCAPES = (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("\t", "\\t"), ("\r", "\\r"))

# Most lines recur from one envelope, or one move, to the next. functools is too slow to import.
_recent: dict[tuple[object, object, str], str] = {}
_SHORT, _MAX_RECENT = 200, 2048


def write_field(key: str, value: object) -> str:
    """Return one top-level field as YAML, ending in a newline.

    Raises TypeError for a value that YAML's core schema cannot hold, and ValueError for one
    nested deeper than the reader accepts.
    """
    return _entry(key, value, "", 2)


def needs_escapes(text: str) -> bool:
    """Tell whether `text` has a character that YAML allows only as an escape."""
    return any(_is_unsafe(char) for char in set(text))


def _is_unsafe(char: str) -> bool:
    return (
        (char < " " and char not in "\n\t")
        or "\x7f" <= char <= "\x9f"
        or "\ud800" <= char <= "\udfff"
        or char in "\u2028\u2029\ufeff\ufffe\uffff"
    )


def _entry(key: object, value: object, margin: str, depth: int) -> str:
    """Write `key: value` from the cursor; `margin` is the key's own indentation."""
    if value is not None and (type(value) is not str or len(value) > _SHORT):
        return _spell_entry(key, value, margin, depth)
    known = (key, value, margin)
    text = _recent.get(known)
    if text is None:
        if len(_recent) >= _MAX_RECENT:
            _recent.clear()
        text = _recent[known] = _spell_entry(key, value, margin, depth)
    return text


def _spell_entry(key: object, value: object, margin: str, depth: int) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a front matter key must be a string, not {type(key).__name__}")
    name = key if _can_be_plain(key) else _double_quoted(key)
    if value == []:
        return f"{name}: []\n"
    inner = margin + "  "
    if isinstance(value, (list, tuple, dict)) and value:
        return f"{name}:\n{inner}{_node(value, inner, depth)}"
    return f"{name}: {_node(value, inner, depth)}"


def _node(value: object, margin: str, depth: int) -> str:
    """Write a value from the cursor; its further lines are indented by `margin`."""
    if isinstance(value, str):
        return _string(value, margin)
    if not isinstance(value, (list, tuple, dict)):
        return _typed_scalar(value) + "\n"
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(value, dict):
        entries = [_entry(key, item, margin, depth + 1) for key, item in value.items()]
        return margin.join(entries) or "{}\n"
    return margin.join(["- " + _node(item, margin + "  ", depth + 1) for item in value]) or "[]\n"


def _typed_scalar(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return int.__repr__(value)
    if isinstance(value, float):
        text = float.__repr__(value)
        # YAML 1.1 wants a point in every float: 1e+16 would be a string there.
        if "." not in text:
            text = text.replace("e", ".0e").replace("inf", ".inf").replace("nan", ".nan")
        return text
    raise TypeError(f"front matter cannot hold a value of type {type(value).__name__}")


def _string(text: str, margin: str) -> str:
    if _can_be_plain(text):
        return text + "\n"
    if not _can_be_block(text):
        return _double_quoted(text) + "\n"
    header = "|\n" if text[-1] == "\n" else "|-\n"
    lines = text.removesuffix("\n").split("\n")
    return header + "".join([f"{margin}{line}\n" if line else "\n" for line in lines])


def _can_be_plain(text: str) -> bool:
    if text.isidentifier():
        return text.lower() not in _RESERVED
    if not text or text[0] in INDICATORS or ": " in text or " #" in text or text[-1] == ":":
        return False
    # Readers differ on which blanks they trim, so any at either end are quoted.
    if text != text.strip() or text.lower() in _RESERVED:
        return False
    if not text.isprintable() and ("\n" in text or "\t" in text or needs_escapes(text)):
        return False
    return text[0] not in "0123456789+." or not _looks_typed(text)


def _looks_typed(text: str) -> bool:
    """Tell whether a reader might see a number, a time or the end of the document."""
    if text.startswith(("0x", "0o", "0b", "+0x", "+0o", "+0b", "...")):
        return True
    is_uuid = len(text) == 36 and text[8:24:5] == "----"
    return not is_uuid and not text.lstrip(_NUMERIC)


def _can_be_block(text: str) -> bool:
    """Only clean text: blanks at a line's end would not survive an editor that trims them."""
    return (
        "\n" in text
        and not text[0].isspace()
        and not text.endswith((" ", "\t", "\n\n"))
        and " \n" not in text
        and "\t\n" not in text
        and not needs_escapes(text)
    )


def _double_quoted(text: str) -> str:
    if text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    for char, escape in _SHORT_ESCAPES:
        text = text.replace(char, escape)
    if not text.isprintable():
        text = text.translate({ord(char): _escape(char) for char in set(text) if _is_unsafe(char)})
    return f'"{text}"'


def _escape(char: str) -> str:
    # In the short form, two surrogates side by side would read back as one character.
    return f"\\U{ord(char):08x}" if "\ud800" <= char <= "\udfff" else f"\\u{ord(char):04x}"
