"""A Mailbox's methods for verdicts and lanes."""

from __future__ import annotations

from postbox.mailbox.base import Base
from postbox.model.history import ACCEPTED, REJECTED
from postbox.model.task import Task
from postbox.tasks import moves


class Lanes(Base):
    def accept(
        self,
        task_id: str,
        text: str | None = None,
        *,
        force: bool = False,
        revision: str | None = None,
        session: str | None = None,
    ) -> Task:
        """Finish a task that is in review, which unblocks the tasks that wait for it.

        Only its sender or `boss` may accept it, unless `force` is set. Pass the `revision` that you
        read to get TaskChanged if the task has changed since.
        """
        return self._judge(task_id, ACCEPTED, text, force, revision, session)

    def reject(
        self,
        task_id: str,
        text: str | None,
        *,
        force: bool = False,
        revision: str | None = None,
        session: str | None = None,
    ) -> Task:
        """Return a task in review to its worker with this feedback. The rest is as for `accept`."""
        return self._judge(task_id, REJECTED, text, force, revision, session)

    def move(
        self,
        task_id: str,
        lane: str | None = None,
        *,
        to: str | None = None,
        force: bool = False,
        revision: str | None = None,
        session: str | None = None,
    ) -> Task:
        """Move a task to `todo`, `doing`, `review` or `done`, or reassign it `to` another target.

        A move out of `review` is a verdict. `force` also lets it skip a lane, or start a task that
        is blocked. `revision` is as for `accept`.
        """
        from postbox.tasks import reviewing

        with self._guard:
            whole_id, reader = moves.resolve(self._context, task_id), self._reader(session)
            return reviewing.move(
                self._context, reader, whole_id, lane, to, force=force, revision=revision
            )

    def _judge(
        self,
        task_id: str,
        reason: str,
        text: str | None,
        force: bool,
        revision: str | None,
        session: str | None,
    ) -> Task:
        from postbox.tasks import reviewing

        with self._guard:
            whole_id, reader = moves.resolve(self._context, task_id), self._reader(session)
            return reviewing.judge(
                self._context, reader, whole_id, reason, text, force=force, revision=revision
            )
