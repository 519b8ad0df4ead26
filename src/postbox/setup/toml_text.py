"""Find, add and remove settings in a TOML text, and leave every other character alone.

Python 3.9 has no TOML parser, and tomllib loses the formatting, so this locates statements itself.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from postbox.errors import ConfigError
from postbox.runtime.packages import load_toml

_SHORT = r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
_LONG = r'"""(?:[^\\]|\\[\s\S])*?"{3,5}' + r"|'''[\s\S]*?'{3,5}"
_WORD = rf"[\w-]+|{_SHORT}"
_KEY = rf"(?:{_WORD})(?:[ \t]*\.[ \t]*(?:{_WORD}))*"
_OPENING = re.compile(rf"[ \t]*(?:\[\[?[ \t]*({_KEY})[ \t]*\]\]?|({_KEY})[ \t]*=[ \t]*)?")
_TOKEN = re.compile(rf"""{_LONG}|{_SHORT}|#[^\r\n]*|[^\s"'#\[\]{{}},]+|[\[\]{{}},\s]""")
_LINE_END = re.compile(r"[ \t]*(?:#[^\r\n]*)?(?:\r?\n|\Z)")

Keys = tuple[str, ...]


@dataclass
class _Statement:
    """A table header or an assignment, in whole lines. For a header, `table` equals `keys`."""

    table: Keys
    keys: Keys
    start: int
    end: int
    value: tuple[int, int] | None


class TomlText:
    """Each edit returns the new text and leaves this object unchanged. Raises ConfigError."""

    def __init__(self, path: str, text: str) -> None:
        self._path, self._text = path, text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._statements = list(self._scan())
        if sys.version_info >= (3, 11):
            import tomllib

            try:
                tomllib.loads(text.removeprefix("\ufeff"))
            except (ValueError, RecursionError) as error:
                raise ConfigError(f"{path} is not TOML: {error}", "Correct that line.") from None

    def has(self, keys: Keys) -> bool:
        return bool(self._under(keys))

    def get(self, *keys: str) -> Any:
        """A string, a boolean or a list of them; None if it is not set."""
        found = self._assignment(keys)
        return self._read(self._text[slice(*found.value)]) if found and found.value else None

    def with_table(self, keys: Keys, values: dict[str, Any]) -> str:
        self._refuse_inline(keys)
        lines = [f"[{dotted(keys)}]", *(_line((key,), values[key]) for key in values)]
        return self._inserted(len(self._text), ["", *lines] if self._text.strip() else lines)

    def without(self, keys: Keys) -> str:
        """Remove a setting, or a table with its subtables. Comments on their own lines stay."""
        text = self._text
        for statement in reversed(self._under(keys)):
            head = text[: statement.start]
            if not statement.value and f"{self._newline}{head}".endswith(self._newline * 2):
                head = head.removesuffix(self._newline)
            text = head + text[statement.end :]
        return text

    def with_item(self, keys: Keys, item: str) -> str:
        """Insert the item first in its list, where no comment or trailing comma is in the way."""
        self._refuse_inline(keys[:-1])
        if (found := self._assignment(keys)) and found.value:
            comma, at = ", " if self.items(keys) else "", found.value[0] + 1
            return self._text[:at] + _literal(item) + comma + self._text[at:]
        return self.with_value(keys, [item])

    def with_value(self, keys: Keys, value: object) -> str:
        """Add a setting that is not there yet."""
        self._refuse_inline(keys[:-1])
        siblings = [s for s in self._under(keys[:-1]) if len(s.table) < len(keys)]
        if not siblings:
            return self.with_table(keys[:-1], {keys[-1]: value})
        return self._inserted(siblings[0].end, [_line(keys[len(siblings[0].table) :], value)])

    def with_setting(self, key: str, value: object) -> str:
        """Set a key of postbox's own file, which may spell it in capitals or with hyphens."""
        for statement in self._statements:
            if statement.value and ".".join(statement.keys).lower().replace("-", "_") == key:
                start, end = statement.value
                return self._text[:start] + _literal(value) + self._text[end:]
        return self._inserted(int(self._text.startswith("\ufeff")), [_line((key,), value)])

    def without_item(self, keys: Keys, item: str) -> str:
        found = self._assignment(keys)
        tokens = _TOKEN.finditer(self._text, *found.value) if found and found.value else ()
        for token in tokens:
            if token[0][0] in "\"'" and self._read(token[0]) == item:
                rest = re.sub(r"\A(\s*), ?", r"\1", self._text[token.end() :])
                return self._text[: token.start()] + rest
        return self._text

    def items(self, keys: Keys) -> list[Any]:
        found = self.get(*keys)
        if not (found is None or isinstance(found, list)):
            raise ConfigError(f"{self._path}: {'.'.join(keys)} is not a list", "Correct it.")
        return found or []

    def is_empty(self, keys: Keys) -> bool:
        return not any(statement.value for statement in self._under(keys))

    def _under(self, keys: Keys) -> list[_Statement]:
        return [s for s in self._statements if s.keys[: len(keys)] == keys]

    def _assignment(self, keys: Keys) -> _Statement | None:
        return next((s for s in self._statements if s.value and s.keys == keys), None)

    def _refuse_inline(self, keys: Keys) -> None:
        for depth in range(1, len(keys) + 1):
            if self._assignment(keys[:depth]):
                name = dotted(keys[:depth])
                cause = f"{self._path}: {name} is an inline value, so no key can be added to it"
                raise ConfigError(cause, f"Write it as a table, under [{name}].")

    def _inserted(self, at: int, lines: list[str]) -> str:
        head = self._text[:at]
        if head.removeprefix("\ufeff") and not head.endswith("\n"):
            head += self._newline
        return head + "".join(line + self._newline for line in lines) + self._text[at:]

    def _read(self, value: str) -> Any:
        try:
            return load_toml(f"value = {value}")["value"]
        except ValueError:
            raise ConfigError(f"{self._path}: {value[:80]} is not a value", "Correct it.") from None

    def _scan(self) -> Iterator[_Statement]:
        text, at = self._text, int(self._text.startswith("\ufeff"))
        table: Keys = ()
        while at < len(text) and (opening := _OPENING.match(text, at)):
            header, key = opening.groups()
            last = self._value_end(opening.end()) if key else opening.end()
            closing = _LINE_END.match(text, last) if last is not None else None
            if not closing:
                line = text.count("\n", 0, at) + 1
                raise ConfigError(f"{self._path} is not TOML at line {line}", "Correct that line.")
            if header:
                table = self._keys(header)
                yield _Statement(table, table, at, closing.end(), None)
            elif key:
                value = (opening.end(), closing.start())
                yield _Statement(table, table + self._keys(key), at, closing.end(), value)
            at = closing.end()

    def _value_end(self, at: int) -> int | None:
        depth, end = 0, None
        while token := _TOKEN.match(self._text, at):
            if not depth and token[0][0] in "\r\n#":
                break
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            at, end = token.end(), end if token[0].isspace() else token.end()
        return None if depth else end

    def _keys(self, text: str) -> Keys:
        return tuple(self._read(w) if w[0] in "\"'" else w for w in re.findall(_WORD, text))


def dotted(keys: Keys) -> str:
    return ".".join(key if re.fullmatch(r"[\w-]+", key, re.A) else _literal(key) for key in keys)


def _line(keys: Keys, value: object) -> str:
    return f"{dotted(keys)} = {_literal(value)}"


def _literal(value: object) -> str:
    """JSON's strings, numbers and lists are also valid TOML."""
    return json.dumps(value, ensure_ascii=False)
