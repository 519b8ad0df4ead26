"""Flow collections: `[a, b]` and `{a: 1}`, on one line or several."""

from __future__ import annotations

from postbox.model.front_matter.plain import check_start, resolve
from postbox.model.front_matter.quoted import read_quoted
from postbox.model.front_matter.source import MAX_DEPTH, TOO_DEEP, FrontMatterError, Source

# Tested with `in` on a one-character slice, so the end of a line ("") matches too.
_SEPARATORS = " \t,[]{}"


def read_flow(source: Source, column: int, parent: int, depth: int, as_text: bool) -> object:
    """Read the collection that opens at `column`, and move to the line after it closes."""
    flow = _Flow(source, column, parent)
    value = flow.value(depth, as_text)
    source.finish_line(flow.column)
    return value


class _Flow:
    def __init__(self, source: Source, column: int, parent: int) -> None:
        self.source = source
        self.column = column
        self.parent = parent
        self.opened = source.row

    def value(self, depth: int, as_text: bool) -> object:
        first = self._peek()
        if first == "[":
            return self._list(depth, as_text)
        if first == "{":
            return self._mapping(depth)
        text = self._scalar()
        return text if first in "'\"" else resolve(text, as_text)

    def _list(self, depth: int, as_text: bool) -> list[object]:
        self._open(depth)
        items = []
        while (first := self._peek()) != "]":
            if first in "[{":
                items.append(self.value(depth + 1, as_text))
            else:
                items.append(self._scalar_or_pair(depth + 1, as_text))
            self._end_entry("]")
        self.column += 1
        return items

    def _scalar_or_pair(self, depth: int, as_text: bool) -> object:
        quoted = self._peek() in "'\""
        row = self.source.row
        text = self._scalar()
        if self._peek() != ":" or self.source.row != row:
            return text if quoted else resolve(text, as_text)
        if depth > MAX_DEPTH:
            raise self.source.error(TOO_DEEP)
        return {text: self._value_of(text, depth)}

    def _mapping(self, depth: int) -> dict[str, object]:
        self._open(depth)
        mapping: dict[str, object] = {}
        while self._peek() != "}":
            key = self._scalar()
            if key in mapping:
                raise self.source.duplicate(key)
            mapping[key] = self._value_of(key, depth) if self._peek() == ":" else None
            self._end_entry("}")
        self.column += 1
        return mapping

    def _value_of(self, key: str, depth: int) -> object:
        self.column += 1
        if self._peek() in ",]}":
            return None
        return self.value(depth + 1, key.lower() in self.source.text_keys)

    def _open(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.source.error(TOO_DEEP)
        self.column += 1

    def _end_entry(self, closer: str) -> None:
        following = self._peek()
        if following == ",":
            self.column += 1
        elif following != closer:
            raise self.source.error(f"',' or '{closer}' is missing; add it, or quote the value")

    def _scalar(self) -> str:
        source = self.source
        start = source.lines[source.row][self.column : self.column + 2]
        if start[0] in "'\"":
            text, self.column = read_quoted(source, self.column, self.parent)
            return text
        check_start(source, start.rstrip(",[]{}") or start)
        parts = [self._plain_run()]
        while source.lines[source.row][self.column : self.column + 1] == "":
            row = source.row
            self._peek()
            breaks = source.lines[row + 1 : source.row]
            if any("#" in line for line in breaks) or not (more := self._plain_run()):
                break
            parts += ("\n" * len(breaks) or " ", more)
        return "".join(parts)

    def _plain_run(self) -> str:
        """Take unquoted text up to the next piece of syntax on this line."""
        line = self.source.lines[self.source.row]
        start = self.column
        for end in range(start, len(line)):
            char = line[end]
            if char in ",[]{}:#" and (
                char not in ":#"
                or (char == ":" and line[end + 1 : end + 2] in _SEPARATORS)
                or (char == "#" and line[end - 1] in " \t")
            ):
                break
        else:
            end = len(line)
        self.column = end
        return line[start:end].rstrip(" \t")

    def _peek(self) -> str:
        """Move to the next character that is not blank or a comment, and return it."""
        source = self.source
        while source.row < source.end:
            line = source.lines[source.row]
            for column in range(self.column, len(line)):
                char = line[column]
                if char in " \t":
                    continue
                if char == "#" and (column == 0 or line[column - 1] in " \t"):
                    break
                if self.column == 0 and not line.startswith(" " * (self.parent + 1)):
                    source.lenient = True  # People close a bracket at the margin; YAML does not.
                self.column = column
                return char
            source.row += 1
            self.column = 0
        problem = "a bracket is never closed; close it, or quote the value"
        raise FrontMatterError(self.opened + 1, problem)
