"""Find a task from an id as it was typed, and commit a planned move on it."""

from __future__ import annotations

from postbox.errors import (
    AmbiguousId,
    Command,
    Fix,
    Flag,
    MalformedEnvelope,
    NoSuchTask,
    PostboxError,
    WrongState,
)
from postbox.model.location import CLAIMED, MESSAGES, Location
from postbox.model.names import is_id, is_id_ending, short_id
from postbox.model.task import Task, location_of
from postbox.model.text import one_line, require_text
from postbox.store import commit, finding
from postbox.store.finding import Found

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from postbox.context.context import Context
    from postbox.model.lifecycle import Move

# How long to wait for another process's move before recovering it. Recovery is always safe.
_MOVE_WAIT_S = 1.0
_MAX_REMEMBERED = 256


def resolve(context: Context, typed: str) -> str:
    """Return the full id that ends in `typed`."""
    context.open()
    ending = require_text(typed, "an id").strip().lower()
    if is_id(ending):
        return ending
    matches = finding.ids_ending(context.store, ending) if is_id_ending(ending) else []
    if len(matches) > 1:
        shown = ", ".join(matches[:8]) + (", …" if len(matches) > 8 else "")
        cause = f"{len(matches)} ids end in {ending}: {shown}"
        raise AmbiguousId(cause, "Give more of the id's end.", candidates=matches[:100])
    if not matches:
        raise _not_found(context, ending)
    return matches[0]


def locate(context: Context, task_id: str, hint: Location | None = None) -> Found:
    found = finding.find(context.store, task_id, hint)
    if not found:
        raise _not_found(context, task_id)
    if not context.sees(found.task.tenant):
        cause = f"no such task for tenant {context.config.tenant}: {short_id(task_id)}"
        whose = "It is another tenant's"
        fix = Fix(f"{whose}; name that one with ", Flag("tenant"), ".", otherwise=f"{whose}.")
        raise NoSuchTask(cause, fix, id=task_id)
    return found


def locate_at_rest(context: Context, task_id: str, hint: Location | None = None) -> Found:
    clock, pause = context.store.clock, 0.001
    started = clock.elapsed()
    while (found := locate(context, task_id, hint)).entry:
        if commit.is_stale(found.entry, clock.now_ms()) or clock.elapsed() - started > _MOVE_WAIT_S:
            commit.recover(context.store, found.entry)
        else:
            clock.sleep(pause)
            pause = min(pause * 2, 0.05)
    return found


def change(
    context: Context,
    task_id: str,
    plan: Callable[[Task], Move | None],
    lost_race: type[PostboxError] = WrongState,
    hint: Location | None = None,
) -> Task:
    """Commit the move that `plan` returns for the task's current state. `plan` raises to refuse."""
    for _ in range(commit.ATTEMPTS):
        found = locate_at_rest(context, task_id, hint)
        move = plan(found.task)
        if move is None:
            # This repeats an earlier call, which may have died before it synced the move to disk.
            commit.make_durable(context.store, found.task)
            found.task.repeated = True
            return found.task
        if found.archived:
            from postbox.store import archive

            archive.restore(context.store, location_of(found.task))
            continue
        try:
            return remember(context, commit.move(context.store, found.task, found.data, move))
        except commit.Moved:
            hint = None
    raise kept_moving(task_id, lost_race)


def require_revision(task: Task, revision: str | None) -> None:
    """Call this inside a plan: the commit fails if the file changes after the plan has read it."""
    if revision is not None and require_text(revision, "a revision") != task.revision:
        from postbox.model import refusals

        raise refusals.changed(task, revision)


def kept_moving(task_id: str, refusal: type[PostboxError]) -> PostboxError:
    return refusal(f"other sessions keep moving {short_id(task_id)}", "Try again.", id=task_id)


def remember(context: Context, task: Task) -> Task:
    if task.state != CLAIMED:
        context.own_claims.pop(task.id, None)
    else:
        if len(context.own_claims) >= _MAX_REMEMBERED:
            context.own_claims.clear()
        context.own_claims[task.id] = task
    return task


def _not_found(context: Context, typed: str) -> PostboxError:
    from postbox.store import quarantine

    if is_id(typed) and context.store.disk.exists(context.store.path(MESSAGES, f"{typed}.md")):
        fix = Fix("If it is yours, use ", Command("show"), ", reply or ack.")
        return NoSuchTask(f"{short_id(typed)} is a message, not a task", fix, id=typed)
    if is_id_ending(typed) and len(typed) >= 8:
        for file in quarantine.contents(context.store, typed):
            return MalformedEnvelope(str(file), id=typed, path=file.path)
    fix = Fix(Command("status"), " lists the tasks; a short id is the end of a full id.")
    return NoSuchTask(f'no such task: "{one_line(typed, 60)}"', fix, id=one_line(typed, 60))
