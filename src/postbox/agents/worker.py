"""The worker that runs a roster's agents. One dispatcher waits for all their tasks."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from postbox.agents.assignment import Assignment
from postbox.agents.job import AgentJob
from postbox.agents.loaded_roster import LoadedRoster
from postbox.config.settings import Config
from postbox.model.names import address_key
from postbox.model.task import Claim
from postbox.model.text import count, listed
from postbox.talk import who
from postbox.tasks.delegating import Delegation
from postbox.work.following import FollowingDesk
from postbox.work.lease import FAILED, NEEDS_PERSON, POSTPONED, REPORTED
from postbox.work.recall import Recall
from postbox.work.service import BEST_EFFORT, Worker

_UPKEEP_S = 5
# Enough for each concurrent job, its shell, and the dispatcher. Threads start on demand.
_MAX_THREADS = 200


class AgentWorker(Worker):
    _NAME, _HARNESS, _SERVICE = "agent", "agent", "agents"

    def __init__(
        self, config: Config, loaded: LoadedRoster, once: bool, warn: Callable[[str], None]
    ) -> None:
        super().__init__(config, once, warn)
        self._loaded = self._latest = loaded
        self._box.context.claims_as_target = True
        self._addresses, self._claims = list(self._loaded.members), 0
        self._next_upkeep = 0.0
        self._with_errors: set[str] = set()

    def use(self, loaded: LoadedRoster) -> None:
        """Use this roster from the next task on. Any thread may call it."""
        self._latest = loaded

    def _dispatch(self) -> None:
        """All conversations share one event loop, because their tools may share its objects."""
        dispatch = super()._dispatch

        async def host() -> None:
            self._loop = asyncio.get_running_loop()
            self._loop.set_default_executor(ThreadPoolExecutor(_MAX_THREADS))
            try:
                await asyncio.to_thread(dispatch)
            finally:
                self.stop()  # A tool that calls sys.exit ends the loop early.

        asyncio.run(host())

    def _may_start(self) -> bool:
        if self._latest is not self._loaded:
            with BEST_EFFORT:
                self._withdraw_presence()
            self._loaded = self._latest
            self._addresses, self._announced_ms = list(self._loaded.members), 0
        if not self._addresses:
            return False
        now = time.monotonic()
        if (pause_status := self._person_pause(self._addresses)) != self._pause_status:
            self._pause_status, self._announced_ms = pause_status, 0
        with BEST_EFFORT:
            if self._must_announce():
                self._show_presence()
            if now >= self._next_upkeep:
                self._next_upkeep = now + _UPKEEP_S
                Delegation(self._box.context, self._name).withdraw_needless(self._loaded.members)
        return self._running_jobs < self._loaded.roster.concurrency

    def _claim(self) -> Claim | None:
        self._claims += 1  # A session is one owner, so each claim gets its own.
        session, ttl_ms = f"{self._name}.{self._claims}", self._loaded.roster.ttl_ms
        return self._wait_for_task(self._box, session, ttl_ms, self._addresses, _UPKEEP_S)

    def _must_end_wait(self) -> bool:
        is_edited = self._latest is not self._loaded
        return is_edited or self._person_pause(self._addresses) != self._pause_status

    def _pause(self, why: str) -> None:
        self._emit("paused", None, why)
        time.sleep(_UPKEEP_S)

    def _new_job(self, claim: Claim) -> Callable[[], tuple[str, str]]:
        member = self._loaded.members[address_key(claim.task.target)]
        box = FollowingDesk(self._box.config, self._box.mailbox, self._warn, [member.name])
        work = Assignment(box, claim, self._loaded.roster, member)
        recall = Recall(box, claim, [member.name], self._abandon)
        job = AgentJob(work, self._loaded.toolset, recall, self._warn)
        return asyncio.run_coroutine_threadsafe(job.do(), self._loop).result

    def _job_ended(self, claim: Claim, ending: str, text: str) -> None:
        if ending in (REPORTED, FAILED, NEEDS_PERSON, POSTPONED):
            self._record_error(address_key(claim.task.target), "" if ending == REPORTED else text)

    def _event_fields(self, claim: Claim | None) -> dict[str, str | None]:
        agent = address_key(claim.task.target) if claim else None
        return {**super()._event_fields(claim), "agent": agent}

    def _show_presence(self) -> None:
        names, ok = self._addresses, not self._pause_status
        text = self._pause_status or f"running {count(len(names), 'agent')}"
        self._announce(listed([*names[:3], "others"] if names[4:] else names), text, ok=ok)
        for name, member in self._loaded.members.items():
            who.describe(self._box.context, name, member.description)
        # An earlier process may have left errors in `status`.
        self._with_errors |= {s.name for s in self._box.services() if s.kind == "agent"}
        self._emit("running" if ok else "paused", None, text)

    def _record_error(self, name: str, text: str) -> None:
        """Show `text` in `status` until that agent next succeeds. An empty text clears it."""
        with BEST_EFFORT:
            if text:
                self._with_errors.add(name)
                self._box.record_service("agent", name, text, ok=False)
            elif name in self._with_errors:
                self._with_errors.discard(name)
                self._box.forget_service("agent", name)
