"""One process for many agents: a single wait for all their tasks, and a job for each that comes."""

from __future__ import annotations

import asyncio
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from postbox.agents.assignment import Assignment
from postbox.agents.job import POSTPONED, AgentJob
from postbox.agents.loaded_roster import LoadedRoster
from postbox.config.settings import Config
from postbox.desk import Desk
from postbox.errors import PostboxError, StorageError, WaitTimeout
from postbox.model.names import address_key
from postbox.model.task import Claim
from postbox.model.text import count, listed
from postbox.model.times import SECOND, iso
from postbox.pulse import time_of
from postbox.runtime.relay import relayed
from postbox.work.job import FAILED, REPORTED
from postbox.work.worker import GRACE_S

_TICK_S, _TIDY_S, _PRESENCE_S = 0.25, 5, 3600
_SERVICE = "agent"
# One for each job that a roster allows at once, its shell's, and the wait's. Made when needed.
_MAX_THREADS = 200


class Crew:
    def __init__(
        self,
        config: Config,
        path: str,
        names: list[str],
        *,
        once: bool,
        warn: Callable[[str], None],
    ) -> None:
        self._config, self._path, self._names = config, path, names
        self._once, self._warn = once, warn
        self._read_at = time_of(path)
        self._loaded = LoadedRoster(path, names)
        self._box = Desk(config, on_warning=warn)
        self._box.claim_as_target()
        self._box.end_waits_when(self._is_interrupted)
        self._name, self._claims = f"agent-{os.urandom(4).hex()}", 0
        self._jobs: set[asyncio.Task[None]] = set()
        self._events: SimpleQueue[dict[str, Any] | BaseException | None] = SimpleQueue()
        self._abandon_at: float | None = None
        self._present_until = self._tidy_until = 0.0
        self._troubled: set[str] = set()
        self.went_well = True

    def stop(self) -> None:
        """Take no more; the second time, or after the grace, give back what runs. Signal-safe."""
        self._abandon_at = time.monotonic() + (GRACE_S if self._abandon_at is None else 0)

    def events(self) -> Iterator[dict[str, Any]]:
        """Works for as long as this is read."""
        loop = threading.Thread(target=lambda: asyncio.run(self._serve()))
        loop.start()
        try:
            yield from relayed(self._events)
        finally:
            self.stop()
            loop.join()

    async def _serve(self) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MAX_THREADS))
        try:
            while self._abandon_at is None:
                await self._take_one()
        except Exception as error:
            self._events.put(error)
        finally:
            await asyncio.gather(*self._jobs, return_exceptions=True)
            self._leave()
            self._events.put(None)

    async def _take_one(self) -> None:
        await asyncio.to_thread(self._keep_house)
        was_idle, claim = not self._jobs, None
        has_room = len(self._jobs) < self._loaded.roster.concurrency
        if has_room and (claim := await asyncio.to_thread(self._claim)):
            job = asyncio.create_task(self._work(claim, self._loaded))
            self._jobs.add(job)
            job.add_done_callback(self._jobs.discard)
        elif self._once and was_idle:
            self.stop()
        elif self._jobs and (self._once or not has_room):
            await asyncio.wait(self._jobs, timeout=_TICK_S, return_when=asyncio.FIRST_COMPLETED)

    def _claim(self) -> Claim | None:
        self._claims += 1  # One session is one owner.
        try:
            return self._box.claim_next(
                session=f"{self._name}.{self._claims}",
                ttl=self._loaded.roster.ttl_ms / SECOND,
                identities=self._loaded.members,
                timeout=None if self._once else _TIDY_S,
            )
        except WaitTimeout:
            pass
        except StorageError as trouble:
            self.went_well = False
            self._emit("paused", None, trouble.cause)
            time.sleep(_TIDY_S)
        return None

    def _is_interrupted(self) -> bool:
        return self._abandon_at is not None or time_of(self._path) != self._read_at

    def _must_abandon(self) -> bool:
        return self._abandon_at is not None and time.monotonic() >= self._abandon_at

    async def _work(self, claim: Claim, loaded: LoadedRoster) -> None:
        member = loaded.members[address_key(claim.task.target)]
        self._emit("claimed", claim, claim.task.subject)
        box = Desk(self._config, identities=[member.name], on_warning=self._warn)
        work = Assignment(box, claim, loaded.roster, member)
        ending, text = await AgentJob(work, loaded.toolset, self._must_abandon, self._warn).do()
        if ending in (FAILED, POSTPONED):
            self.went_well = False
            self._note_trouble(member.name, text)
        elif ending == REPORTED:
            self._note_trouble(member.name, "")
        self._emit(ending, claim, text)

    def _keep_house(self) -> None:
        if (changed := time_of(self._path)) != self._read_at:
            self._read_at = changed
            self._reload()
        now, members = time.monotonic(), self._loaded.members
        try:
            if now >= self._present_until:
                self._present_until = now + _PRESENCE_S
                self._arrive()
            if now >= self._tidy_until:
                self._tidy_until = now + _TIDY_S
                self._box.delegation(self._name).withdraw_needless(members)
        except (PostboxError, OSError):
            pass  # The claim will meet the same trouble, and say so.

    def _reload(self) -> None:
        try:
            loaded = LoadedRoster(self._path, self._names)
        except PostboxError as error:
            self._warn(f"{error} (The roster stays as it was.)")
            self._note_trouble("roster", str(error))
            return
        self._leave()
        self._loaded, self._present_until = loaded, 0

    def _arrive(self) -> None:
        members, text = self._loaded.members, f"running {count(len(self._loaded.members), 'agent')}"
        self._box.open_session(self._name, members, _SERVICE)
        for name, member in members.items():
            self._box.describe_agent(name, member.description)
        self._box.record_service(f"{_SERVICE}s", self._title(), text, ok=True, process=self._name)
        # What a process before this one left.
        self._troubled |= {s.name for s in self._box.services() if s.kind == _SERVICE}
        self._note_trouble("roster", "")
        self._emit("running", None, text)

    def _leave(self) -> None:
        try:
            self._box.close_session(self._name, self._loaded.members)
            self._box.forget_service(f"{_SERVICE}s", self._name)
        except (PostboxError, OSError):
            pass

    def _title(self) -> str:
        names = list(self._loaded.members)
        return listed([*names[:3], "others"] if names[4:] else names)

    def _note_trouble(self, name: str, text: str) -> None:
        """It stays in `status` until that agent next does a task well."""
        try:
            if text:
                self._troubled.add(name)
                self._box.record_service(_SERVICE, name, text, ok=False)
            elif name in self._troubled:
                self._troubled.discard(name)
                self._box.forget_service(_SERVICE, name)
        except (PostboxError, OSError):
            pass

    def _emit(self, event: str, claim: Claim | None, text: str) -> None:
        about = {"id": claim and claim.task_id, "agent": claim and address_key(claim.task.target)}
        self._events.put({"at": iso(self._box.now_ms()), "event": event, **about, "text": text})
