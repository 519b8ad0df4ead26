"""Run slow jobs that have fallen due: in a detached process, or in the foreground for `sweep`.

A part schedules a job with `box.agenda.plan((part, name), at_ms)` or `follow_log`. Its `take_turn`
receives a mailbox, the job's name, and whether a person asked for this run. It returns the time at
which the job is next due, or None. A run should be short, and harmless when repeated.
"""

from __future__ import annotations

import fcntl
import os
import threading
import time
from contextlib import contextmanager, suppress
from importlib import import_module

from postbox.context.agenda import SCHEDULES_JOB
from postbox.desk import Desk
from postbox.errors import PostboxError
from postbox.model.times import MINUTE
from postbox.runtime import launch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.context.agenda import Job

# The only modules that can be run. Each has `take_turn`, and `prepare` for when a runner starts.
PARTS = {"link": "postbox.links.due_job", "schedules": "postbox.schedules.ticking"}

_SERVICE = "due work"
_POLL_S = 0.05
# A runner stays alive this long after its last job, so that a burst of events needs only one.
_LINGER_S = 2.0
# It stays this long while mail waits for a join, since nothing else may come to start one.
_MAX_AWAITING_S = 600


def run_detached(directory: str) -> int:
    """Each job has a thread, so that a slow one holds up no other."""
    os.chdir("/")
    box = _open(directory)
    prepare(box)
    lock = launch.settle_detached()
    workers: dict[Job, _JobThread] = {}
    began = last_busy = time.monotonic()
    while os.path.isdir(directory):
        # A job whose thread failed, as on an unwritable agenda, is not restarted: it would spin.
        workers = {job: each for job, each in workers.items() if each.is_alive() or each.error}
        for job in box.agenda.due() - workers.keys():
            workers[job] = _JobThread(directory, job, asked=False)
        if any(not each.error for each in workers.values()):
            last_busy = time.monotonic()
        time.sleep(_POLL_S)
        if time.monotonic() - last_busy >= _LINGER_S:
            if time.monotonic() - began >= _MAX_AWAITING_S or not _is_awaiting(box):
                break
            last_busy = time.monotonic()
    if any(each.error for each in workers.values()):
        return 1
    os.ftruncate(lock, 0)
    os.close(lock)
    # A process that added work since the last check found the lock taken, and relies on this one.
    box.agenda.start_if_due(None, start=True)
    return 0


def run_here(box: Desk, asked_for: Iterable[Job] | None = None) -> None:
    """Run the due jobs, or else `asked_for` whether due or not, and wait for them to finish."""
    jobs = box.agenda.due() if asked_for is None else asked_for
    workers = [_JobThread(box.directory, job, asked=asked_for is not None) for job in jobs]
    for worker in workers:
        worker.join()
    for worker in workers:
        if worker.error:
            raise worker.error


def send_schedules(box: Desk) -> None:
    """For a process that cannot write an agenda. Schedules need none to be sent only once."""
    import_module(PARTS[SCHEDULES_JOB[0]]).prepare(box)
    _take_turn(_open(box.directory), SCHEDULES_JOB, asked=True)


def prepare(box: Desk) -> None:
    """Call this first: a part may replace the bundled CLI's process with the installed command."""
    if entries := box.agenda.entries():
        box.remember_place()  # An earlier release, which made no record, may have planned them.
    for part in {entry.job[0] for entry in entries} & PARTS.keys():
        with suppress(PostboxError):  # Running the job will report the error.
            import_module(PARTS[part]).prepare(box)


@contextmanager
def held(box: Desk, job: Job) -> Iterator[None]:
    """Wait for the job's current run to end, and keep another from starting."""
    lock = box.agenda.open_lock(job)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def _is_awaiting(box: Desk) -> bool:
    with suppress(OSError, PostboxError):
        if any(entry.job[0] == "link" for entry in box.agenda.entries()):
            return bool(import_module(PARTS["link"]).awaits_a_join(box))
    return False


def _open(directory: str) -> Desk:
    box = Desk(directory, on_warning=lambda warning: None)
    box.context.starts_due_work = False
    return box


class _JobThread(threading.Thread):
    def __init__(self, directory: str, job: Job, *, asked: bool) -> None:
        super().__init__(daemon=True)
        self._directory, self._job, self._asked = directory, job, asked
        self.error: Exception | None = None
        self.start()

    def run(self) -> None:
        try:
            box = _open(self._directory)
            if box.exists():  # Once opened, a mailbox that is deleted is not made again.
                _work(box, self._job, self._asked)
        except Exception as error:
            self.error = error


def _work(box: Desk, job: Job, asked: bool) -> None:
    agenda = box.agenda
    while True:
        with held(box, job):
            if not asked and job not in agenda.due():
                return
            served, position = agenda.entries(job), agenda.log_position()
            next_ms = _take_turn(box, job, asked)
            agenda.settle(job, served, position, next_ms)
        if next_ms is None or next_ms > box.now_ms():
            return
        asked = False
        time.sleep(_POLL_S)  # Lets a process that is waiting for the job's lock take it.


def _take_turn(box: Desk, job: Job, asked: bool) -> int | None:
    (part, name), title = job, " ".join(job)
    try:
        if part not in PARTS:
            raise PostboxError("a newer version of postbox scheduled this job", "Upgrade postbox.")
        next_ms: int | None = import_module(PARTS[part]).take_turn(box, name, asked)
        box.forget_service(_SERVICE, title)
    except Exception as error:  # Nobody reads this process's stderr.
        problem = str(error) if isinstance(error, PostboxError) else repr(error)
        with suppress(OSError, PostboxError):
            box.record_service(_SERVICE, title, problem, ok=False)
        return box.now_ms() + MINUTE
    return next_ms
