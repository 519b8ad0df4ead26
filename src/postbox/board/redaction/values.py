"""Find where each value of a TOML text is written, and under which keys."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import tomlkit
from tomlkit.container import Container
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AbstractTable, AoT, Array, Item, String, StringType

Span = tuple[int, int]

# TOML allows no NUL, so nothing else in the text looks like this.
_MARKER = re.compile(r"'\0(\d+)'")
# A backslash at the end of a line stands for nothing, and every other spelling for one character.
_CHARACTER = re.compile(r"(?P<nothing>\\[ \t]*\n[ \t\n]*)|\\(?:x.{2}|u.{4}|U.{8}|.)|.", re.DOTALL)


class NotToml(Exception):
    """It has no message, since the parser's may quote a value."""


@dataclass(frozen=True)
class Value:
    """A string, number, date or boolean. `spelling` begins at `start`, inside any quotes."""

    keys: tuple[str, ...]
    text: str
    previous: str
    """The text of the value before it in the same array."""
    quote: str
    spelling: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.spelling)

    def locate(self, spans: list[Span]) -> list[Span]:
        """Turn spans of `text` into spans of the file, where an escape takes more room."""
        if not spans:
            return []
        skipped = int(self.spelling.startswith("\n"))
        if not self.quote.startswith('"') or "\\" not in self.spelling:
            return [(self.start + skipped + a, self.start + skipped + b) for a, b in spans]
        written = [
            c.span() for c in _CHARACTER.finditer(self.spelling, skipped) if not c["nothing"]
        ]
        return [(self.start + written[a][0], self.start + written[b - 1][1]) for a, b in spans]


def values_in(text: str) -> list[Value]:
    """The values in the order of the text. Raises NotToml.

    tomlkit keeps no positions. So each value is swapped for a numbered marker, and the positions
    are counted off in what tomlkit then writes.
    """
    found: list[tuple[tuple[str, ...], Item, str]] = []

    def marked(item: Item, keys: tuple[str, ...], previous: str = "") -> Item:
        if isinstance(item, AbstractTable):
            mark_all(item.value, keys)
        elif isinstance(item, AoT):
            for table in item.body:
                mark_all(table.value, keys)
        elif isinstance(item, Array):
            for index, element in enumerate(list(_elements(item))):
                item[index] = marked(element, keys, previous)
                previous = str(element) if isinstance(element, String) else ""
        else:
            found.append((keys, item, previous))
            return String(StringType.SLL, "", f"\0{len(found) - 1}", item.trivia)
        return item

    def mark_all(container: Container, keys: tuple[str, ...]) -> None:
        for index, (key, item) in enumerate(container.body):
            if key is not None:
                container.body[index] = key, marked(item, (*keys, key.key))

    try:
        document = tomlkit.parse(text)
        mark_all(document, ())
        parts = _MARKER.split(document.as_string())
    except (TOMLKitError, ValueError, RecursionError):
        raise NotToml from None
    values, position = [], len(parts[0])
    for index in range(1, len(parts), 2):
        keys, item, previous = found[int(parts[index])]
        parts[index] = written = item.as_string()
        quote, meant = (item.type.value, str(item)) if isinstance(item, String) else ("", written)
        spelling = written[len(quote) : len(written) - len(quote)]
        values.append(Value(keys, meant, previous, quote, spelling, position + len(quote)))
        position += len(written) + len(parts[index + 1])
    if "".join(parts) != text:
        # tomlkit gathers the parts of an array of tables, so the positions would be wrong.
        raise NotToml
    return values


def _elements(array: Array) -> Iterator[Item]:
    return (tomlkit.item(element) for element in array)
