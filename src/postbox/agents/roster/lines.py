"""Find the line of a roster that an error message refers to."""

from __future__ import annotations

import re
from collections.abc import Iterator

_AT_LINE = re.compile(r"\(at line (\d+), column \d+\)$")
_HEADER = re.compile(r"\s*\[\[?([^\[\],]{1,300})\]\]?\s*(?:#|$)")
_KEY = re.compile(r"([^=#]{1,300})=")


def line_of(problem: str, text: str) -> int | None:
    """`problem` is the error's cause without the path. A missing key maps to its table's line."""
    if found := _AT_LINE.search(problem):
        return int(found[1])
    if problem.endswith("(at end of document)"):
        return text.rstrip().count("\n") + 1
    said, best, line = problem.lower(), "", None
    for number, location in _locations(text):
        is_named = said.startswith((f"{location} ", f"{location}."))
        if is_named and len(location) > len(best):
            best, line = location, number
    return line


def _locations(text: str) -> Iterator[tuple[int, str]]:
    table, open_quotes = "", ""
    for number, line in enumerate(text.split("\n"), 1):
        if open_quotes:
            open_quotes = "" if open_quotes in line else open_quotes
        elif header := _HEADER.match(line):
            table = _dotted(header[1])
            yield number, table
        elif key := _KEY.match(line):
            yield number, f"{table}.{_dotted(key[1])}".lstrip(".")
            open_quotes = next((marks for marks in ('"""', "'''") if line.count(marks) == 1), "")


def _dotted(name: str) -> str:
    return ".".join(part.strip().strip("\"'") for part in name.lower().split("."))
