"""What a person should be told about a plan, though it is no reason to refuse it."""

from __future__ import annotations

from postbox.model.edits import can_be_edited
from postbox.model.location import DEAD, DONE, state_in_words
from postbox.model.names import short_id
from postbox.model.notices import why_dead
from postbox.model.task import plan_of
from postbox.model.text import count, listed
from postbox.plans.markdown import EXAMPLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.model.task import Task
    from postbox.plans.items import PlanItem
    from postbox.plans.source import PlanSource

_MAX_LINES = 5


def on_closed(item: PlanItem, task: Task, own_text: str) -> str:
    """Of a task that the plan leaves as it is. `own_text` is the digest of its items today."""
    state = why_dead(task) if task.state == DEAD else state_in_words(task.state)
    state = "waiting" if can_be_edited(task) else state
    if item.is_ticked and task.state not in (DONE, DEAD):
        return f"ticked, but {state}; to withdraw it: postbox cancel {short_id(task.id)}"
    if plan_of(task).get("merged"):
        return "it replaces several items' tasks, so only postbox edit changes it"
    if plan_of(task).get("own_text", own_text) != own_text:
        return f"the item has changed, but its task cannot be edited ({state})"
    if task.state == DEAD and not item.is_ticked:
        return f"{state}; retry it, or tick its item to go on without it"
    return ""


def warnings(
    source: PlanSource, new: list[PlanItem], with_unknown_name: list[PlanItem], *, parallel: bool
) -> list[str]:
    unlabelled = [item for item in new if not item.label]
    is_odd = len(unlabelled) * 2 < sum(bool(item.label) for item in source.items)
    ticked = (item for item in source.items if item.is_ticked and item not in source.entries)
    with_open_boxes = [item for item in ticked if "[ ] " in item.details]
    about = {
        "an @word that is nobody's name was read as text": with_unknown_name,
        "no label, unlike the rest; tick what is no task": unlabelled if is_odd else [],
        "struck through, but a task until it is ticked": [i for i in new if i.head[:2] == "~~"],
        "ticked, so the open boxes under it are no tasks": with_open_boxes,
        "a blocker counts only when it is written as (after T1)": [
            item for item in new if parallel and item.has_unread_dependency
        ],
    }
    lines = {f"no task, since an item looks like {EXAMPLE}": source.checklist.passed_over}
    lines |= {remark: [*dict.fromkeys(i.line for i in items)] for remark, items in about.items()}
    found = [f"{_in_words(numbers)}: {remark}" for remark, numbers in lines.items() if numbers]
    if source.sent.entries and source.sent.was_parallel != parallel:
        how = "with" if source.sent.was_parallel else "without"
        found.append(f"this plan was last applied {how} --parallel, so this changes its order")
    return found


def _in_words(numbers: list[int]) -> str:
    more = [count(len(numbers) - _MAX_LINES, "other")] if numbers[_MAX_LINES:] else []
    return f"line{'s' if numbers[1:] else ''} {listed([*map(str, numbers[:_MAX_LINES]), *more])}"
