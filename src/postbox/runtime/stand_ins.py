"""What the bundled CLI uses in place of packages. Only `packages.py` calls these."""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

_POLL_SECONDS = 0.04

_DIGITS = "0123456789"
_HEX = _DIGITS + "abcdefABCDEF"
_RADIXES = {"0x": (16, _HEX), "0o": (8, "01234567"), "0b": (2, "01")}
_BARE = frozenset(_DIGITS + "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_")
_WORD = _BARE | frozenset("+.:")
_CONTROLS = frozenset(map(chr, (*range(9), *range(11, 32), 127)))
_ESCAPES = {"b": "\b", "t": "\t", "n": "\n", "f": "\f", "r": "\r", '"': '"', "\\": "\\"}
_ESCAPED = {
    **{ord(char): f"\\u{ord(char):04x}" for char in _CONTROLS},
    **{ord(char): f"\\{letter}" for letter, char in _ESCAPES.items() if char != "\t"},
}
_JSON_ESCAPED = {**_ESCAPED, 9: "\\t", 127: "\x7f"}
_MAX_DEPTH = 32
# Converting digits is quadratic.
_MAX_NUMBER_LENGTH = 500


def uuid7() -> int:
    """The time in milliseconds, the version, the variant and 62 random bits."""
    random = int.from_bytes(os.urandom(8), "big") >> 2
    return (time.time_ns() // 1_000_000) << 80 | 7 << 76 | 2 << 62 | random


def changes(directories: list[str], tick: float) -> Generator[None, None, None]:
    """Poll the directories' mtimes."""
    seen = None
    settled = due = 0.0
    unsure = False
    while True:
        now = time.monotonic()
        stamps = [_stamp(directory) for directory in directories]
        if stamps != seen:
            seen, settled, unsure = stamps, now + _grain(stamps), True
        if unsure or now >= due:
            # A second change can share the first one's timestamp, so go on until its tick is over.
            unsure, due = now < settled, now + tick
            yield
        time.sleep(max(min(_POLL_SECONDS, due - time.monotonic()), 0.001))


def _stamp(directory: str) -> tuple[int, int] | None:
    try:
        status = os.stat(directory)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ino


def _grain(stamps: list[tuple[int, int] | None]) -> float:
    """How long one timestamp may last. Whole seconds suggest a disk that keeps nothing finer."""
    return 2.0 if any(stamp and stamp[0] % 1_000_000_000 == 0 for stamp in stamps) else 0.02


def dump_json(value: object) -> str:
    if isinstance(value, str):
        plain = value.isprintable() and '"' not in value and "\\" not in value
        return f'"{value if plain else value.translate(_JSON_ESCAPED)}"'
    if isinstance(value, dict):
        return f"{{{', '.join([f'{dump_json(k)}: {dump_json(v)}' for k, v in value.items()])}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(dump_json, value))}]"
    if value is None or isinstance(value, bool):
        return "null" if value is None else "true" if value else "false"
    if isinstance(value, (int, float)):
        return repr(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


def dump_toml(values: dict[str, str | int | bool | list[str]]) -> str:
    """The same text that tomli-w writes."""
    return "".join(
        f"{key if key and _BARE.issuperset(key) else _literal(key)} = {_literal(value)}\n"
        for key, value in values.items()
    )


def _literal(value: object) -> str:
    if isinstance(value, str):
        return f'"{value.translate(_ESCAPED)}"'
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, list):
        items = "".join(f"    {_literal(item)},\n" for item in value)
        return f"[\n{items}]" if items else "[]"
    raise TypeError(f"flat TOML cannot hold a value of type {type(value).__name__}")


def load_toml(text: str) -> dict[str, Any]:
    """TOML 1.0 without dates, dotted keys, inline tables or arrays of tables."""
    return _Toml(text.replace("\r\n", "\n")).document()


class _Toml:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def document(self) -> dict[str, Any]:
        if not _CONTROLS.isdisjoint(self.text):
            self.at = next(at for at, char in enumerate(self.text) if char in _CONTROLS)
            raise self._error(f"the control character {self._peek()!r} is not allowed; remove it")
        root: dict[str, Any] = {}
        table = root
        while self._skip(" \t\n"):
            if self._take("["):
                if self._peek() == "[":
                    raise self._error("arrays of tables are not supported")
                name = self._key(root, "]")
                table = root[name] = {}
            else:
                name = self._key(table, "=")
                table[name] = self._value(0)
            if self._skip(" \t") not in ("", "\n"):
                raise self._error("the line should end here; quote text, and give one key a line")
        return root

    def _error(self, cause: str) -> ValueError:
        line = self.text.count("\n", 0, self.at) + 1
        return ValueError(f"line {line}: {cause}")

    def _peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def _take(self, expected: str) -> bool:
        found = self.text.startswith(expected, self.at)
        if found:
            self.at += len(expected)
        return found

    def _run(self, allowed: frozenset[str] | str) -> str:
        text, start = self.text, self.at
        while self.at < len(text) and text[self.at] in allowed:
            self.at += 1
        return text[start : self.at]

    def _skip(self, blanks: str) -> str:
        """Skip blanks and comments, and return the next character."""
        self._run(blanks)
        while self._peek() == "#":
            end = self.text.find("\n", self.at)
            self.at = len(self.text) if end < 0 else end
            self._run(blanks)
        return self._peek()

    def _key(self, table: dict[str, Any], closer: str) -> str:
        first = self._skip(" \t")
        if first in ("'", '"'):
            key = self._string(first)
        elif not (key := self._run(_BARE)):
            raise self._error("a key is missing; write `key = value`")
        if self._skip(" \t") == ".":
            raise self._error("dotted keys are not supported; quote a key that holds a dot")
        if not self._take(closer):
            raise self._error(f"{closer!r} is missing after {key[:40]!r}")
        if key in table:
            raise self._error(f"{key[:40]!r} appears twice; remove one")
        return key

    def _value(self, depth: int) -> object:
        first = self._skip(" \t")
        if first in ("'", '"'):
            return self._string(first * 3 if self.text.startswith(first * 3, self.at) else first)
        if first == "[":
            return self._array(depth + 1)
        if first == "{":
            raise self._error("inline tables are not supported; use a [table] header")
        if first in ("", "\n"):
            raise self._error("a value is missing")
        word = self._run(_WORD)
        value = word == "true" if word in ("true", "false") else _number(word)
        if value is None:
            raise self._error(f"{word[:40] or first!r} is not a value; put text in quotes")
        return value

    def _array(self, depth: int) -> list[object]:
        if depth > _MAX_DEPTH:
            raise self._error(f"arrays nest more than {_MAX_DEPTH} levels deep")
        opened = self.at
        self.at += 1
        items = []
        while self._skip(" \t\n") not in ("]", ""):
            items.append(self._value(depth))
            if self._skip(" \t\n") not in ("]", "") and not self._take(","):
                raise self._error("',' or ']' is missing in an array")
        if not self._take("]"):
            self.at = opened
            raise self._error("an array is never closed")
        return items

    def _string(self, delimiter: str) -> str:
        opened, quote, is_long = self.at, delimiter[0], len(delimiter) == 3
        self.at += len(delimiter)
        if is_long:
            self._take("\n")
        parts = []
        while not self._take(delimiter):
            char = self._peek()
            if not char or (char == "\n" and not is_long):
                self.at = opened
                raise self._error("a quote is never closed")
            self.at += 1
            parts.append(self._escape(is_long) if char == "\\" and quote == '"' else char)
        # Up to two quotes just before the closing three are text.
        if is_long:
            parts.append(quote * (self._take(quote) + self._take(quote)))
        return "".join(parts)

    def _escape(self, is_long: bool) -> str:
        letter = self._peek()
        if letter in _ESCAPES:
            self.at += 1
            return _ESCAPES[letter]
        if letter in ("u", "U"):
            width = 4 if letter == "u" else 8
            digits = self.text[self.at + 1 : self.at + 1 + width]
            code = int(digits, 16) if len(digits) == width and not digits.strip(_HEX) else -1
            if 0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF:
                self.at += 1 + width
                return chr(code)
        elif is_long and "\n" in self._run(" \t\n"):
            return ""
        raise self._error("a backslash starts no known escape; double it, or use single quotes")


def _number(word: str) -> float | None:
    if len(word) > _MAX_NUMBER_LENGTH:
        return None
    if word[:2] in _RADIXES:
        radix, digits = _RADIXES[word[:2]]
        return int(word[2:], radix) if _is_digits(word[2:], digits) else None
    if _unsigned(word) in ("inf", "nan"):
        return float(word)
    mantissa, e, exponent = _unsigned(word).lower().partition("e")
    whole, point, fraction = mantissa.partition(".")
    if not _is_digits(whole) or (whole[0] == "0" and whole != "0"):
        return None
    if (point and not _is_digits(fraction)) or (e and not _is_digits(_unsigned(exponent))):
        return None
    return float(word) if point or e else int(word)


def _unsigned(word: str) -> str:
    return word[1:] if word.startswith(("+", "-")) else word


def _is_digits(text: str, digits: str = _DIGITS) -> bool:
    """Digits, with single underscores between them."""
    return all(group and not group.strip(digits) for group in text.split("_"))
