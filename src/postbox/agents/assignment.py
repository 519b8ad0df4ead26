"""A claimed task and its agent: the state that the job and the tools share."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from typing import TypeVar

from postbox.agents.roster.schema import AgentSpec, Roster
from postbox.agents.sight import Sight
from postbox.agents.transcript import Transcript
from postbox.desk import Desk
from postbox.model.task import Claim
from postbox.tasks.delegating import Delegation
from postbox.work import lease

T = TypeVar("T")


class Assignment:
    transcript: Transcript

    def __init__(self, box: Desk, claim: Claim, roster: Roster, member: AgentSpec) -> None:
        self.box, self.claim, self.roster, self.member = box, claim, roster, member
        self.task, self.session = claim.task, claim.session
        self.delegation = Delegation(box.context, claim.session)
        self.sight = Sight(box, claim.task, member)
        self.awaited: list[str] = []
        """The ids of the subtasks that must end before this task resumes."""
        self.wake_ms: int | None = None
        self.is_resuming = False
        """Whether the current tool calls are replayed from the transcript, not new ones."""
        self._lock = threading.Lock()

    async def with_lease(self, tool_call: Callable[[], T]) -> T:
        """Check or renew the lease, then run `tool_call` in a thread. Raises LeaseNotOwned."""

        def run() -> T:
            with self._lock, self.box.guard:
                lease.keep(self.box, self.claim, self.roster.ttl_ms)
                return tool_call()

        return await asyncio.to_thread(run)
