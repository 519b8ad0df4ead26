"""A Mailbox's methods for pausing and resuming."""

from __future__ import annotations

from postbox.mailbox.base import Base


class Pausing(Base):
    def pause(
        self, target: str | None = None, *, now: bool = False, session: str | None = None
    ) -> bool:
        """Hold `claim_next`, workers and waking, for one address or all. False if nothing changed.

        With `now`, workers also stop their runs and give the tasks back; this does not wait for
        that. `claim` still takes a task by its id.
        """
        from postbox.tasks import pausing

        with self._guard:
            return pausing.pause(self._context, target, now, self._context.owner(session))[1]

    def resume(self, target: str | None = None, *, session: str | None = None) -> bool:
        """Lift one address's pause, or every pause. False if there was none.

        Raises UsageError for one address while all are paused.
        """
        from postbox.tasks import pausing

        with self._guard:
            return bool(pausing.resume(self._context, target, self._context.owner(session)))
