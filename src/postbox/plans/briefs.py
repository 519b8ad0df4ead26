"""Write the text of a task: its items, and what a reader needs of the plan around them."""

from __future__ import annotations

import re

from postbox.model.text import one_line, trim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.plans.items import PlanItem
    from postbox.plans.markdown import Checklist, Section

# Every task repeats these, so their length is bounded.
MAX_INTRODUCTION, MAX_SECTION = 4000, 2000


class Briefs:
    def __init__(self, checklist: Checklist, file: str) -> None:
        title = checklist.title
        self._opening = [checklist.sections[0], *filter(None, [title])]
        self._plan = f'the plan "{one_line(title.heading)}"' if title else "a plan"
        self._plan += f" ({file})" if file else ""
        first = checklist.items[0].section
        holders = first.lineage()
        before = [each for each in checklist.sections if each.line < first.line]
        parts = [
            *(_prose(each) for each in self._opening),
            *(_with_heading(each) for each in before if each not in (*holders, *self._opening)),
        ]
        self._introduction = _cut("\n\n".join(filter(None, parts)), MAX_INTRODUCTION)
        self._of_sections: dict[Section, str] = {}

    def own_text(self, items: list[PlanItem]) -> str:
        """The first item's text comes first, because the first line is the task's subject."""
        joined = (f"Also part of this task: {item.text}" for item in items[1:])
        return "\n\n".join((items[0].text, *joined))

    def text(self, items: list[PlanItem]) -> str:
        labels = " and ".join(item.label for item in items if item.label) or "one item"
        about = f"This task is {labels} of {self._plan}. Its other items are other tasks."
        sections = dict.fromkeys(each for item in items for each in item.section.lineage())
        background = (self._introduction, *map(self._section, sections))
        return "\n\n".join(
            filter(None, (self.own_text(items), "## Background", about, *background))
        )

    def _section(self, section: Section) -> str:
        if section not in self._of_sections:
            text = "" if section in self._opening else _cut(_with_heading(section), MAX_SECTION)
            self._of_sections[section] = text
        return self._of_sections[section]


def _with_heading(section: Section) -> str:
    return trim(f"### {section.heading}\n\n{_prose(section)}")


def _prose(section: Section) -> str:
    return re.sub(r"\n{3,}", "\n\n", trim("\n".join(section.prose)))


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… (the plan has the rest)"
