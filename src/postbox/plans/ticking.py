"""Tick the items whose tasks are finished."""

from __future__ import annotations

from postbox.errors import Command, Fix, NoSuchTask
from postbox.model.progress import SETTLED, SUCCESSES, standing_of
from postbox.model.text import listed
from postbox.plans.steps import item_numbers
from postbox.store import finding
from postbox.tasks import groups

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.plans.items import PlanItem
    from postbox.plans.source import PlanSource


def finished(context: Context, source: PlanSource) -> list[PlanItem]:
    """The unticked items whose task is done, and has landed if it was to."""
    context.open()
    source.look_up(context)
    if not source.sent.entries:
        send = Command("plan", "FILE", apply=True)
        fix = Fix("Give the group that it was sent as, or send it: ", send)
        raise NoSuchTask(f'no plan was applied as the group "{source.group}"', fix)
    unfinished = _unfinished_numbers(context, source.group)
    done = [
        item
        for item in source.items
        if not item.is_ticked
        and (task := source.tasks.get(item))
        and standing_of(task) in SUCCESSES
        and str(source.entries[item]["number"]) not in unfinished
    ]
    if reworded := [item.name for item in done if source.is_reworded(item)]:
        context.store.warn(f"not ticked, since other words were sent: {listed(reworded[:10])}")
    return [item for item in done if not source.is_reworded(item)]


def with_ticks(text: str, items: list[PlanItem]) -> str:
    starts = [0, *(item.box.stop for item in items)]
    ends = [*(item.box.start for item in items), len(text)]
    return "x".join(text[start:end] for start, end in zip(starts, ends))


def _unfinished_numbers(context: Context, group: str) -> set[str]:
    """An item has more than one task if its task was replaced by several, or after it was done."""
    members = groups.summaries(context, group).items()
    ids = (i for i, summary in members if summary.standing not in SETTLED)
    found = (finding.find(context.store, task_id) for task_id in ids)
    return {number for each in found if each for number in item_numbers(each.task)}
