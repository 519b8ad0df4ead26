"""Keep a crew at work while killing it, stopping it, stepping its clock and filling its disk."""

from __future__ import annotations

import errno
import math
import os
import random
import signal
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from races.storm.accidents import Accidents
from races.storm.crew import (
    BACKUPS,
    CLOCK_OFFSET_MS,
    CODE,
    LEASE_S,
    NEXT_TASK,
    OVER,
    SENDERS,
    WEB,
    WORKERS,
    Hand,
    Scene,
    unfinished,
)
from races.storm.landers import Project

from postbox import Mailbox
from postbox.model.names import ID_LENGTH
from postbox.model.times import HOUR, MINUTE, SECOND

# Past a lease, past the longest move, and past the age at which staged files are cleared.
_OFFSETS_MS = (0, *(sign * ms for ms in (SECOND, MINUTE, 2 * HOUR) for sign in (1, -1)))
_PATIENCE_S = 60
ACCIDENTS = ("unpack", "replace", "copy", "move")
_LANDERS = ("lander0", "lander1")


class Storm:
    def __init__(self, scene: Scene, project: Project, tasks: int) -> None:
        self.figures: Counter[str] = Counter()
        self.copies: dict[Path, int] = {}
        """Each copy, and how many backups and copies there were with it."""
        self._scene, self._board, self._tasks = scene, scene.board, tasks
        self._ballast, self._random = scene.disk / "ballast", random.Random(scene.seed)
        self._jobs: dict[str, Callable[[str], None]] = {
            **{
                f"sender{i}": lambda name, i=i: Hand(name, scene).send(i, tasks)
                for i in range(SENDERS)
            },
            **{f"worker{i}": lambda name: Hand(name, scene).work() for i in range(WORKERS)},
            **dict.fromkeys(_LANDERS, lambda name: project.land(scene)),
            "editor": lambda name: Hand(name, scene).edit(),
            "sweeper": lambda name: Hand(name, scene).sweep(),
        }
        self._pids: dict[str, int] = {}
        self._stopped_until: dict[str, float] = {}
        self._progress: tuple[object, float] = (None, 0)
        self._passed_ms = 0

    def run(self) -> None:
        for address in (WEB, CODE):
            Mailbox(self._scene.mailbox).register(address)
        for job in self._jobs:
            self._start(job)
        gusts = [self._kill] * 12 + [self._stop] * 3 + [self._step_clock] * 3 + [self._fill_disk]
        accidents = self._accidents()
        due_at = next(accidents)
        while due_at < math.inf or any(job.startswith("sender") for job in self._pids):
            for gust in self._random.sample(gusts, len(gusts)):
                self._wait(self._random.uniform(0, 0.06))
                gust()
                if sum(self._board[NEXT_TASK:]) >= due_at:
                    due_at = next(accidents, math.inf)
            self._require_progress(self._board[NEXT_TASK:].tolist())
        self._drain()

    def _accidents(self) -> Iterator[int]:
        """Yields how many tasks must have been sent before it goes on."""
        accidents = Accidents(self._scene)
        kinds = [*ACCIDENTS] * min(5, math.ceil(self._tasks / 3000))
        self._random.shuffle(kinds)
        apart = self._tasks // (len(kinds) + 1)
        for number, kind in enumerate(kinds, 1):
            if kind in ("unpack", "replace"):
                yield number * apart - self._random.randint(1, min(apart // 2, 400))
                accidents.back_up()
            yield number * apart
            if copy := getattr(accidents, kind)():
                self.copies[copy] = self._board[BACKUPS]
                self._work_off(copy, is_copy=True)
            if kind == "move":
                for lander in _LANDERS:
                    self._restart(lander)
            if kind == "replace":
                self._let_every_lease_end()
            self.figures[f"accident: {kind}"] += 1

    def _victim(self) -> str:
        """A landing takes as long as hundreds of other tasks, so landers are struck less often."""
        jobs = list(self._pids)
        return self._random.choices(jobs, [0.15 if job in _LANDERS else 1 for job in jobs])[0]

    def _kill(self) -> None:
        self._restart(self._victim())
        self.figures["SIGKILL"] += 1

    def _restart(self, job: str) -> None:
        self._ended(job, self._end(job))

    def _end(self, job: str) -> int:
        os.kill(self._pids[job], signal.SIGKILL)
        return os.waitpid(self._pids[job], 0)[1]

    def _stop(self) -> None:
        job = self._victim()
        os.kill(self._pids[job], signal.SIGSTOP)
        self._stopped_until[job] = time.monotonic() + LEASE_S * self._random.uniform(1.1, 2)
        self.figures["SIGSTOP"] += 1

    def _step_clock(self) -> None:
        old = self._board[CLOCK_OFFSET_MS] - self._passed_ms
        new = self._random.choice([offset for offset in _OFFSETS_MS if offset != old])
        self._board[CLOCK_OFFSET_MS] = self._passed_ms + new
        self.figures["clock forward" if new > old else "clock back"] += 1

    def _let_every_lease_end(self) -> None:
        """Also the landers' long ones, and those given by a clock that was then set back."""
        self._passed_ms += 10 * HOUR
        self._board[CLOCK_OFFSET_MS] = self._passed_ms

    def _fill_disk(self) -> None:
        with self._ballast.open("wb") as ballast:
            size, step = 0, 1 << 26
            while step >= 4096:
                try:
                    os.posix_fallocate(ballast.fileno(), size, step)
                    size += step
                except OSError as error:
                    assert error.errno == errno.ENOSPC
                    step //= 4
            self._wait(0.05)
            # With a few pages free, some of a verb's writes succeed and others do not.
            ballast.truncate(max(0, size - 4096 * self._random.randint(1, 4)))
            self._wait(0.05)
        self._ballast.unlink()
        self.figures["disk filled"] += 1

    def _drain(self) -> None:
        # A lander may be waiting for a time that is about to pass, so each is restarted. They end
        # before the clock moves, or one could take a lease of five hours with it.
        statuses = {lander: self._end(lander) for lander in _LANDERS}
        self._let_every_lease_end()
        for lander, status in statuses.items():
            self._ended(lander, status)
        quiet = 0
        while quiet < 5:
            self._wait(0.05)
            left = unfinished(self._scene.mailbox, with_code=True)
            quiet = 0 if left else quiet + 1
            self._require_progress(sorted(path.name[:ID_LENGTH] for path in left))
        self._board[OVER] = 1
        for lander in _LANDERS:
            os.kill(self._pids[lander], signal.SIGTERM)
        for place in self._scene.old_places():
            self._work_off(place, is_copy=False)
        while self._pids:
            self._wait(0.05)
            self._require_progress(list(self._pids))

    def _work_off(self, mailbox: Path, *, is_copy: bool) -> None:
        copy = mailbox if is_copy else None
        self._jobs[mailbox.name] = lambda name: Hand(name, self._scene, copy).work_off(mailbox)
        self._start(mailbox.name)

    def _require_progress(self, mark: object) -> None:
        if mark != self._progress[0]:
            self._progress = mark, time.monotonic()
        assert time.monotonic() - self._progress[1] < _PATIENCE_S, f"the queue is stuck: {mark}"

    def _wait(self, seconds: float) -> None:
        time.sleep(seconds)
        for job, until in list(self._stopped_until.items()):
            if until < time.monotonic():
                os.kill(self._pids[job], signal.SIGCONT)
                del self._stopped_until[job]
        # The children of a killed lander also end as this process's own.
        while self._pids and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            for job in [job for job, pid in self._pids.items() if pid == ended[0]]:
                self._ended(job, ended[1])

    def _ended(self, job: str, status: int) -> None:
        del self._pids[job]
        self._stopped_until.pop(job, None)
        code = os.waitstatus_to_exitcode(status)
        if job in _LANDERS:
            # One may refuse to start on a full disk. Its log tells that from a crash.
            code = not self._board[OVER]
        else:
            assert code in (0, -signal.SIGKILL), f"{job} failed"
        if code:
            self._start(job)

    def _start(self, job: str) -> None:
        self.figures["processes"] += 1
        if pid := os.fork():
            self._pids[job] = pid
            return
        try:
            self._jobs[job](f"{job}-{self.figures['processes']}")
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)


def warm_up(directory: Path) -> None:
    """Postbox imports on first use, and a process should not spend its short life on that."""
    import postbox.cli.main
    import postbox.work.handler  # noqa: F401

    box = Mailbox(directory, durability="fast")
    box.send("web", "Warm up", key="warm")
    box.report(box.claim_next().task_id, "Warm")
