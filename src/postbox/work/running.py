"""One run: start the program, record what it does, and stop it when a limit or the worker says."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

from postbox.model.text import one_line
from postbox.model.times import SECOND, span
from postbox.runtime import process_tree
from postbox.tasks.runs import RunRecorder
from postbox.work.drivers.driver import Driver
from postbox.work.lease import TICK_S
from postbox.work.process import Process

# A program that prints this much is taken to be in a loop.
_MAX_PRINTED_BYTES = 1 << 30
# How long a program that has given its result may stay silent before it is stopped.
_EXIT_GRACE_S = 10


class RunLimits(NamedTuple):
    name: str
    """What messages call the program."""
    timeout_ms: int | None
    stall_ms: int
    ends_leftovers: bool


class SupervisedRun:
    def __init__(self, driver: Driver, recorder: RunRecorder, limits: RunLimits) -> None:
        self._driver, self._recorder, self._limits = driver, recorder, limits
        self._started = self._last_output = time.monotonic()

    def perform(
        self,
        environment: dict[str, str],
        must_stop: Callable[[], str],
        keep_lease: Callable[[], None],
    ) -> str:
        """Return why the run was cut short, or "". Raises OSError if it cannot be started.

        Both callbacks are called at each tick, and `keep_lease` also while processes are ended.
        """
        driver = self._driver
        with Process(
            driver.command(),
            driver.request.folder,
            environment | driver.environment(),
            self._recorder.run.token,
            self._on_stdout,
            self._on_stderr,
            None if driver.keeps_input_open else self._take_input(),
        ) as process:
            try:
                started = process_tree.start_time(process.pid)
                self._recorder.update({"pid": process.pid, "pid_started": started})
                cut_short = self._watch(process, must_stop, keep_lease)
            except BaseException:
                process.stop()
                raise
            exit_code = process.exit_code
            if exit_code is None:
                process.stop(keep_lease)
            self._recorder.log(driver.conclude(exit_code))
            self._record_usage()
            # No process of a failed run may overlap with the next attempt.
            if exit_code is not None and (self._limits.ends_leftovers or driver.seen.error):
                process.stop(keep_lease)
        return cut_short

    def _watch(
        self, process: Process, must_stop: Callable[[], str], keep_lease: Callable[[], None]
    ) -> str:
        driver, next_tick = self._driver, self._started + TICK_S
        while process.exit_code is None:
            process.send(self._take_input())
            if driver.seen.has_ended:
                driver.takes_input = False
                process.close_input()
            process.pump(max(0, next_tick - time.monotonic()))
            self._record_usage()
            if (now := time.monotonic()) < next_tick or process.exit_code is not None:
                continue
            next_tick = now + TICK_S
            keep_lease()
            limit = must_stop() or self._passed_limit(now)
            if limit or now - self._last_output > _EXIT_GRACE_S:
                if driver.has_closed():
                    break  # The work is finished, so stopping it cuts nothing short.
                if limit:
                    return limit
        return ""

    def _passed_limit(self, now: float) -> str:
        driver, limits = self._driver, self._limits
        if driver.stdout.total_bytes + driver.stderr.total_bytes > _MAX_PRINTED_BYTES:
            return f"{limits.name} printed more than {_MAX_PRINTED_BYTES >> 30} GiB"
        if limits.timeout_ms and (now - self._started) * SECOND > limits.timeout_ms:
            return f"{limits.name} was stopped after {span(limits.timeout_ms)}"
        if limits.stall_ms and (now - self._last_output) * SECOND > limits.stall_ms:
            return f"{limits.name} stalled: it printed nothing for {span(limits.stall_ms)}"
        return ""

    def _take_input(self) -> bytes:
        text, self._driver.unsent = self._driver.unsent, ""
        return text.encode(errors="replace")

    def _on_stdout(self, data: bytes) -> None:
        self._last_output = time.monotonic()
        self._driver.stdout.add(data)
        self._recorder.keep_stdout(data)
        self._recorder.log(self._driver.read(data))

    def _on_stderr(self, data: bytes) -> None:
        self._last_output = time.monotonic()
        self._driver.stderr.add(data)
        self._recorder.log(data)

    def _record_usage(self) -> None:
        """As it comes, so that the session and the cost are known even if the worker is killed."""
        keys = ("session", "turns", "input_tokens", "output_tokens", "cost_usd")
        values = {key: getattr(self._driver.seen, key) for key in keys}
        values["denied"] = one_line(self._driver.seen.denied[0]) if self._driver.seen.denied else ""
        if values["session"] and values["session"] != self._driver.request.session:
            self._recorder.update({"resumed": False})  # The client began a new session instead.
        self._recorder.update({k: v for k, v in values.items() if v or isinstance(v, float)})
