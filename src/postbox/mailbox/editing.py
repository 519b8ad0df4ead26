"""A Mailbox's method for editing a task."""

from __future__ import annotations

from postbox.mailbox.base import Base
from postbox.model.task import Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from postbox.model.times import Moment


class Editing(Base):
    def edit(
        self,
        task_id: str,
        body: str | None = None,
        *,
        subject: str | None = None,
        priority: str | None = None,
        after: Iterable[str] | None = None,
        not_before: Moment | None = None,
        due: Moment | None = None,
        revision: str | None = None,
        session: str | None = None,
    ) -> Task:
        """Change a task that waits. What is None stays as it is, and `""` or `[]` clears it.

        `after` replaces all of its blockers. A subject that was given stays when the text changes.
        Raises WrongState if it has been claimed, and TaskChanged if it is no longer at `revision`.
        """
        from postbox.tasks import editing

        with self._guard:
            return editing.edit(
                self._context,
                *self._identify(task_id, session),
                body,
                subject=subject,
                priority=priority,
                after=after,
                not_before=not_before,
                due=due,
                revision=revision,
            )
