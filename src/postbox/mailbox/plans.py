"""A Mailbox's methods for plans."""

from __future__ import annotations

import os

from postbox.mailbox.base import Base

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.plans.result import Plan


class Plans(Base):
    def plan(
        self,
        text: str,
        *,
        to: str | None = None,
        group: str | None = None,
        parallel: bool = False,
        review: bool = False,
        apply: bool = False,
        file: str | os.PathLike[str] | None = None,
        session: str | None = None,
    ) -> Plan:
        """Turn a Markdown checklist into a group of tasks. It is a dry run unless `apply` is set.

        Applying it again sends what is new, and updates what still waits. `file` is not read: it
        tells the tasks where the plan is, and names the group if `group` does not.
        """
        from postbox.plans import applying
        from postbox.plans.source import PlanSource
        from postbox.tasks import sending

        source = PlanSource(text, os.path.realpath(file) if file else "", group)
        options: sending.SendOptions = {
            **sending.ON_BEHALF,
            "group": source.group,
            "review": review,
            "session": session,
        }
        with self._guard:
            return applying.run(self._context, source, to, options, parallel=parallel, apply=apply)
