"""A worker: take tasks as fast as its pace allows, and run a job for each."""

from __future__ import annotations

import os
import threading
from queue import SimpleQueue

from postbox.desk import Desk
from postbox.errors import PostboxError, StorageError, WaitTimeout
from postbox.model.times import HOUR, SECOND, clock_time, iso
from postbox.runtime.relay import relayed
from postbox.work.job import FAILED, PAUSED, REPORTED, CommandJob
from postbox.work.pace import Pace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from postbox.config.settings import Config
    from postbox.model.task import Claim
    from postbox.work.options import WorkOptions

# How long a running command has to finish once the worker is asked to stop.
GRACE_S = 20
_TICK_S = 0.25
_SERVICE = "worker"


class Worker:
    """Each place for a job has its own session, since one session is one owner."""

    def __init__(self, config: Config, terms: WorkOptions, warn: Callable[[str], None]) -> None:
        self._terms, self._warn = terms, warn
        self._box = Desk(config, on_warning=warn)
        self._name = f"work-{os.urandom(4).hex()}"
        locations = range(1, terms.concurrency + 1)
        self._free = {f"{self._name}.{n}": Desk(config, on_warning=warn) for n in locations}
        self._pace = Pace(terms.per_hour, terms.breaker, terms.backoff_ms)
        self._changed = threading.Condition()
        self._events: SimpleQueue[dict[str, Any] | BaseException | None] = SimpleQueue()
        self._stopping, self._abandon = False, threading.Event()
        self._said = ""
        self.went_well = True

    def stop(self) -> None:
        """Take no more; the second time, or after the grace, give back what runs. Signal-safe."""
        if self._stopping:
            self._abandon.set()
        self._stopping = True

    def events(self) -> Iterator[dict[str, Any]]:
        """Works for as long as this is read."""
        dispatcher = threading.Thread(target=self._dispatch)
        dispatcher.start()
        try:
            yield from relayed(self._events)
        finally:
            self._stopping = True
            dispatcher.join()

    def _dispatch(self) -> None:
        try:
            while not self._stopping:
                self._take_one()
        except Exception as error:
            self._events.put(error)
        finally:
            with self._changed:
                if not self._changed.wait_for(self._is_idle, GRACE_S):
                    self._abandon.set()
                    self._changed.wait_for(self._is_idle)
            self._record(leaving=True)
            self._events.put(None)

    def _take_one(self) -> None:
        with self._changed:
            if not self._may_start():
                self._box.tend_due_work()  # Schedules and posts do not pause with it.
                self._changed.wait(_TICK_S)
                return
            session, box = next(iter(self._free.items()))
            was_idle = self._is_idle()
        claim = self._claim(box, session)
        with self._changed:
            if claim:
                del self._free[session]
                self._pace.started(box.now_ms())
                self._emit("claimed", claim, claim.task.subject)
                threading.Thread(target=self._work, args=(box, claim)).start()
            elif self._terms.once and was_idle:
                self._stopping = True
            elif self._terms.once:  # What runs now may free a task that waits for it.
                self._changed.wait(_TICK_S)

    def _may_start(self) -> bool:
        if self._say_if_paused():
            if self._terms.once and self._is_idle():
                self._stopping = True
            return False
        self._say(f"running {os.path.basename(self._terms.command[0])}", ok=True)
        return self._is_idle() if self._pace.trouble else bool(self._free)

    def _say_if_paused(self) -> bool:
        now_ms = self._box.now_ms()
        start_ms, why = self._pace.next_start(now_ms)
        if why:
            self._say(f"paused until {clock_time(start_ms, now_ms)}: {why}", ok=False)
        return bool(why)

    def _claim(self, box: Desk, session: str) -> Claim | None:
        terms = self._terms
        # The wait ends now and then, so that `status` and `who` know that the worker lives.
        patience = None if terms.once else HOUR / SECOND
        box.end_waits_when(lambda: self._stopping or bool(self._pace.next_start(box.now_ms())[1]))
        box.count_places_by(lambda: 1 if self._pace.trouble else len(self._free))
        try:
            ttl = terms.ttl_ms / SECOND
            return box.claim_next(
                session=session, ttl=ttl, identities=terms.identities, timeout=patience
            )
        except WaitTimeout:
            self._record()
        except StorageError as trouble:
            with self._changed:
                self._pace.pause(box.now_ms(), trouble.cause)
                self.went_well = False
                self._say_if_paused()
        return None

    def _work(self, box: Desk, claim: Claim) -> None:
        ending, text = FAILED, "the worker itself failed"
        try:
            ending, text = CommandJob(box, claim, self._terms, self._abandon, self._warn).do()
        finally:
            with self._changed:
                if ending == REPORTED:
                    self._pace.succeeded()
                elif ending == FAILED:
                    self._pace.failed(box.now_ms())
                elif ending == PAUSED:
                    self._pace.pause(box.now_ms(), text)
                self.went_well &= ending not in (FAILED, PAUSED)
                self._emit("released" if ending == PAUSED else ending, claim, text)
                self._free[claim.session] = box
                self._changed.notify_all()

    def _is_idle(self) -> bool:
        return len(self._free) == self._terms.concurrency

    def _say(self, text: str, *, ok: bool) -> None:
        if text != self._said:
            self._said = text
            self._emit("running" if ok else "paused", None, text)
            self._record()

    def _record(self, *, leaving: bool = False) -> None:
        box, ok = self._box, not self._said.startswith("paused")
        addresses, title = self._terms.addresses(box.address), self._terms.title(box.address)
        try:
            if leaving:
                box.close_session(self._name, addresses)
                box.forget_service(_SERVICE, self._name)
            else:
                box.open_session(self._name, addresses, _SERVICE)
                box.record_service(_SERVICE, title, self._said, ok=ok, process=self._name)
            # A worker that cron starts has no other way to say why it did nothing.
            if leaving and self._terms.once and not ok:
                box.record_service(_SERVICE, title, self._said, ok=False)
            else:
                box.forget_service(_SERVICE, title)
        except (PostboxError, OSError):
            pass  # The claim will meet the same trouble, and say so.

    def _emit(self, event: str, claim: Claim | None, text: str) -> None:
        at = iso(self._box.now_ms())
        self._events.put({"at": at, "event": event, "id": claim and claim.task_id, "text": text})
