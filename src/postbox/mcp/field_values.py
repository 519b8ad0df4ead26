"""Check a field's value. Some clients send a list, a number or a boolean as its JSON text."""

from __future__ import annotations

import json
from typing import Any

# The JSON types of fields. The last three are all strings to a client.
BOOLEAN, INTEGER, ARRAY = "boolean", "integer", "array"
TEXT, NAME, NAMES = "text", "name", "names"
MAX_ITEMS = 1000
WORDING = {
    BOOLEAN: "true or false",
    INTEGER: "a whole number, 0 or more",
    ARRAY: f"a list of at most {MAX_ITEMS} strings",
    TEXT: "a string",
    NAME: "one string",
    NAMES: "a string, with commas between names",
}


def checked(kind: str, value: Any) -> Any:
    """Returns the value in the verb's type, or None for an empty list. Raises ValueError."""
    if kind in (ARRAY, NAME, NAMES):
        return _from_list(kind, _strings(value))
    if kind != TEXT and isinstance(value, str):
        value = _decoded(value.lower())
    if kind == INTEGER and isinstance(value, float) and value.is_integer():
        value = int(value)
    is_of_type = type(value) is {BOOLEAN: bool, INTEGER: int, TEXT: str}[kind]
    if not is_of_type or (kind == INTEGER and value < 0):
        raise ValueError(value)
    return value


def _from_list(kind: str, items: list[str]) -> str | list[str] | None:
    if len(items) > (1 if kind == NAME else MAX_ITEMS):
        raise ValueError(items)
    if kind == NAMES and any(
        item.strip()[:1] + item.strip()[-1:] in ("[]", '""') for item in items
    ):
        raise ValueError(items)
    return (items if kind == ARRAY else ",".join(items)) or None


def _strings(value: Any) -> list[str]:
    found: list[str] = []
    for item in value if isinstance(value, list) else [value]:
        items = _decoded(item) if _is_list_text(item) else [item]
        if not all(isinstance(each, str) and not _is_list_text(each) for each in items):
            raise ValueError(item)
        found += items
    return found


def _is_list_text(value: Any) -> bool:
    """A path such as `[id]/page.tsx` also begins with a bracket, and is no list."""
    if not (isinstance(value, str) and value.lstrip().startswith("[")):
        return False
    return value.lstrip()[1:].lstrip().startswith(('"', "'", "]", "\\", '["', "{"))


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError(text) from None
