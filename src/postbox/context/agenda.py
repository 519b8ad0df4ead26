"""Record when each job is next due, and start the process that runs due jobs.

A job is a part of postbox plus a name, such as one link. Its entries are empty files in the user's
private settings, so that nothing in a mailbox can cause a link to run:

    due/<part>.<name>.at.<ms>.<token>          due at that time
    due/<part>.<name>.log.<position>.<token>   due once the audit log has left that position

A token begins with the time of its writing. Entries are removed only after the work is done and the
next are written, so a crash repeats work. Schedules lie in the mailbox and only send tasks, so
every user of the mailbox puts them on their own agenda.
"""

from __future__ import annotations

import fcntl
import os

from postbox.config.find import ancestors, first_line
from postbox.model.names import file_key, from_file_key
from postbox.model.times import MINUTE, SECOND
from postbox.pulse import ABSENT, UNSETTLED, settled, time_of
from postbox.runtime import launch
from postbox.store import audit, stamps
from postbox.store.layout import SCHEDULES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.pulse import Pulse
    from postbox.store.layout import Store

    Job = tuple[str, str]

AT, LOG = "at", "log"
ENTRY = "due-work"
SCHEDULES_JOB = ("schedules", "all")
# If a runner dies, the next one starts no sooner than this after the dead one started.
_RESTART_MS = 10 * SECOND


class AgendaEntry:
    __slots__ = ("file", "job", "kind", "value", "written_ms")

    def __init__(self, file: str) -> None:
        part, name, self.kind, value, token = file.split(".")
        self.file, self.job, self.value = file, (part, from_file_key(name) or ""), int(value)
        self.written_ms = int(token.partition("r")[0] or 0)

    def is_from_the_future(self, now_ms: int) -> bool:
        """Whether the clock was set back since, in which case its time may be far too late."""
        return self.kind == AT and self.written_ms > now_ms + MINUTE


class Agenda:
    def __init__(self, store: Store, directory: str) -> None:
        self._store, self._directory = store, directory

    def plan(self, job: Job, at_ms: int) -> None:
        """Make the job due at that time. If it has several times, the earliest applies."""
        if not any(entry.kind == AT and entry.value <= at_ms for entry in self.entries(job)):
            stamps.touch(self._store, [stamps.EVERYONE])
        self._write(job, AT, at_ms)

    def plan_schedules(self) -> None:
        """Plan the next schedule, if anyone has changed the schedules since this was last done."""
        changed_ns, seen = time_of(self._store.path(SCHEDULES)), f"{self._directory}/schedules.seen"
        if changed_ns == ABSENT or first_line(seen) == str(changed_ns):
            return
        from postbox.runtime import files
        from postbox.store.schedule_files import ScheduleFiles

        is_settled = settled(changed_ns, self._store.clock.now_ms()) != UNSETTLED
        if times := ScheduleFiles(self._store).times():
            self.plan(SCHEDULES_JOB, min(times.values()))
        if is_settled:
            files.replace(self._new_path("schedules.seen"), b"%d" % changed_ns)

    def can_be_written(self) -> bool:
        nearest = next(filter(os.path.exists, ancestors(os.path.abspath(self._directory))))
        return os.access(nearest, os.W_OK | os.X_OK)

    def follow_log(self, job: Job) -> None:
        """From now on, every event in the audit log makes the job due."""
        self._write(job, LOG, self.log_position())

    def forget(self, job: Job) -> None:
        self._remove(self.entries(job))

    def entries(self, job: Job | None = None) -> list[AgendaEntry]:
        found = []
        try:
            names = os.listdir(self._directory)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []
        for file in names:
            try:
                found.append(AgendaEntry(file))
            except ValueError:
                continue  # A lock file, or an unrelated one.
        return [entry for entry in found if job in (None, entry.job)]

    def log_position(self) -> int:
        return audit.position(self._store)

    def due(self, pulse: Pulse | None = None) -> set[Job]:
        """The jobs that are due now. `pulse` is set to wake when the next one falls due."""
        jobs, now_ms, position = set(), self._store.clock.now_ms(), self.log_position()
        for entry in self.entries():
            is_due = entry.value != position if entry.kind == LOG else entry.value <= now_ms
            if is_due or entry.is_from_the_future(now_ms):
                jobs.add(entry.job)
            elif pulse and entry.kind == AT:
                pulse.wake_at(entry.value)
        return jobs

    def settle(
        self, job: Job, served: list[AgendaEntry], position: int, next_ms: int | None
    ) -> None:
        """Record a finished run. `served` and `position` must have been read before it began."""
        if next_ms is not None:
            self._write(job, AT, next_ms)
            is_news = not any(entry.kind == AT and entry.value == next_ms for entry in served)
            if is_news and next_ms > self._store.clock.now_ms():
                stamps.touch(self._store, [stamps.EVERYONE])
        if any(entry.kind == LOG for entry in served):
            self._write(job, LOG, position)
        self._remove(served)

    def open_lock(self, job: Job | None = None) -> int:
        """A descriptor to `flock`, which the system frees when its holder dies."""
        name = f"{job[0]}.{file_key(job[1])}" if job else "runner"
        return os.open(self._new_path(f"{name}.lock"), os.O_RDWR | os.O_CREAT, 0o600)

    def start_runner(self) -> None:
        """Start a runner unless one is running. It inherits the lock, which keeps out a second."""
        # In a sandbox this fails and leaves the work to the next hook. It has no network anyway.
        lock = self.open_lock()
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            last = os.fstat(lock)
            since_ms = self._store.clock.now_ms() - last.st_mtime_ns // 1_000_000
            if not last.st_size or abs(since_ms) >= _RESTART_MS:
                os.write(lock, b".")  # A runner that exits cleanly empties the file.
                launch.detach([ENTRY, self._store.root], lock)
        finally:
            os.close(lock)

    def start_if_due(self, pulse: Pulse | None, *, start: bool) -> None:
        if self.due(pulse) and self._store.disk.exists(self._store.root):
            if pulse:
                pulse.wake_at(self._store.clock.now_ms() + _RESTART_MS)
            if start:
                self.start_runner()

    def _write(self, job: Job, kind: str, value: int) -> None:
        from postbox.runtime import files

        token = f"{self._store.clock.now_ms()}r{os.urandom(8).hex()}"
        name = f"{job[0]}.{file_key(job[1])}.{kind}.{value}.{token}"
        files.create(self._new_path(name))
        files.sync_directory(self._directory)

    def _remove(self, entries: list[AgendaEntry]) -> None:
        from postbox.runtime import files

        for entry in entries:
            files.remove(f"{self._directory}/{entry.file}")

    def _new_path(self, name: str) -> str:
        # `makedirs` applies its mode to the last directory only, and both must be private.
        for directory in (os.path.dirname(self._directory), self._directory):
            os.makedirs(directory, 0o700, exist_ok=True)
        return f"{self._directory}/{name}"
