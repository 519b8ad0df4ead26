"""Compare a plan with what it has sent, and work out each send and edit. Nothing is written."""

from __future__ import annotations

from postbox.errors import TooLarge
from postbox.model import edits
from postbox.model.envelope import Envelope, serialize_envelope
from postbox.model.history import HistoryRecord
from postbox.model.location import DEAD, DONE, READY, Location, state_in_words
from postbox.model.names import address_key, display, short_id
from postbox.model.notices import why_dead
from postbox.model.task import PLAN_FIELD, Task
from postbox.model.text import count, listed, one_line
from postbox.plans import order, steps
from postbox.plans.briefs import Briefs
from postbox.plans.identity import digest
from postbox.plans.markdown import EXAMPLE
from postbox.plans.result import SEND, UPDATE, Plan, PlannedTask
from postbox.plans.targets import Targets
from postbox.runtime.packages import new_id
from postbox.tasks import posting, sending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.context.context import Context
    from postbox.plans.identity import Entry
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
        self.owner = context.owner(options["session"])
        self._targets, self._briefs = Targets(context, to), Briefs(source.checklist, source.file)
        self._first_fields: dict[str, dict[str, Any]] = {}
        source.look_up(context)
        matched = {entry["number"] for entry in source.entries.values()}
        self._gone = [entry for n, entry in source.sent.entries.items() if n not in matched]
        self._refuse_rewording()

        every = steps.gather(source.items, source.entries, source.tasks)
        ordered = order.arrange(source.items, every, parallel=parallel)
        self._numbers = self._number_items(every)
        for step in every:  # In the file's order, since the lowest id is claimed first.
            step.id = step.id or new_id()
        self._labels = {step.id: step.items[0].name for step in every}
        left_out = {task.id: task for task in map(source.sent.task_of, self._gone) if task}
        self._own_ids = {*self._labels, *left_out, *(t.id for s in every for t in s.absorbed)}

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
        entries: list[Entry] = [{**entry, "gone": True} for entry in self._gone]
        for step in self.rows:
            for item in step.items:
                # An absorbed task names its replacement, but only once the edit has succeeded.
                own = source.tasks.get(item)
                task_id = own.id if own and own in step.absorbed else step.id
                known = {"number": self._numbers[item], "id": task_id, "gone": False}
                entries.append({**known, **source.traits[item]})
        return source.sent.record(source.file, entries)

    def warnings(self) -> list[str]:
        new = [step.items[0] for step, row in self.rows.items() if row.action == SEND]
        unlabelled = [item.line for item in new if not item.label]
        is_odd = len(unlabelled) * 2 < sum(bool(item.label) for item in self._source.items)
        remarks = {
            f"no task, since an item looks like {EXAMPLE}": self._source.checklist.passed_over,
            "an @word that is nobody's name was read as text": [
                item.line for item in dict.fromkeys(self._targets.taken_as_text)
            ],
            "no label, unlike the rest; tick what is no task": unlabelled if is_odd else [],
        }
        return [f"{_lines(numbers)}: {remark}" for remark, numbers in remarks.items() if numbers]

    def _refuse_rewording(self) -> None:
        source = self._source
        gone = [entry for entry in self._gone if not (entry["label"] or entry["gone"])]
        new = (i for i in source.items if not (i.label or i.is_ticked or i in source.entries))
        if gone and (item := next(new, None)):
            task = source.sent.task_of(gone[0])
            old = short_id(gone[0]["id"]) + (f' "{one_line(task.subject, 60)}"' if task else "")
            raise item.refusal(
                f"this item is new and {old} is gone, and without labels they could be the same",
                "Begin this item with a label, such as T1, to send it as a new task. To reword the "
                "old one instead, first apply its old words with a label.",
            )

    def _number_items(self, every: list[PlanStep]) -> dict[Any, int]:
        numbers = {item: entry["number"] for item, entry in self._source.entries.items()}
        new = [item for step in every for item in step.items if item not in numbers]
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
        if not (target := target or str(steps.applied(step.task).get("target") or "")):
            raise self._targets.missing(host)
        return target

    def _send(
        self, step: PlanStep, applied: dict[str, str], text: str, blockers: list[str]
    ) -> tuple[Task, bytes]:
        context, target = self._context, applied["target"]
        if target not in self._first_fields:
            self._first_fields[target] = sending.first_fields(context, target, self._options)
        own = {"id": step.id, "blocked_by": blockers, PLAN_FIELD: applied}
        location = Location(READY, step.id)
        envelope = Envelope({**self._first_fields[target], **own}, text)
        task, data = (
            Task(envelope, location, context.store.path_of(location)),
            serialize_envelope(envelope).encode(),
        )
        posting.check_size(context, len(data))
        self._describe(step, task).action = SEND
        return task, data

    def _edit(
        self, step: PlanStep, task: Task, applied: dict[str, str], text: str, blockers: list[str]
    ) -> PlanEdit | None:
        """Only what has changed in the plan is set, so that an edit by hand lasts until then."""
        before, body = steps.applied(task), None
        fields: dict[str, Any] = {PLAN_FIELD: applied}
        is_edited_by_hand = before.get("text") != digest(task.body)
        if before.get("own_text", applied["own_text"]) != applied["own_text"]:
            body, fields["subject"], is_edited_by_hand = text, None, False
        elif not is_edited_by_hand:
            body = text
        if before.get("after") != applied["after"]:
            others = [name for name in task.blocked_by if name not in self._own_ids]
            fields["blocked_by"] = [*blockers, *others]
        if address_key(applied["target"]) not in map(
            address_key, (task.target, str(before.get("target")))
        ):
            fields["target"] = applied["target"]
        if self._options["review"]:
            fields["review"] = True
        move = edits.edit(task, self._context.actor(self.owner), fields, body)
        edited = Task(move.envelope, move.destination, task.path) if move else task
        row = self._describe(step, edited)
        row.id, row.state = task.id, task.state
        if edited.history[len(task.history) :]:
            row.action, row.remark = UPDATE, HistoryRecord(edited.history[-1], 0).text("changed")
        elif is_edited_by_hand:
            row.remark = "its text was changed by hand, and that is kept"
        if step.absorbed:
            row.action = UPDATE
            row.remark = f"in place of {listed([short_id(each.id) for each in step.absorbed])}"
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
        own_text = digest(self._briefs.own_text(step.items))
        state = why_dead(task) if task.state == DEAD else state_in_words(task.state)
        if step.items[0].is_ticked and task.state not in (DONE, DEAD):
            row.remark = f"ticked, but {state}; to withdraw it: postbox cancel {short_id(task.id)}"
        elif steps.applied(task).get("own_text", own_text) != own_text:
            row.remark = f"the item has changed, but its task cannot be edited ({state})"
        elif task.state == DEAD and not step.items[0].is_ticked:
            row.remark = f"{state}; retry it, or tick its item to go on without it"


def _lines(numbers: list[int]) -> str:
    shown = [*map(str, numbers[:5]), *([count(len(numbers) - 5, "other")] if numbers[5:] else ())]
    return f"line{'s' if numbers[1:] else ''} {listed(shown)}"
