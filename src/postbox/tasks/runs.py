"""Record the runs of a task, read them, and end those that must not go on."""

from __future__ import annotations

import time

from postbox.model.run import INTERRUPTED, Run, RunTotals
from postbox.model.times import DAY
from postbox.store import processes, runs
from postbox.store.run_output import LOG, STDOUT, RunOutput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from postbox.context.context import Context

_WORKER_NOTICES_S, _POLL_S = 2, 0.05


class RunRecorder:
    """Writes one run's record and output. Once begun, a full disk cannot stop the run."""

    def __init__(self, context: Context, task_id: str, worker: str, fields: dict[str, Any]) -> None:
        """`worker` names this process. Raises OSError."""
        store = self._store = context.store
        processes.begin(store, worker)
        own = {"process": worker, "tenant": store.tenant, "started_ms": context.now_ms()}
        own["mailbox"] = store.disk.identity_of(store.root)
        self.run = runs.begin(store, task_id, {**fields, **own})
        self._log, self._stdout = (RunOutput(store, self.run, name) for name in (LOG, STDOUT))
        self._ending: dict[str, Any] = {}
        self.is_whole = True
        """False once something could not be written."""

    def update(self, fields: dict[str, Any]) -> None:
        if changed := {k: v for k, v in fields.items() if self.run.fields.get(k) != v}:
            self._write(runs.update, self._store, self.run, changed)

    def log(self, data: bytes) -> None:
        self._write(self._log.write, data)

    def keep_stdout(self, data: bytes) -> None:
        self._write(self._stdout.write, data)

    def read_stdout(self) -> Iterator[bytes]:
        return RunOutput(self._store, self.run, STDOUT).read()

    def close(self, ending: str, why: str) -> None:
        self._ending = {"ended_ms": self._store.clock.now_ms(), "ending": ending, "why": why}
        self.retry_close()

    def retry_close(self) -> None:
        """Does nothing unless `close` failed. A run that stays open is closed after its worker."""
        try:
            if self._ending:
                runs.close(self._store, self.run, self._ending)
            self._ending = {}
        except OSError:
            pass  # The task's own move matters more, and will report the trouble.

    def _write(self, write: Callable[..., None], *arguments: object) -> None:
        try:
            write(*arguments)
        except OSError as error:
            if self.is_whole:
                self._store.warn(f"a part of a run's output was not kept ({error.strerror})")
            self.is_whole = False


def of_task(context: Context, task_id: str, *, with_commands: bool = False) -> list[Run]:
    """The agent's runs, the oldest first. `with_commands` adds those of the check and the like.

    A run whose worker has died is shown as ended, though it is not closed.
    """
    found = runs.of_task(context.store, task_id)
    return [_as_it_stands(context, run) for run in found if with_commands or not run.purpose]


def named(context: Context, task_id: str, name: str) -> Run | None:
    """Reads no other run of the task."""
    found = (run for run in runs.listed(context.store, task_id) if run.name == name)
    return next((reread(context, run) for run in found), None)


def reread(context: Context, run: Run) -> Run:
    return _as_it_stands(context, runs.reread(context.store, run))


def log_of(context: Context, run: Run) -> RunOutput:
    return RunOutput(context.store, run, LOG)


def totals_of_last_day(context: Context) -> RunTotals:
    store, since_ms = context.store, context.now_ms() - DAY
    own = (run for run in runs.open_runs(store) if run.text("tenant") == store.tenant)
    still_open = {run.token: _as_it_stands(context, run) for run in own if not run.purpose}
    return RunTotals([*(still_open | runs.ended_since(store, since_ms)).values()], context.now_ms())


def end_leftover_runs(
    context: Context, task_id: str = "", wait: Callable[[float], None] = time.sleep
) -> bool:
    """End every run whose worker has died, and any run of this task, which the caller now holds.

    Returns False if a process of this task could not be ended.
    """
    is_clear = True
    for run in runs.open_runs(context.store):
        is_abandoned = _is_abandoned(context, run)
        # A worker that exits in good order closes its runs first, so ask in this order.
        if not (is_abandoned or run.task_id == task_id) or not runs.is_open(context.store, run):
            continue
        if not is_abandoned:
            _let_worker_close(context, run, wait)
        run = runs.reread(context.store, run)
        if not _end_processes(context, run, wait):
            is_clear &= run.task_id != task_id
        elif is_abandoned:  # A live worker closes its own run.
            runs.close(context.store, run, _abandonment(context, run))
    return is_clear


def _let_worker_close(context: Context, run: Run, wait: Callable[[float], None]) -> None:
    """A live worker soon sees that it has lost the task, and may be just starting the run."""
    deadline = time.monotonic() + _WORKER_NOTICES_S
    while runs.is_open(context.store, run) and time.monotonic() < deadline:
        wait(_POLL_S)


def _end_processes(context: Context, run: Run, wait: Callable[[float], None]) -> bool:
    from postbox.runtime import process_tree

    if run.text("mailbox") != context.store.disk.identity_of(context.store.root):
        return True  # This mailbox is a copy, and the run belongs to the original.
    # The id alone proves nothing, since it may have been reused.
    pid, started = run.count("pid"), run.text("pid_started")
    is_same = 1 < pid < 2**31 and started and process_tree.start_time(pid) == started
    return process_tree.end(run.token, pid if is_same else None, wait)


def _as_it_stands(context: Context, run: Run) -> Run:
    if not run.text("ending") and _is_abandoned(context, run):
        run = runs.reread(context.store, run)  # Its worker may have closed it, and then exited.
        run.fields.update(_abandonment(context, run))
    return run


def _is_abandoned(context: Context, run: Run) -> bool:
    return processes.has_ended(context.store, {"process": run.text("process")})


def _abandonment(context: Context, run: Run) -> dict[str, Any]:
    if run.text("ending"):
        return {}  # Its worker died between recording the end and unlisting the run.
    ended_ms = max(run.count("started_ms"), log_of(context, run).last_written_ms())
    return {"ended_ms": ended_ms, "ending": INTERRUPTED, "why": "its worker died"}
