"""A plan's text, read into items, with its group and what that group has sent before."""

from __future__ import annotations

import os
import re

from postbox.errors import Fix, Flag, UsageError
from postbox.model.text import one_line, require_text, stored
from postbox.plans import identity, steps
from postbox.plans.items import read_items
from postbox.plans.markdown import Checklist
from postbox.plans.order import MAX_DEPENDENCIES
from postbox.tasks.groups import check_group

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context


class PlanSource:
    def __init__(self, text: str, file: str, group: str | None) -> None:
        self.checklist = Checklist(require_text(text, "a plan"))
        stored(text)  # It refuses text that cannot be written.
        self.items = read_items(self.checklist, MAX_DEPENDENCIES)
        self.traits = {item: identity.traits(item) for item in self.items}
        self.file = file.encode(errors="replace").decode()
        self._is_group_given = group is not None
        self.group = self._default_group() if group is None else check_group(group)

    def look_up(self, context: Context) -> None:
        """Read what was sent, into `sent`, and each known item's `entries` and `tasks`."""
        self.sent = identity.SentItems(context, self.group)
        self.entries = self.sent.match(self.traits)
        self._refuse_namesake()
        self.tasks = steps.sent_tasks(self.sent, self.entries)

    def _default_group(self) -> str:
        folder, name = os.path.split(self.file)
        name, title = os.path.splitext(name)[0], self.checklist.title
        if (
            name.lower() == "tasks"
        ):  # Spec Kit gives each feature a folder with this one name in it.
            name = os.path.basename(folder) or name
        elif not name and title:
            name = "-".join(re.findall(r"\w+", title.heading.lower()))[:48].rstrip("-")
        try:
            return check_group(name)
        except UsageError:
            cause = f'"{one_line(name, 60)}" cannot be a group' if name else "the plan has no title"
            raise UsageError(
                cause, Fix("Name its group with ", Flag("group", "NAME"), ".")
            ) from None

    def _refuse_namesake(self) -> None:
        """Another file of the same name has the same labels, and would overwrite these tasks."""
        if self._is_group_given or not self.sent.entries or self.sent.file == self.file:
            return
        if not any(self.traits[item]["words"] == e["words"] for item, e in self.entries.items()):
            origin = f", {one_line(self.sent.file, 500)}" if self.sent.file else ""
            cause = f'the group "{self.group}" belongs to another plan{origin}'
            raise UsageError(cause, Fix("Name a group for this one: ", Flag("group", "NAME"), "."))
