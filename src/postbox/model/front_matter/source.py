"""The reader's input, its position in that input, and its error type."""

from __future__ import annotations

MAX_DEPTH = 64
TOO_DEEP = f"lists and mappings nest more than {MAX_DEPTH} levels deep; flatten them"


class FrontMatterError(ValueError):
    """Front matter that cannot be read. `line` counts from 1; `problem` has the cause and fix."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(line, problem)
        self.line = line
        self.problem = problem

    def __str__(self) -> str:
        return f"line {self.line}: {self.problem}"


class Source:
    """Lines and a position in them. `row` is the line being read, counted from 0."""

    __slots__ = ("end", "lenient", "lines", "row", "text_keys")

    def __init__(self, text: str, text_keys: frozenset[str]) -> None:
        self.lines = text.split("\n")
        if self.lines[-1]:
            self.lines.append("")
        # The empty line at `end` lets any real line look at the next without a bounds check.
        self.end = len(self.lines) - 1
        self.row = 0
        self.text_keys = text_keys
        # Set when the current top-level field is not strictly YAML, so must not be copied as is.
        self.lenient = False

    def error(self, problem: str) -> FrontMatterError:
        return FrontMatterError(self.row + 1, problem)

    def duplicate(self, key: str) -> FrontMatterError:
        return self.error(f"the key {key[:40]!r} appears twice; remove one")

    def next_content(self) -> tuple[int, str]:
        """Skip blank lines and comments. Returns the next indent and text, or -1 at the end."""
        while self.row < self.end:
            line = self.lines[self.row]
            content = line.lstrip(" \t")
            if content and content[0] != "#":
                indent = len(line) - len(content)
                if indent and "\t" in line[:indent]:
                    raise self.error("a tab is used for indentation; use spaces")
                return indent, content
            self.row += 1
        return -1, ""

    def finish_line(self, column: int) -> None:
        """Move to the next line; only a comment may follow `column` on this one."""
        rest = self.lines[self.row][column:]
        extra = rest.lstrip(" \t")
        if extra and (extra[0] != "#" or extra == rest):
            raise self.error("text follows a closing quote or bracket; quote the whole value")
        self.row += 1
