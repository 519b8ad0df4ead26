"""Apply a plan: send what is new in one step, and then edit what still waits."""

from __future__ import annotations

from contextlib import nullcontext
from functools import partial

from postbox.errors import NoSuchTask, WrongState
from postbox.model import lifecycle
from postbox.model.location import READY
from postbox.plans.drafting import PlanDraft
from postbox.plans.result import LEAVE, SEND
from postbox.store import commit, plans
from postbox.tasks import cycles, editing, moves, replacing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.plans.result import Plan
    from postbox.plans.source import PlanSource
    from postbox.tasks.sending import SendOptions

_TICKED = "Its item in the plan was ticked."


def run(
    context: Context,
    source: PlanSource,
    to: str | None,
    options: SendOptions,
    *,
    parallel: bool,
    apply: bool,
) -> Plan:
    store = context.store
    store.open()
    for _ in range(commit.ATTEMPTS):
        late = set(plans.finish(store, source.group))
        draft = PlanDraft(context, source, to, options, parallel=parallel)
        edited = {
            e.task.id: e.fields["blocked_by"]
            for e in draft.edits.values()
            if "blocked_by" in e.fields
        }
        with cycles.turn(context) if apply and edited else nullcontext():
            if edited:  # The plan has no cycle of its own, but its tasks may have been edited.
                cycles.refuse(context, edited | {t.id: t.blocked_by for t, _ in draft.sends})
            if apply and not _commit(context, source, draft, late):
                continue
        for warning in draft.warnings():
            store.warn(warning)
        return draft.plan
    raise WrongState(f'other sessions keep applying the plan "{source.group}"', "Try again.")


def _commit(context: Context, source: PlanSource, draft: PlanDraft, late: set[str]) -> bool:
    """False if another application came first, and nothing was changed."""
    number = source.sent.applications + 1
    if record := draft.record():
        if not plans.add(context.store, source.group, number, record, draft.sends):
            return False
    for step, row in draft.rows.items():
        if row.action == SEND or (row.action == LEAVE and step.id in late):
            row.action, row.id, row.state = SEND, step.id, row.state or READY
    _edit(context, draft)
    for task in draft.waived:
        actor = context.actor(draft.owner)
        moves.change(context, task.id, partial(lifecycle.waive, actor=actor, note=_TICKED))
    draft.plan.applied = True
    return True


def _edit(context: Context, draft: PlanDraft) -> None:
    absorbed = []
    for step, edit in draft.edits.items():
        task = edit.task
        try:
            editing.commit(context, task.id, draft.owner, edit.fields, edit.body, task.revision)
        except (WrongState, NoSuchTask) as error:
            draft.rows[step].action, draft.rows[step].remark = LEAVE, error.cause
        else:
            absorbed += [(old.id, task.id) for old in step.absorbed]
    # These come last, because they change other tasks, whose own edits would then be refused.
    for old_id, new_id in absorbed:
        replacing.replace(context, old_id, new_id, draft.owner)
