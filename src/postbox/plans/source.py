"""A plan's text, read into items, with its group and what that group has sent before."""

from __future__ import annotations

import os
import re

from postbox.errors import Fix, Flag, UsageError
from postbox.model.edits import can_be_edited
from postbox.model.names import short_id
from postbox.model.text import one_line, require_text, stored
from postbox.plans import identity, steps
from postbox.plans.items import read_items
from postbox.plans.markdown import Checklist
from postbox.plans.order import MAX_DEPENDENCIES
from postbox.tasks.groups import check_group

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.plans.items import PlanItem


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
        """Read what was sent, into `sent`, `gone`, and the items' `entries` and `tasks`."""
        self.sent = identity.SentItems(context, self.group)
        self.entries = self.sent.match(self.traits)
        self.tasks = steps.sent_tasks(self.sent, self.entries)
        matched = {entry["number"] for entry in self.entries.values()}
        self.gone = [entry for n, entry in self.sent.entries.items() if n not in matched]
        self._refuse_namesake()

    def is_reworded(self, item: PlanItem) -> bool:
        return bool(self.traits[item]["words"] != self.entries[item]["words"])

    def refuse_ambiguity(self) -> None:
        """Refuse an edit of the file after which an item's task could be one of two."""
        gone = [e for e in self.gone if e["id"] and not (e["label"] or e["gone"])]
        new = (i for i in self.items if not (i.label or i.is_ticked or i in self.entries))
        if gone and (item := next(new, None)):
            task = self.sent.task_of(gone[0])
            old = short_id(gone[0]["id"]) + (f' "{one_line(task.subject, 60)}"' if task else "")
            raise item.refusal(
                f"this item is new and {old} is gone, and without labels they could be the same",
                "Begin this item with a label, such as T1, to send it as a new task. To reword the "
                "old one instead, first apply its old words with a label.",
            )
        changed = [i for i in self.items if i not in self.entries or self.is_reworded(i)]
        by_words = {self.traits[item]["words"]: item for item in changed}
        for item in filter(self._has_started, changed):
            if other := by_words.get(self.entries[item]["words"]):
                cause = f"{item.name} has started, and its words are now {other.name}'s"
                raise item.refusal(cause, "Keep each item's label, and give a new item a new one.")

    def _has_started(self, item: PlanItem) -> bool:
        return item in self.tasks and not ((task := self.tasks[item]) and can_be_edited(task))

    def _default_group(self) -> str:
        folder, name = os.path.split(self.file)
        name, title = os.path.splitext(name)[0], self.checklist.title
        # Spec Kit gives each feature a folder with a file of this one name.
        if name.lower() == "tasks":
            name = os.path.basename(folder) or name
        elif not name and title:
            name = "-".join(re.findall(r"\w+", title.heading.lower()))[:48].rstrip("-")
        try:
            return check_group(name)
        except UsageError:
            cause = f'"{one_line(name, 60)}" cannot be a group' if name else "the plan has no title"
            fix = Fix("Name its group with ", Flag("group", "NAME"), ".")
            raise UsageError(cause, fix) from None

    def _refuse_namesake(self) -> None:
        """Another plan of the same name has the same labels, and would take these tasks' place."""
        known, sent = list(self.entries), {entry["words"] for entry in self.sent.entries.values()}
        shares_an_item = any(traits["words"] in sent for traits in self.traits.values())
        if self._is_group_given or not sent or shares_an_item:
            return
        is_rewritten = known[1:] and (not self.file or any(map(self._has_started, known)))
        if is_rewritten or self.sent.file != self.file:
            earlier = self.sent.file
            origin = "" if earlier in ("", self.file) else f", {one_line(earlier, 500)}"
            cause = f'the group "{self.group}" belongs to another plan{origin}'
            same = " If it is the same plan, name that group."
            raise UsageError(cause, Fix("Name a new one with ", Flag("group", "NAME"), ".", same))
