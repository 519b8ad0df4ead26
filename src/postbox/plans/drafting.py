"""Compare a plan with what it has sent, and work out each send and edit. Nothing is written."""

from __future__ import annotations

from postbox.errors import TooLarge
from postbox.model import edits
from postbox.model.envelope import Envelope, serialize_envelope
from postbox.model.history import last_record
from postbox.model.location import DEAD, DONE, READY, Location
from postbox.model.names import address_key, display, short_id
from postbox.model.progress import FAILED, standing_of
from postbox.model.task import PLAN_FIELD, Task, plan_of
from postbox.model.text import listed, one_line
from postbox.plans import order, remarks, steps
from postbox.plans.briefs import Briefs
from postbox.plans.identity import digest
from postbox.plans.result import SEND, UPDATE, Plan, PlannedTask
from postbox.plans.targets import Targets
from postbox.runtime.packages import new_id
from postbox.tasks import posting, sending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.context.context import Context
    from postbox.plans.identity import Entry
    from postbox.plans.items import PlanItem
    from postbox.plans.source import PlanSource
    from postbox.plans.steps import PlanStep
    from postbox.tasks.sending import SendOptions


class PlanEdit:
    def __init__(self, task: Task, fields: dict[str, Any], body: str | None) -> None:
        self.task, self.fields, self.body = task, fields, body


class PlanDraft:
    """`sends` and `edits` have each task's blockers before it. `options` apply to every task."""

    def __init__(
        self,
        context: Context,
        source: PlanSource,
        to: str | None,
        options: SendOptions,
        *,
        parallel: bool,
    ) -> None:
        self._context, self._source, self._options = context, source, options
        self._parallel = parallel
        self.owner = context.owner(options["session"])
        self._targets, self._briefs = Targets(context, to), Briefs(source.checklist, source.file)
        self._first_fields: dict[str, dict[str, Any]] = {}
        source.look_up(context)
        source.refuse_ambiguity()

        every = steps.gather(source.items, source.entries, source.tasks)
        ordered = order.arrange(source.items, every, parallel=parallel)
        self._numbers = self._number_items()
        for step in every:  # In the file's order, since the lowest id is claimed first.
            step.id = step.id or new_id()
        self._labels = {step.id: step.items[0].name for step in every}
        left_out = {task.id: task for task in map(source.sent.task_of, source.gone) if task}
        self._own_ids = {*self._labels, *left_out, *(t.id for s in every for t in s.absorbed)}
        self._over = {step.id for step in every if step.is_over}
        started = (step.task for step in every if not step.is_open and step.task)
        self._started = {n: task.id for task in started for n in steps.item_numbers(task)}

        self.waived: list[Task] = []
        """The failed tasks whose items a person has ticked."""
        self.rows = {step: PlannedTask(step.items[0].name, step.items[0].line) for step in every}
        self.sends: list[tuple[Task, bytes]] = []
        self.edits: dict[PlanStep, PlanEdit] = {}
        drafts = {step: self._draft(step) for step in every}
        for step in ordered:
            if isinstance(draft := drafts[step], PlanEdit):
                self.edits[step] = draft
            elif draft:
                self.sends.append(draft)
        unfinished = (task for task in left_out.values() if task.state not in (DONE, DEAD))
        dropped = [task for task in unfinished if task.id not in self._labels]
        self.plan = Plan(source.group, list(self.rows.values()), dropped)

    def record(self) -> bytes:
        """What must be remembered for the next application. Empty if there is nothing new."""
        source = self._source
        ids = {item: "" for item in source.items if not item.label and item not in source.entries}
        words = {}
        for step in self.rows:
            for item in step.items:
                # An absorbed task names its replacement, but only once the edit has succeeded.
                own = source.tasks.get(item)
                ids[item] = own.id if own and own in step.absorbed else step.id
                if not step.is_open:
                    words[item] = {"words": source.entries[item]["words"]}  # As it was sent.
        entries: list[Entry] = [{**entry, "gone": True} for entry in source.gone]
        for item, task_id in ids.items():
            known = {"number": self._numbers[item], "id": task_id, "gone": False}
            entries.append({**known, **source.traits[item], **words.get(item, {})})
        return source.sent.record(source.file, entries, parallel=self._parallel)

    def warnings(self) -> list[str]:
        new = [i for step, row in self.rows.items() if row.action == SEND for i in step.items]
        as_text = self._targets.taken_as_text
        return remarks.warnings(self._source, new, as_text, parallel=self._parallel)

    def _number_items(self) -> dict[PlanItem, int]:
        numbers = {item: entry["number"] for item, entry in self._source.entries.items()}
        new = [item for item in self._source.items if item not in numbers]
        first = max(self._source.sent.entries, default=0) + 1
        return numbers | {item: number for number, item in enumerate(new, first)}

    def _draft(self, step: PlanStep) -> tuple[Task, bytes] | PlanEdit | None:
        if not step.is_open:
            self._describe_closed(step)
            return None
        text = self._briefs.text(step.items)
        target = self._target(step)
        applied = {
            "label": step.items[0].label,
            "items": " ".join(str(self._numbers[item]) for item in step.items),
            "own_text": digest(self._briefs.own_text(step.items)),
            "text": digest(text),
            "after": digest(*sorted(str(self._numbers[other.items[0]]) for other in step.after)),
            "target": target,
        }
        blockers = [other.id for other in step.after if other.task or other.is_open]
        try:
            posting.check_size(self._context, len(text.encode()))
            if step.task:
                return self._edit(step, step.task, applied, text, blockers)
            return self._send(step, applied, text, blockers)
        except TooLarge as error:
            raise step.items[0].refusal(error.cause, "Shorten the item.", TooLarge) from None

    def _target(self, step: PlanStep) -> str:
        named = {item: target for item in step.items if (target := self._targets.of(item))}
        host = step.items[0]
        target = named.get(host) or self._targets.around(host) or next(iter(named.values()), "")
        for item, own in named.items():
            if address_key(own) != address_key(target):
                cause = f"it is for {display(own)}, and joined to an item for {display(target)}"
                raise item.refusal(cause, "One task has one target; use (after …) instead.")
        if step.task and not target:
            target = str(plan_of(step.task).get("target") or step.task.target)
        if not target:
            raise self._targets.missing(host)
        return target

    def _send(
        self, step: PlanStep, applied: dict[str, str], text: str, blockers: list[str]
    ) -> tuple[Task, bytes]:
        context, target = self._context, applied["target"]
        if target not in self._first_fields:
            fields = sending.first_fields(context, target, self._options, self.owner)
            self._first_fields[target] = fields
        own = {"id": step.id, "blocked_by": blockers, PLAN_FIELD: applied}
        location = Location(READY, step.id)
        envelope = Envelope({**self._first_fields[target], **own}, text)
        task = Task(envelope, location, context.store.path_of(location))
        data = serialize_envelope(envelope).encode()
        posting.check_size(context, len(data))
        row = self._describe(step, task)
        row.action = SEND
        row.remark = f"with {listed([i.name for i in step.items[1:]])}" if step.items[1:] else ""
        return task, data

    def _edit(
        self, step: PlanStep, task: Task, applied: dict[str, str], text: str, blockers: list[str]
    ) -> PlanEdit | None:
        """Only what has changed in the plan is set, so that an edit by hand lasts until then."""
        before, body = plan_of(task), None
        fields: dict[str, Any] = {PLAN_FIELD: applied}
        is_edited_by_hand = before.get("text") != digest(task.body)
        if before.get("own_text", applied["own_text"]) != applied["own_text"]:
            body, fields["subject"], is_edited_by_hand = text, None, False
        elif not is_edited_by_hand:
            body = text
        if before.get("after") != applied["after"]:
            # It keeps those that were added by hand, and those that are over: they have outcomes.
            kept = (n for n in task.blocked_by if n not in self._own_ids or n in self._over)
            if {*(wanted := [*dict.fromkeys((*blockers, *kept))])} != {*task.blocked_by}:
                fields["blocked_by"] = wanted
        if address_key(applied["target"]) != address_key(str(before.get("target"))):
            fields["target"] = applied["target"]
        if self._options["review"]:
            fields["review"] = True
        move = edits.edit(task, self._context.actor(self.owner), fields, body)
        edited = Task(move.envelope, move.destination, task.path) if move else task
        row = self._describe(step, edited)
        row.id, row.state = task.id, task.state
        if edited.history[len(task.history) :]:
            row.action, row.remark = UPDATE, last_record(edited).text("changed")
        elif is_edited_by_hand:
            row.remark = "its text was changed by hand, and that is kept"
        if step.absorbed:
            row.action = UPDATE
            row.remark = f"in place of {listed([short_id(each.id) for each in step.absorbed])}"
        if other := self._started.get(applied["items"]):  # A join was interrupted.
            cancel = f"postbox cancel {short_id(task.id)}"
            row.remark = f"{short_id(other)} has this item too; to withdraw this task: {cancel}"
        return PlanEdit(task, fields, body) if move or step.absorbed else None

    def _describe(self, step: PlanStep, task: Task) -> PlannedTask:
        row = self.rows[step]
        row.target, row.subject = task.target, task.subject
        row.after = [self._labels.get(name) or short_id(name) for name in task.blocked_by]
        return row

    def _describe_closed(self, step: PlanStep) -> None:
        row, task = self.rows[step], step.task
        row.id = step.id
        if not task:
            row.subject, row.remark = one_line(step.items[0].head), "cleanup has deleted it"
            return
        self._describe(step, task).state = task.state
        if step.items[0].is_ticked and standing_of(task) == FAILED:
            self.waived.append(task)
            row.action, row.remark = UPDATE, "it failed and is ticked, so it counts as cancelled"
        else:
            own_text = digest(self._briefs.own_text(step.items))
            row.remark = remarks.on_closed(step.items[0], task, own_text)
