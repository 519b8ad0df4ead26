"""Update the values in a JSON text, changing only the characters that have to change."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from postbox.runtime.json_comments import without_comments

_BLANKS = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


def rewritten(text: str, values: dict[str, Any]) -> str:
    """`text` is an object or blank. Adding a value and then removing it restores the text."""
    editor = _Editor(text)
    start = editor.skip(0)
    if start == len(text):
        opening = text + editor.newline if text.strip() and text[-1] != "\n" else text
        return opening + editor.dump(values, "") + editor.newline
    old, end = _DECODER.raw_decode(editor.bare, start)
    return text[:start] + editor.value(start, end, old, values) + text[end:]


@dataclass
class _Item:
    """A member or an element, with the blanks and comments between it and its commas."""

    before: str
    text: str
    after: str = ""


class _Editor:
    def __init__(self, text: str) -> None:
        self.text, self.bare = text, without_comments(text)
        self.newline = "\r\n" if "\r\n" in text else "\n"
        indent = re.search(r'^([ \t]+)"', self.bare, re.MULTILINE)
        self._step = indent[1] if indent else "  "

    def skip(self, at: int) -> int:
        blanks = _BLANKS.match(self.bare, at)
        return blanks.end() if blanks else at

    def dump(self, value: object, margin: str | None) -> str:
        """Serialize `value`, indented from `margin`, or on one line if `margin` is None."""
        text = json.dumps(value, indent=None if margin is None else self._step, ensure_ascii=False)
        return text.replace("\n", f"{self.newline}{margin}")

    def value(self, start: int, end: int, old: Any, new: Any) -> str:
        if old == new:
            return self.text[start:end]
        line = self.bare[self.bare.rfind("\n", 0, start) + 1 : start]
        margin = line[: len(line) - len(line.lstrip())]
        if type(old) is not type(new) or not isinstance(new, (dict, list)):
            return self.dump(new, margin)
        items, tail, added = self._kept(start, end, old, new)
        for key in added:
            tail = self._append(items, tail, key, new[key], margin)
        if not (items or tail.strip()):
            tail = ""
        inside = ",".join(item.before + item.text + item.after for item in items)
        return self.text[start] + inside + tail + self.text[end - 1]

    def _kept(self, start: int, end: int, old: Any, new: Any) -> tuple[list[_Item], str, list[Any]]:
        """Return the surviving items, the text after the last one, and the added keys."""
        survivors = _surviving_keys(old, new)
        items: list[_Item] = []
        at, carried = start + 1, ""
        for key in _keys(old):
            first = inner = self.skip(at)
            if isinstance(old, dict):
                inner = self.skip(self.skip(_DECODER.raw_decode(self.bare, first)[1]) + 1)
            last = _DECODER.raw_decode(self.bare, inner)[1]
            before, comma = _joined(carried, self.text[at:first]), self.skip(last)
            after, at = self.text[last:comma], comma + 1
            if key in survivors:
                value = self.value(inner, last, old[key], new[survivors[key]])
                items.append(_Item(before, self.text[first:inner] + value, after))
                carried = ""
            else:
                carried = _joined(before, after)
        tail = carried if old else self.text[at : end - 1]
        if items:
            tail, items[-1].after = items[-1].after + tail, ""
        taken = set(survivors.values())
        return items, tail, [key for key in _keys(new) if key not in taken]

    def _append(self, items: list[_Item], tail: str, key: Any, value: Any, margin: str) -> str:
        """Add an item and return the new tail. A comment after the last item stays with it."""
        comments, closing = tail.rstrip(), tail[len(tail.rstrip()) :]
        name = f"{self.dump(key, None)}: " if isinstance(key, str) else ""
        if items and "\n" not in items[-1].before + tail:
            items.append(_Item(f"{comments} ", name + self.dump(value, None)))
            return closing
        inner = margin + self._step
        if items and (indented := re.search(r"\n([ \t]*)\Z", items[-1].before)):
            inner = indented[1]
        if not items and "\n" not in closing:
            closing = self.newline + margin
        items.append(_Item(comments + self.newline + inner, name + self.dump(value, inner)))
        return closing


def _keys(container: Any) -> list[Any]:
    return list(container if isinstance(container, dict) else range(len(container)))


def _surviving_keys(old: Any, new: Any) -> dict[Any, Any]:
    """Map each surviving key or index to its new one. Lists may only grow at the end."""
    if isinstance(old, dict):
        return {key: key for key in old if key in new}
    pairs: dict[int, int] = {}
    for index, item in enumerate(old):
        may_be_removed = len(old) - index > len(new) - len(pairs)
        if len(pairs) < len(new) and (not may_be_removed or item == new[len(pairs)]):
            pairs[index] = len(pairs)
    return pairs


def _joined(first: str, second: str) -> str:
    """Join the gaps around a removed item. A `//` comment keeps the newline that ends it."""
    needs_break = "//" in first and not second.lstrip(" \t\r").startswith("\n")
    return (first if needs_break else first.rstrip()) + second
