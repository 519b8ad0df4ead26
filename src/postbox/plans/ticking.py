"""Tick the items whose tasks are finished."""

from __future__ import annotations

from postbox.errors import Command, Fix, NoSuchTask
from postbox.model.change import is_unlanded
from postbox.model.location import DONE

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
        fix = Fix("Give the group that it was sent as, or send it: ", Command("plan", apply=True))
        raise NoSuchTask(f'no plan was applied as the group "{source.group}"', fix)
    done = (
        i
        for i, task in source.tasks.items()
        if task and task.state == DONE and not is_unlanded(task)
    )
    return sorted((item for item in done if not item.is_ticked), key=lambda item: item.line)


def with_ticks(text: str, items: list[PlanItem]) -> str:
    starts = [0, *(item.box.stop for item in items)]
    ends = [*(item.box.start for item in items), len(text)]
    return "x".join(text[start:end] for start, end in zip(starts, ends))
