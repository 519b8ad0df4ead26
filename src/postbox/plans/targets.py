"""Decide whom each item is for: its `@name`, else a heading that is an address, else `--to`."""

from __future__ import annotations

from postbox.errors import Fix, Flag, UnknownTarget, UsageError
from postbox.model.names import address_key, display
from postbox.model.text import listed, one_line
from postbox.tasks.addressing import KnownAddresses
from postbox.tasks.sending import task_address

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.plans.items import PlanItem
    from postbox.plans.markdown import Section


class Targets:
    """A plan is sent unattended, so an unknown target is refused, where `send` only warns."""

    def __init__(self, context: Context, to: str | None) -> None:
        self._context, self._known = context, KnownAddresses(context)
        self._of_sections: dict[Section, str] = {}
        self._default = ""
        self.taken_as_text: list[PlanItem] = []
        """The items with an unknown `@word` that was read as a part of the sentence."""
        if to is not None:
            self._default = self._address(task_address(context, to, force=True), "--to")

    def of(self, item: PlanItem) -> str:
        """The target that the item itself names. Empty if it names none."""
        found: dict[str, str] = {}
        for names in (item.marked_targets, item.mentions):
            for name in names:
                if self._is_target(item, name):
                    address = self._address(name, f"line {item.line}")
                    found[address_key(address)] = address
            if found:
                break
        if len(found) > 1:
            cause = f"it names both {listed([display(each) for each in found.values()][:2])}"
            raise item.refusal(
                cause, "Put the @name of its target first, or the other in backticks."
            )
        return next(iter(found.values()), "")

    def around(self, item: PlanItem) -> str:
        """The target of an item that names none. Empty if there is none."""
        return self._of_section(item.section)

    def missing(self, item: PlanItem) -> UsageError:
        names = self._known.in_words() or display(self._context.address)
        ways = f"give it an @name, or put it under a heading that is a name ({names})."
        return item.refusal("this item has no target", Fix("Add ", Flag("to", "NAME"), f", {ways}"))

    def _is_target(self, item: PlanItem, name: str) -> bool:
        if self._known.look_up(name) or self._known.likely(name):
            return True
        is_marker = name in item.marked_targets and name == name.lower()
        if not is_marker and self.around(item):
            self.taken_as_text.append(item)
            return False
        return True

    def _of_section(self, section: Section) -> str:
        if section not in self._of_sections:
            name = section.heading.strip("*_`: ")
            if name.startswith("@") and len(name.split()) == 1:
                target = self._address(name[1:], f"line {section.line}")
            elif not (target := self._known.look_up(name)):
                target = self._of_section(section.parent) if section.parent else self._default
            self._of_sections[section] = target
        return self._of_sections[section]

    def _address(self, name: str, where: str) -> str:
        if address := self._known.look_up(name):
            return address
        if self._known.is_empty:  # Nothing is wired, so no name can be checked.
            return task_address(self._context, name, force=False)
        cause = f'{where}: nobody is called "{one_line(name, 60)}"'
        if meant := self._known.likely(name):
            fix = "" if where == "--to" else "In backticks, it is only text."
            raise UnknownTarget(f"{cause}. Did you mean {display(meant)}?", fix, suggestion=meant)
        fix = f"Use {self._known.in_words()}, or run postbox register NAME; backticks make it text."
        raise UnknownTarget(cause, fix)
