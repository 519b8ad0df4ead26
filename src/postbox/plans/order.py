"""Work out what each step of a plan waits for."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter

from postbox.errors import TooLarge
from postbox.model.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.plans.items import PlanItem
    from postbox.plans.steps import PlanStep

# Each of one run of parallel items waits for all of the run before, so this grows as a square.
MAX_DEPENDENCIES = 500_000


def arrange(items: list[PlanItem], steps: list[PlanStep], *, parallel: bool) -> list[PlanStep]:
    """Set `after` on the open steps, and return those with each one's blockers before it."""
    step_of = {item: step for step in steps if step.holds_others_back for item in step.items}
    last_stage: list[PlanStep] = []
    overtaken: list[PlanStep] = []
    dependencies = 0
    for stage in _stages(items, step_of):
        opened = [step for step in stage if step.is_open]
        for step in opened:
            named = (step_of.get(other) for item in step.items for other in item.after)
            passed = filter(step.must_wait_for, overtaken)
            blockers = dict.fromkeys((*passed, *last_stage, *filter(None, named)))
            if not any(item in item.after for item in step.items):
                blockers.pop(step, None)  # One of its items names another of them.
            step.after = sorted(blockers, key=lambda blocker: blocker.items[0].line)
            if (dependencies := dependencies + len(blockers)) > MAX_DEPENDENCIES:
                cause = f"a plan's tasks have at most {MAX_DEPENDENCIES:,} blockers in all"
                fix = "Put an item without [P] between long runs of parallel ones."
                raise step.items[0].refusal(cause, fix, TooLarge)
        if stage and not parallel:
            # A task that has started can no longer wait, so it cannot pass the order on.
            if opened:
                overtaken.clear()
            else:
                overtaken += (step for step in last_stage if not step.is_over)
            last_stage = stage
    return _blockers_first([step for step in steps if step.is_open], parallel)


def _stages(items: list[PlanItem], step_of: dict[PlanItem, PlanStep]) -> Iterator[list[PlanStep]]:
    """The runs of steps that go side by side. A ticked item still separates two runs."""
    stage: list[PlanStep] = []
    last = None
    for item in items:
        step = step_of.get(item)
        if step and step.items[0] is not item:
            continue
        if not (last and last.is_parallel and item.is_parallel and last.section is item.section):
            yield stage
            stage = []
        stage += [step] if step else []
        last = item
    yield stage


def _blockers_first(steps: list[PlanStep], parallel: bool) -> list[PlanStep]:
    try:
        ordered = TopologicalSorter({step: step.after for step in steps}).static_order()
        return [step for step in ordered if step.is_open]
    except CycleError as error:
        cycle = [step.items[0] for step in reversed(error.args[1][1:])]
    # The topmost item of a cycle is one that names a later one.
    start = cycle.index(min(cycle, key=lambda item: item.line))
    names = [item.name for item in (*cycle[start:], *cycle[: start + 1])]
    fix = "Drop one (after …)."
    if not parallel:
        fix = "Items also run in the file's order: move it, or drop its (after …)."
    cause = f"this is a cycle: {one_line(' waits for '.join(names), 300)}"
    raise cycle[start].refusal(cause, fix)
