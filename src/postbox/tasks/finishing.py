"""Report, fail, release or add a note to a task. If the claim was lost, the text is saved."""

from __future__ import annotations

from postbox.config.git import Checkout
from postbox.errors import Command, Fix, LeaseNotOwned, UsageError
from postbox.model import lifecycle
from postbox.model.envelope import serialize_envelope
from postbox.model.history import last_work
from postbox.model.lifecycle import Actor, Move
from postbox.model.location import READY, Location
from postbox.model.task import NOTE_KINDS, Task
from postbox.model.text import listed, one_line
from postbox.store import commit, reading
from postbox.tasks import leases, moves
from postbox.tasks.posting import accepted_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from postbox.context.context import Context
    from postbox.store.attachments import Paths


def report(context: Context, task_id: str, owner: str, outcome: str, attach: Paths) -> Task:
    context.checkout = context.checkout or Checkout(context.config.cwd)
    git = context.checkout.position()
    if git and context.counts_uncommitted and (number := context.checkout.count_uncommitted()):
        git["uncommitted"] = number
    files: list[str] = []
    thinks_it_holds = task_id in context.own_claims

    def plan(task: Task, actor: Actor, text: str) -> Move | None:
        addressed = lifecycle.awaits_assignee(task) and _is_for(context, task, owner)
        if addressed and thinks_it_holds and last_work(task).is_report:
            # A child process reported for the caller, so this does not answer the rejection.
            addressed = False
        # Copy the attachments only if the report is allowed and is not a repeat.
        if attach and not files and lifecycle.report(task, actor, text, git, [], addressed):
            from postbox.store import attachments

            files.extend(attachments.copy_in(context.store, attach))
        if lifecycle.is_supervised(task, owner) and not context.supervises:
            return lifecycle.keep_report(task, actor, text, files)
        return lifecycle.report(task, actor, text, git, files, addressed)

    return finish(context, task_id, owner, outcome, "report", plan)


def _is_for(context: Context, task: Task, owner: str) -> bool:
    from postbox.tasks import addressing, claiming

    addressing.require_here(context.store, task)
    audience = claiming.enforced_audience(context, owner)
    return not audience or audience.accepts(task.target) or lifecycle.returns_to(task, owner)


def note(context: Context, task_id: str, owner: str, typed: str, kind: str | None) -> Task:
    if kind is not None and (kind := kind.strip().lower()) not in NOTE_KINDS:
        cause = f'"{one_line(kind, 40)}" is not a kind of note'
        raise UsageError(cause, f"Use {listed([*NOTE_KINDS], 'or')}.")
    if not (text := accepted_text(context, typed)):
        raise UsageError("the note has no text", Fix("Add it: ", Command("note", "ID", '"TEXT"')))

    def plan(task: Task, actor: Actor, text: str) -> Move | None:
        usual = "progress" if task.holder else lifecycle.ADDITION
        return lifecycle.note(task, actor, kind or usual, text)

    location = leases.last_seen(context, task_id) or Location(READY, task_id)
    if (read := reading.read_abridged(context.store, location)) and context.sees(read[0].tenant):
        from postbox.model.abridged import Unabridged

        try:
            if move := plan(read[0], context.actor(owner), text):
                context.own_claims.pop(task_id, None)
                return Unabridged(commit.move(context.store, *read, move))
        except (commit.Moved, LeaseNotOwned):
            pass  # The usual way finds out why, and keeps the text.
    return finish(context, task_id, owner, typed, "note", plan)


def fail(
    context: Context, task_id: str, owner: str, note: str, *, retry: bool, need: str = ""
) -> Task:
    def plan(task: Task, actor: Actor, text: str) -> Move | None:
        return lifecycle.fail(task, actor, text, retry, need)

    return finish(context, task_id, owner, note, "fail", plan)


def hand_to_person(context: Context, task_id: str, owner: str, note: str, need: str) -> Task:
    def plan(task: Task, actor: Actor, text: str) -> Move | None:
        return lifecycle.hand_to_person(task, actor, text, need)

    return finish(context, task_id, owner, note, "fail", plan)


def release(context: Context, task_id: str, owner: str, note: str) -> Task:
    return finish(context, task_id, owner, note, "release", lifecycle.release)


def finish(
    context: Context,
    task_id: str,
    owner: str,
    typed: str,
    verb: str,
    plan: Callable[[Task, Actor, str], Move | None],
) -> Task:
    text, seen = accepted_text(context, typed), []

    def attempt(task: Task) -> Move | None:
        seen.append(task)
        return plan(task, context.actor(owner), text)

    known = context.own_claims.pop(task_id, None)
    if known and known.holder == owner and (move := attempt(known)):
        # The file need not be read first: the move compares it with these bytes, under its lock.
        data = serialize_envelope(known.envelope).encode()
        try:
            return commit.move(context.store, known, data, move)
        except commit.Moved:
            pass
    try:
        hint = leases.last_seen(context, task_id)
        return moves.change(context, task_id, attempt, LeaseNotOwned, hint)
    except LeaseNotOwned as refusal:
        if text:
            from postbox.tasks import unreported

            unreported.keep_late(context, seen[-1], owner, verb, text, refusal)
        raise
