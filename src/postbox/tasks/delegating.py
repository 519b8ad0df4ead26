"""Delegation: a task sends subtasks, and waits in `ready/` until they have ended."""

from __future__ import annotations

from postbox.context.reader import needles
from postbox.errors import PostboxError
from postbox.model import lifecycle
from postbox.model.correspondents import passed_on
from postbox.model.lifecycle import Actor, Move
from postbox.model.location import CLAIMED, DEAD, MESSAGES, READY
from postbox.model.names import address_key, is_id
from postbox.model.task import DELEGATED_BY, Task, field_text, location_of
from postbox.model.times import iso
from postbox.store import reading
from postbox.tasks import finishing, listing, moves, posting, steering
from postbox.tasks.obstacles import state_of
from postbox.tasks.searching import Query

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from postbox.context.context import Context

SNOOZED = "snoozed_until"


class Delegation:
    def __init__(self, context: Context, session: str) -> None:
        self._context, self._owner = context, context.owner(session)

    def record(self, task_id: str, fields: dict[str, Any]) -> None:
        """Set fields of a task that this session holds."""

        def plan(task: Task, actor: Actor, text: str) -> Move | None:
            lifecycle.require_holder(task, actor)
            return lifecycle.Move(location_of(task), task.envelope.updated(fields))

        finishing.finish(self._context, task_id, self._owner, "", "note", plan)

    def rest(self, task_id: str, subtasks: list[str], until_ms: int | None) -> None:
        """Release the task until the subtasks end and `until_ms` passes. No attempt is counted."""

        def plan(task: Task, actor: Actor, text: str) -> Move | None:
            if move := lifecycle.release(task, actor, text):
                blockers = list(dict.fromkeys((*task.blocked_by, *subtasks)))
                times = dict.fromkeys(("not_before", SNOOZED), iso(until_ms)) if until_ms else {}
                move.envelope = move.envelope.updated({"blocked_by": blockers, **times})
            return move

        finishing.finish(self._context, task_id, self._owner, "", "release", plan)

    def tell(self, task: Task, person: str, subject: str, text: str, paths: list[str]) -> bool:
        """Write to a person as a part of a task. Returns False if it has written that already.

        A message has no key, but only the task's holder does this, so a look beforehand is enough.
        """
        context, source = self._context, address_key(task.target)
        fields = {
            **posting.heading(context, "message", source, self._owner),
            **{"target": person, "recipients": person, DELEGATED_BY: task.id},
            **posting.subject_field(subject),
            **passed_on(task),
        }
        same = (task.id, fields["subject"], posting.accepted_text(context, text))
        for earlier in Query(context, "", source, person, MESSAGES, iso(task.created_ms)).results():
            said = earlier.envelope.fields
            if (said.get(DELEGATED_BY), said.get("subject"), earlier.body) == same:
                return False
        posting.post(context, MESSAGES, fields, text, paths)
        return True

    def snoozed(self, target: str, source: str) -> list[Task]:
        return [
            task
            for task in self._sent_by([source], READY)
            if address_key(task.target) == address_key(target)
            and (until := field_text(task, SNOOZED)) == field_text(task, "not_before")
            and until > iso(self._context.now_ms())
        ]

    def wake(self, task_id: str) -> None:
        def plan(task: Task) -> Move | None:
            woken = task.envelope.updated({"not_before": None})
            return lifecycle.Move(location_of(task), woken) if task.state == READY else None

        moves.change(self._context, task_id, plan)

    def withdraw_needless(self, senders: Iterable[str]) -> None:
        """Cancel these senders' subtasks that are overdue, or whose parent task is dead."""
        context = self._context
        for task in list(self._sent_by(senders, READY, CLAIMED)):
            if not (parent := field_text(task, DELEGATED_BY)) or field_text(task, "home"):
                continue
            if is_id(parent) and state_of(context.store, parent) == DEAD:
                why = "the task that it was a part of has ended"
            elif task.due_ms and task.due_ms < context.now_ms():
                why = "no answer came in time"
            else:
                continue
            try:
                steering.cancel(context, task.id, self._owner, why)
            except PostboxError:
                continue  # The subtask has ended in the meantime.

    def _sent_by(self, senders: Iterable[str], *states: str) -> Iterator[Task]:
        keys = set(map(address_key, senders))
        for state in states:
            found = listing.summaries(self._context, state, needles(keys))
            locations = [summary.location for summary in found if summary.source_key in keys]
            yield from reading.read_all(self._context.store, locations)
