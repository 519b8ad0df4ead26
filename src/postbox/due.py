"""Do the slow work that has fallen due: in a detached process, or in the foreground for `sweep`.

A part asks for a turn with `box.agenda.plan((part, name), at_ms)` or `follow_log`. Its function
gets a mailbox, the name and whether a person asked for this turn. It gives the next moment at
which it has work, or None. A turn should be short, and harmless when repeated.
"""

from __future__ import annotations

import fcntl
import os
import threading
import time
from contextlib import contextmanager, suppress
from importlib import import_module

from postbox.desk import Desk
from postbox.errors import PostboxError
from postbox.model.times import MINUTE
from postbox.runtime import launch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.context.agenda import Job

# All that can ever be run. Each module has `take_turn`, and `prepare` for the start of a runner.
PARTS = {"link": "postbox.links.due_job", "schedules": "postbox.schedules.ticking"}

_SERVICE = "due work"
_POLL_S = 0.05
# A runner stays this long after its last turn, so that a burst of events needs only the one.
_LINGER_S = 2.0


def run_detached(directory: str) -> int:
    """Each job has a thread, so that a slow one holds up no other."""
    os.chdir("/")
    box = _open(directory)
    prepare(box)
    lock = launch.settle_detached()
    workers: dict[Job, _Runner] = {}
    last_busy = time.monotonic()
    while time.monotonic() - last_busy < _LINGER_S and os.path.isdir(directory):
        # One that could not even keep its notes is not started again, or it would spin.
        workers = {job: each for job, each in workers.items() if each.is_alive() or each.error}
        for job in box.agenda.due() - workers.keys():
            workers[job] = _Runner(directory, job, asked=False)
        if any(not each.error for each in workers.values()):
            last_busy = time.monotonic()
        time.sleep(_POLL_S)
    if any(each.error for each in workers.values()):
        return 1
    os.ftruncate(lock, 0)
    os.close(lock)
    # Whoever brought work since the last look found the lock taken, and relies on us.
    box.agenda.tend(None, start=True)
    return 0


def run_here(box: Desk, asked_for: Iterable[Job] | None = None) -> None:
    """What is due, or else these jobs whether they are or not. It returns when they are done."""
    jobs = box.agenda.due() if asked_for is None else asked_for
    workers = [_Runner(box.directory, job, asked=asked_for is not None) for job in jobs]
    for worker in workers:
        worker.join()
    for worker in workers:
        if worker.error:
            raise worker.error


def prepare(box: Desk) -> None:
    """A part may turn the bundled CLI into the installed command, so call this first."""
    for part in {note.job[0] for note in box.agenda.entries()} & PARTS.keys():
        with suppress(PostboxError):  # Its turn will say what is wrong.
            import_module(PARTS[part]).prepare(box)


@contextmanager
def held(box: Desk, job: Job) -> Iterator[None]:
    """Waits for the job's turn to end, and keeps another from beginning."""
    lock = box.agenda.open_lock(job)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def _open(directory: str) -> Desk:
    box = Desk(directory, on_warning=lambda warning: None)
    box.context.starts_due_work = False
    return box


class _Runner(threading.Thread):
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
        time.sleep(_POLL_S)  # Whoever waits for the job gets it now.


def _take_turn(box: Desk, job: Job, asked: bool) -> int | None:
    (part, name), title = job, " ".join(job)
    try:
        if part not in PARTS:
            raise PostboxError("a newer postbox planned it", "Upgrade this one.")
        next_ms: int | None = import_module(PARTS[part]).take_turn(box, name, asked)
        box.forget_service(_SERVICE, title)
    except Exception as error:  # Nobody reads this process's stderr.
        problem = str(error) if isinstance(error, PostboxError) else repr(error)
        with suppress(OSError, PostboxError):
            box.record_service(_SERVICE, title, problem, ok=False)
        return box.now_ms() + MINUTE
    return next_ms
