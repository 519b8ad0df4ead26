"""The worker that runs a command for each task, as fast as its pace allows."""

from __future__ import annotations

import os
from collections.abc import Callable

from postbox.config.settings import Config
from postbox.desk import Desk
from postbox.model.task import Claim
from postbox.model.times import clock_time
from postbox.work.job import CommandJob
from postbox.work.lease import FAILED, PAUSED, REPORTED
from postbox.work.options import WorkOptions
from postbox.work.pace import Pace
from postbox.work.service import BEST_EFFORT, PRESENCE_S, Worker


class CommandWorker(Worker):
    """Each concurrent slot has its own session, so that their claims have different owners."""

    _NAME, _HARNESS, _SERVICE = "work", "worker", "worker"

    def __init__(self, config: Config, options: WorkOptions, warn: Callable[[str], None]) -> None:
        super().__init__(config, options.once, warn)
        self._options, self._title = options, options.title(self._box.address)
        self._addresses = options.addresses(self._box.address)
        slots = range(1, options.concurrency + 1)
        self._slots = {f"{self._name}.{n}": Desk(config, on_warning=warn) for n in slots}
        self._free = list(self._slots)
        self._pace = Pace(options.per_hour, options.breaker, options.backoff_ms)
        self._status, self._ok = "", True

    def _may_start(self) -> bool:
        with self._changed:
            self._update_status()
            if self._ok and (not self._running_jobs if self._pace.trouble else self._free):
                return True
        self._box.context.start_due_work()  # Schedules and webhooks do not pause with the worker.
        return False

    def _claim(self) -> Claim | None:
        session = self._free[0]
        options, box = self._options, self._slots[session]
        box.context.free_slots = lambda: 1 if self._pace.trouble else len(self._free)
        claim = self._wait_for_task(box, session, options.ttl_ms, options.identities, PRESENCE_S)
        if not claim and not self.once:
            self._record_status()
        return claim

    def _must_end_wait(self) -> bool:
        return bool(self._pace.next_start(self._box.now_ms())[1])

    def _pause(self, why: str) -> None:
        with self._changed:
            self._pace.pause(self._box.now_ms(), why)
            self._update_status()

    def _new_job(self, claim: Claim) -> Callable[[], tuple[str, str]]:
        self._free.remove(claim.session)
        self._pace.started(self._box.now_ms())
        box = self._slots[claim.session]
        return CommandJob(box, claim, self._options, self._abandon, self._warn).do

    def _job_ended(self, claim: Claim, ending: str, text: str) -> None:
        self._free.append(claim.session)
        if ending == REPORTED:
            self._pace.succeeded()
        elif ending == FAILED:
            self._pace.failed(self._box.now_ms())
        elif ending == PAUSED:
            self._pace.pause(self._box.now_ms(), text)

    def _withdraw_presence(self) -> None:
        super()._withdraw_presence()
        if self.once and not self._ok:  # Under cron, only `status` can show why it paused.
            self._box.record_service(self._SERVICE, self._title, self._status, ok=False)
        else:
            self._box.forget_service(self._SERVICE, self._title)

    def _update_status(self) -> None:
        now_ms = self._box.now_ms()
        start_ms, why = self._pace.next_start(now_ms)
        status = f"running {os.path.basename(self._options.command[0])}"
        if why:
            status = f"paused until {clock_time(start_ms, now_ms)}: {why}"
        if status != self._status:
            self._status, self._ok = status, not why
            self._emit("paused" if why else "running", None, status)
            self._record_status()

    def _record_status(self) -> None:
        with BEST_EFFORT:
            self._announce(self._title, self._status, ok=self._ok)
            self._box.forget_service(self._SERVICE, self._title)  # Left by an earlier --once.
