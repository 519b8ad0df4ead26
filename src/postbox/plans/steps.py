"""Gather a plan's items into steps, each of which is one task, sent or still to be sent."""

from __future__ import annotations

from postbox.model.edits import can_be_edited
from postbox.model.location import DEAD, DONE
from postbox.model.task import plan_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.model.task import Task
    from postbox.plans.identity import Entry, SentItems
    from postbox.plans.items import PlanItem


class PlanStep:
    """Its first item gives it its label and its place in the order."""

    def __init__(self, items: list[PlanItem], *, is_open: bool) -> None:
        self.items = items
        self.is_open = is_open
        """True if the plan still decides what it is: it is new, or its task can be edited."""
        self.id = ""
        self.task: Task | None = None
        """None if it is new, or cleanup has deleted it."""
        self.absorbed: list[Task] = []
        """The waiting tasks of items that have since been joined to this one."""
        self.after: list[PlanStep] = []

    @property
    def holds_others_back(self) -> bool:
        """A person who ticks an item whose task waits, or is dead, needs no task for it."""
        if not (self.task and self.items[0].is_ticked):
            return True
        return self.task.state != DEAD and not can_be_edited(self.task)

    def must_wait_for(self, overtaken: PlanStep) -> bool:
        """Of an unfinished step that a later one has passed. It may have died before that."""
        is_dead = overtaken.task and overtaken.task.state == DEAD
        return not is_dead or bool(self.task and overtaken.id in self.task.blocked_by)

    @property
    def is_over(self) -> bool:
        return not self.is_open and (not self.task or self.task.state == DONE)


def item_numbers(task: Task | None) -> list[str]:
    return str(plan_of(task).get("items") or "").split() if task else []


def sent_tasks(sent: SentItems, entries: dict[PlanItem, Entry]) -> dict[PlanItem, Task | None]:
    """The task of each item that has one. None stands for a task that cleanup has deleted."""
    tasks = {item: sent.task_of(entry) for item, entry in entries.items() if entry["id"]}
    # An item is recorded before the edit that joins it to a task, and a claim may prevent that.
    return {
        item: task
        for item, task in tasks.items()
        if not item_numbers(task) or str(entries[item]["number"]) in item_numbers(task)
    }


def gather(
    items: list[PlanItem], entries: dict[PlanItem, Entry], tasks: dict[PlanItem, Task | None]
) -> list[PlanStep]:
    """In the plan's order. An item that is ticked, and was never sent, is in no step."""

    def is_open(item: PlanItem) -> bool:
        task = tasks.get(item)
        is_editable = task is not None and can_be_edited(task) and not plan_of(task).get("merged")
        return not item.is_ticked and (item not in tasks or is_editable)

    def leads(item: PlanItem) -> bool:
        """Whether the item's task was made for it, and not for one that it is joined to."""
        return item_numbers(tasks[item])[:1] in ([], [str(entries[item]["number"])])

    steps = [PlanStep(joined, is_open=True) for joined in _join([*filter(is_open, items)])]
    by_id: dict[str, PlanStep] = {}
    for needs_lead in (True, False):
        for step in steps:
            for item in step.items:
                task = tasks.get(item)
                if not task or task.id in by_id or (needs_lead and not leads(item)):
                    continue
                by_id[task.id] = step
                if step.task:
                    step.absorbed.append(task)
                else:
                    step.task, step.id = task, task.id
    for item in (item for item in items if item in tasks and not is_open(item)):
        task = tasks[item]
        task_id = task.id if task else entries[item]["id"]
        if task_id not in by_id:
            step = by_id[task_id] = PlanStep([], is_open=False)
            step.task, step.id = task, task_id
            steps.append(step)
        if not (step := by_id[task_id]).is_open:
            step.items.insert(0 if leads(item) and not item.joined_to else len(step.items), item)
    return sorted(steps, key=lambda step: step.items[0].line)


def _join(items: list[PlanItem]) -> list[list[PlanItem]]:
    """Group the items by `(with …)`, each group beginning with the item that the others join."""
    hosts = {item: item for item in items}

    def host_of(item: PlanItem) -> PlanItem:
        while hosts[item] is not item:
            hosts[item] = hosts[hosts[item]]  # This keeps a long chain from being walked again.
            item = hosts[item]
        return item

    for item in items:
        if item.joined_to in hosts:
            hosts[host_of(item)] = host_of(item.joined_to)
    groups = {item: [item] for item in items if hosts[item] is item}
    for item in items:
        if item not in groups:
            groups[host_of(item)].append(item)
    return list(groups.values())
