"""Read front matter: YAML 1.2 without anchors, tags or complex keys.

Each function starts at `source.row`, is given the unread rest of that line as `content`, and
leaves `source.row` after what it read. `parent` is the indent of the enclosing collection, and
`depth` the level that a collection found here would have.
"""

from __future__ import annotations

from postbox.model.front_matter.plain import (
    INDICATORS,
    check_start,
    find_key_colon,
    read_plain,
    resolve,
    without_comment,
)
from postbox.model.front_matter.quoted import find_closing_quote, read_quoted
from postbox.model.front_matter.source import MAX_DEPTH, TOO_DEEP, FrontMatterError, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["MAX_DEPTH", "FrontMatterError", "read_fields"]

_NOT_A_FIELD = "this is not a `key: value` line; add the key, or a space after its colon"
_MISALIGNED = "the indentation matches no line above; align it with its neighbours"
_NOT_SIMPLE = INDICATORS + " \t"
_ITEM_STARTS = ("-", "- ", "-\t")

# A caller passes the same few constant sets every time.
_lowered_keys: dict[frozenset[str], frozenset[str]] = {}


def read_fields(
    text: str, text_keys: frozenset[str] = frozenset()
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the top-level fields' values, and the source text of those that can be copied as is.

    Under a key in `text_keys`, in any case and at any depth, numbers and booleans stay as typed.
    The source texts can be joined in any order, and mixed with `write_field`'s output.
    """
    if text_keys not in _lowered_keys:
        _lowered_keys[text_keys] = frozenset(key.lower() for key in text_keys)
    source = Source(text, _lowered_keys[text_keys])
    indent, content = source.next_content()
    if indent < 0:
        return {}, {}
    if content[0] == "{":
        return _read_braces(source, content), {}  # No part of it can stand as a line of its own.
    starts: list[tuple[int, str | None]] = []
    values = _read_mapping(source, content, indent, 1, starts)
    if source.row < source.end:
        raise source.error(_MISALIGNED)
    if indent:
        return values, {}  # Indented fields cannot stand beside freshly written ones.
    spelling = _spell(source, starts)
    if not _is_printable(text):
        spelling = {key: field for key, field in spelling.items() if _is_printable(field)}
    return values, spelling


def _read_braces(source: Source, content: str) -> Any:
    """Read front matter that is one flow mapping, as JSON is."""
    values = _read_leaf(source, content, -1, 1, False)
    if source.next_content()[0] >= 0:
        raise source.error("text follows the closing brace; move it inside")
    return values


def _is_printable(text: str) -> bool:
    """Other YAML readers refuse raw control characters, or take them for line breaks."""
    if text.replace("\n", "").isprintable():
        return True
    from postbox.model.front_matter.writer import needs_escapes

    return not needs_escapes(text)


def _spell(source: Source, starts: list[tuple[int, str | None]]) -> dict[str, str]:
    """Cut the text at each field's first row; a field without a key is not to be copied."""
    lines = source.lines
    spelling = {}
    top = next(row for row, line in enumerate(lines) if line[:1] not in " \t")
    starts.append((source.end, None))
    for index in range(len(starts) - 1):
        key = starts[index][1]
        bottom = starts[index + 1][0]
        # Only comments at the margin go with the field below. Blank or indented lines at the head
        # of a spelling would join a block scalar that was put before it.
        while lines[bottom - 1][:1] == "#" and bottom < source.end:
            bottom -= 1
        if key is not None:
            spelling[key] = "\n".join(lines[top:bottom]) + "\n"
        top = bottom
    return spelling


def _read_mapping(
    source: Source,
    content: str,
    indent: int,
    depth: int,
    starts: list[tuple[int, str | None]] | None = None,
) -> dict[str, Any]:
    """Read `key: value` entries; at the top level, record in `starts` where each begins."""
    if depth > MAX_DEPTH:
        raise source.error(TOO_DEEP)
    mapping: dict[str, Any] = {}
    lines = source.lines
    while True:
        row = source.row
        key, colon, rest = content.partition(": ")
        if not (colon and key.isidentifier()):
            key, rest = _split_entry(source, content)
        if key in mapping:
            raise source.duplicate(key)
        as_text = key.lower() in source.text_keys

        # The fast path: a simple value, and a next line that cannot be its continuation.
        line = lines[row + 1]
        content = line.lstrip(" ")
        next_indent = len(line) - len(content)
        if next_indent <= indent and content[:1] not in "#\t" and rest:
            simple = _simple_value(rest, as_text) if depth < MAX_DEPTH else _COMPLEX
        else:
            simple = _COMPLEX
        if simple is not _COMPLEX:
            mapping[key] = simple
            source.row = row + 1
        else:
            mapping[key] = _read_entry_value(source, rest, indent, depth + 1, as_text)
            next_indent, content = source.next_content()

        if starts is not None:
            starts.append((row, None if source.lenient else key))
            source.lenient = False
        if next_indent < indent:
            return mapping
        if next_indent > indent:
            raise source.error(_MISALIGNED)


_COMPLEX = object()


def _simple_value(text: str, as_text: bool) -> object:
    """Read the values that most lines have, or return `_COMPLEX`."""
    if text[0] not in _NOT_SIMPLE:
        if "#" in text or ": " in text or "\t" in text or text[-1] in ": ":
            return _COMPLEX
        return resolve(text, as_text)
    if text[0] == '"' and text.find('"', 1) == len(text) - 1 and "\\" not in text:
        return text[1:-1]
    return [] if text == "[]" else _COMPLEX


def _find_entry_colon(content: str) -> int:
    """Find the colon after the key that `content` starts with, or return -1 if it has none."""
    if content[0] in "[{|>":
        return -1
    if content[0] not in "'\"":
        return find_key_colon(without_comment(content))
    close = find_closing_quote(content, 1, content[0])
    rest = content[close + 1 :].lstrip(" \t")
    return len(content) - len(rest) if close > 0 and rest[:2] in (":", ": ", ":\t") else -1


def _split_entry(source: Source, content: str) -> tuple[str, str]:
    if content[-1] == ":" and content[:-1].isidentifier():
        return content[:-1], ""
    if content[:2] in _ITEM_STARTS:
        raise source.error("a list item stands where a key should; put it under a `key:` line")
    if content[0] not in "'\"[{":
        check_start(source, content[:2])
    colon = _find_entry_colon(content)
    line = source.lines[source.row]
    if colon < 0 or line.startswith(("--- ", "---\t", "... ", "...\t")):
        raise source.error(_NOT_A_FIELD)
    if content[0] in "'\"":
        key, _ = read_quoted(source, len(line) - len(content), 0)
    else:
        key = content[:colon].rstrip(" \t")
    return key, content[colon + 1 :]


def _read_entry_value(source: Source, rest: str, parent: int, depth: int, as_text: bool) -> object:
    """Read what follows a key's colon, on its line or below it."""
    content = rest.lstrip(" \t")
    if content[:1] in "#":
        source.row += 1
        indent, content = source.next_content()
        # A list under a key need not be indented.
        if indent > parent or (indent == parent and content[:2] in _ITEM_STARTS):
            return _read_node(source, content, parent, depth, as_text)
        return None
    if depth == 2 and _is_unquoted_prose(content):
        source.lenient = True
        source.row += 1
        return content.rstrip(" \t")  # A `#4` in such a line is more likely text than comment.
    return _read_leaf(source, content, parent, depth, as_text)


def _is_unquoted_prose(content: str) -> bool:
    """Tell whether a value is text that a person typed without the quotes that YAML wants."""
    if content[0] in "@`":
        return True
    first, second = content[0], content[1:2]
    starts_plain = first not in INDICATORS or (first in "-?:" and second not in " \t")
    return starts_plain and find_key_colon(without_comment(content)) >= 0


def _read_list(source: Source, content: str, indent: int, depth: int, as_text: bool) -> list[Any]:
    if depth > MAX_DEPTH:
        raise source.error(TOO_DEEP)
    items: list[Any] = []
    next_indent = indent
    while next_indent == indent and content[:2] in _ITEM_STARTS:
        content = content[1:].lstrip(" \t")
        if content[:1] not in "#":
            items.append(_read_node(source, content, indent, depth + 1, as_text))
        else:
            source.row += 1
            below, content = source.next_content()
            items.append(
                _read_node(source, content, indent, depth + 1, as_text) if below > indent else None
            )
        next_indent, content = source.next_content()
    if next_indent > indent:
        raise source.error(_MISALIGNED)
    return items


def _read_node(source: Source, content: str, parent: int, depth: int, as_text: bool) -> object:
    """Read a value that starts its line or follows a dash, and so may be a block collection."""
    is_list = content[:2] in _ITEM_STARTS
    if not is_list and _find_entry_colon(content) < 0:
        return _read_leaf(source, content, parent, depth, as_text)
    line = source.lines[source.row]
    indent = len(line) - len(content)
    if "\t" in line[:indent]:
        raise source.error("a tab is used for indentation; use spaces")
    if is_list:
        return _read_list(source, content, indent, depth, as_text)
    return _read_mapping(source, content, indent, depth)


def _read_leaf(source: Source, content: str, parent: int, depth: int, as_text: bool) -> object:
    """Read a scalar or a flow collection. The rarer kinds are imported when first met."""
    column = len(source.lines[source.row]) - len(content)
    if content[0] in "'\"":
        text, column = read_quoted(source, column, parent)
        source.finish_line(column)
        return text
    if content[0] in "|>":
        from postbox.model.front_matter.block_scalar import read_block_scalar

        return read_block_scalar(source, content, parent)
    if content in ("[]", "{}") and depth <= MAX_DEPTH:
        source.row += 1
        return [] if content == "[]" else {}
    if content[0] in "[{":
        from postbox.model.front_matter.flow import read_flow

        return read_flow(source, column, parent, depth, as_text)
    return resolve(read_plain(source, content, parent), as_text)
