"""A claimed task with its agent: what the job and the tools share."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from typing import TypeVar

from postbox.agents.roster.schema import AgentSpec, Roster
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
        self.awaited: list[str] = []
        """The subtasks that it must rest for."""
        self.wake_ms: int | None = None
        self.is_resuming = False
        """The calls in hand come from memory, and not from the model."""
        self._one_at_a_time = threading.Lock()

    async def at_desk(self, tool_call: Callable[[], T]) -> T:
        """Call the library, if the task is still this agent's. Raises LeaseNotOwned."""

        def run() -> T:
            with self._one_at_a_time, self.box.guard:
                lease.keep(self.box, self.claim, self.roster.ttl_ms)
                return tool_call()

        return await asyncio.to_thread(run)
