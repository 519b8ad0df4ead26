"""Find a plan's checklist items, and the sections and prose around them.

This reads only the block structure of Markdown, since the bundled CLI can use no library for it.
"""

from __future__ import annotations

import re

from postbox.errors import TooLarge, UsageError

MAX_ITEMS, MAX_CHARACTERS = 10_000, 8 << 20
EXAMPLE = '"- [ ] T1 Add the orders table", at the start of a line'

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_BULLET = r"(?:[-*+]|\d{1,9}[.)])"
_LIST_ITEM = re.compile(rf"{_BULLET}(?:\s|$)")
# A box that is followed by a parenthesis is a link.
_CHECKBOX = re.compile(rf"{_BULLET}\s*\[(\s*|\s?[xX]\s?)\](?!\()")
_ALMOST_A_CHECKBOX = re.compile(rf"[>\s]*(?:{_BULLET}\s+\[[^\]\w]?\]|\[ \]\s)(?!\()")
_HEADING = re.compile(r"(#{1,6})(?:\s|$)")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_FRONT_MATTER_KEY = re.compile(r"[\w-]+\s*[:=]")
_CODE_INDENT = 4


class Section:
    """A heading and the prose under it. What comes before any heading is the section of level 0."""

    def __init__(self, level: int, heading: str, line: int, parent: Section | None) -> None:
        self.level, self.heading, self.line, self.parent = level, heading, line, parent
        self.prose: list[str] = []

    def lineage(self) -> list[Section]:
        """The sections that hold this one, the outermost first, and then itself."""
        return [*(self.parent.lineage() if self.parent else ()), self]


class Checkbox:
    """A top-level checklist item, as it was written."""

    def __init__(self, line: int, box: slice, is_ticked: bool, head: str, section: Section) -> None:
        self.line, self.is_ticked, self.head, self.section = line, is_ticked, head, section
        self.box = box
        """Where the inside of its brackets is, in the plan's text."""
        self.details: list[str] = []
        self.prose: list[str] = []
        """Those of its details that are not in a code block."""


class Checklist:
    """Raises UsageError for a text that has no item, or is too large."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise TooLarge(f"a plan is at most {MAX_CHARACTERS >> 20} MiB", "Split it.")
        self.sections = [Section(0, "", 0, None)]
        self.items: list[Checkbox] = []
        self.passed_over: list[int] = []
        """The lines that look like items, and are neither tasks nor a part of one."""
        _Scanner(self).scan(text)
        if not self.items:
            near = f"; line {self.passed_over[0]} is not one" if self.passed_over else ""
            raise UsageError(f"the plan has no items{near}", f"An item looks like {EXAMPLE}.")

    @property
    def title(self) -> Section | None:
        """The first heading, if it is the only one of level 1."""
        tops = [section for section in self.sections if section.level == 1]
        return tops[0] if tops == self.sections[1:2] and tops else None


class _Scanner:
    def __init__(self, checklist: Checklist) -> None:
        self._checklist, self._section = checklist, checklist.sections[0]
        self._item: Checkbox | None = None
        self._nested_from = 0
        """While a list item is open, the column from which a line belongs to it. Otherwise 0."""
        self._closer, self._opened_on, self._hidden_line = "", 0, 0
        """What ends the open code block or comment, and the first item that it hides."""
        self._paragraph_lines = 0

    def scan(self, text: str) -> None:
        start = _after_front_matter(text, int(text.startswith("\ufeff")))
        first_line = len(_LINE.findall(text, 0, start)) if start > 1 else 1
        for number, found in enumerate(_LINE.finditer(text, start), first_line):
            line = found.group().rstrip()
            content = line.lstrip()
            margin = line[: len(line) - len(content)]
            indent = len(margin.expandtabs(4))
            if not (self._closer and self._is_in_block(number, line, content, indent)):
                self._read(number, line, content, indent, found.start() + len(margin))
        if self._closer and self._hidden_line:
            what = "comment" if self._closer == "-->" else "code block"
            cause = f"line {self._opened_on}: this {what} never ends"
            fix = f"Close it with {self._closer}, or it hides the item on line {self._hidden_line}."
            raise UsageError(cause, fix)

    def _is_in_block(self, number: int, line: str, content: str, indent: int) -> bool:
        is_item = bool(_CHECKBOX.match(content))
        if self._closer == "-->":
            self._closer = "" if "-->" in content else "-->"
        elif is_item and indent < self._nested_from:
            self._closer = ""  # A code block ends with the list item that it is in.
            return False
        else:
            self._keep(line, is_code=True)
            if content.startswith(self._closer) and not content.strip(self._closer[0]):
                self._closer = ""
        self._hidden_line = self._hidden_line or (number if is_item else 0)
        return True

    def _read(self, number: int, line: str, content: str, indent: int, offset: int) -> None:
        paragraph_lines, self._paragraph_lines = self._paragraph_lines, 0
        is_nested = 0 < self._nested_from <= indent
        if not content:
            self._keep("")
        elif content.startswith("<!--") and not content.partition("-->")[2]:
            if "-->" not in content:
                self._open_block("-->", number)
        elif (is_nested or indent < _CODE_INDENT) and (fence := _FENCE.match(content)):
            if not is_nested:
                self._close_list_item()
            self._open_block(fence.group(), number)
            self._keep(line, is_code=True)
        elif is_nested or (indent >= _CODE_INDENT and not self._nested_from):
            self._keep_text(number, line, paragraph_lines)
        elif box := _CHECKBOX.match(content):
            self._open_item(number, content, indent, box, offset)
        elif heading := _HEADING.match(content):
            self._open_section(heading.end(1), content.strip("#").strip(), number)
            if _ALMOST_A_CHECKBOX.match(self._section.heading):
                self._checklist.passed_over.append(number)
        elif len(content) >= 3 and len({*content} - {" "}) == 1 and content[0] in "-=*_":
            if paragraph_lines == 1 and not self._nested_from and content[0] in "-=":
                level = 1 if content[0] == "=" else 2
                self._open_section(level, self._section.prose.pop().strip(), number - 1)
            self._close_list_item()
        elif _LIST_ITEM.match(content):
            self._item, self._nested_from = None, indent + 2
            self._keep_text(number, line, 0)
        else:
            # A line that follows text directly is wrapped, and belongs to the last one.
            if not paragraph_lines or content[0] == ">" or _ALMOST_A_CHECKBOX.match(content):
                self._close_list_item()
            self._keep_text(number, line, paragraph_lines)

    def _keep_text(self, number: int, line: str, paragraph_lines: int) -> None:
        if not self._item and _ALMOST_A_CHECKBOX.match(line):
            self._checklist.passed_over.append(number)
        self._keep(line)
        self._paragraph_lines = paragraph_lines + 1

    def _keep(self, line: str, *, is_code: bool = False) -> None:
        (self._item.details if self._item else self._section.prose).append(line)
        if self._item and not is_code:
            self._item.prose.append(line)

    def _open_block(self, closer: str, number: int) -> None:
        self._closer, self._opened_on, self._hidden_line = closer, number, 0

    def _open_item(
        self, number: int, content: str, indent: int, box: re.Match[str], offset: int
    ) -> None:
        if len(self._checklist.items) == MAX_ITEMS:
            raise TooLarge(f"line {number}: a plan has at most {MAX_ITEMS:,} items", "Split it.")
        inside = slice(offset + box.start(1), offset + box.end(1))
        head = content[box.end() :].strip()
        self._item = Checkbox(number, inside, bool(box[1].strip()), head, self._section)
        self._checklist.items.append(self._item)
        self._nested_from, self._paragraph_lines = indent + 2, 1

    def _open_section(self, level: int, heading: str, number: int) -> None:
        self._close_list_item()
        parent = next(each for each in reversed(self._section.lineage()) if each.level < level)
        self._section = Section(level, heading, number, parent)
        self._checklist.sections.append(self._section)

    def _close_list_item(self) -> None:
        self._item, self._nested_from = None, 0


def _after_front_matter(text: str, start: int) -> int:
    """A plan may also begin with a rule, so front matter is known by its first key."""
    lines = (found for found in _LINE.finditer(text, start) if found.group().strip())
    opening, first = next(lines, None), next(lines, None)
    if not (opening and first and _FRONT_MATTER_KEY.match(first.group())):
        return start
    if (mark := opening.group().strip()) not in ("---", "+++"):
        return start
    return next((found.end() for found in lines if found.group().rstrip() == mark), start)
