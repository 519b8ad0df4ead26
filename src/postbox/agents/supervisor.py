"""Run a roster's agents and workers in one process, and follow the edits to the roster.

The model-driven agents share one `AgentWorker`, and each `[workers.NAME]` has a `CommandWorker`.
One thread starts and replaces them, and a thread for each passes its events to the main thread.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from queue import SimpleQueue
from typing import TYPE_CHECKING

from postbox.agents.roster import files
from postbox.agents.roster.schema import AgentSpec, Roster
from postbox.agents.roster.workers import WorkerSpec
from postbox.config.settings import Config
from postbox.desk import Desk
from postbox.errors import MissingExtra, PostboxError
from postbox.model.times import iso
from postbox.pulse import time_of
from postbox.runtime import extras
from postbox.runtime.relay import relayed
from postbox.work.following import FollowingDesk, OpenMailbox
from postbox.work.lease import TICK_S
from postbox.work.service import BEST_EFFORT, Worker
from postbox.work.worker import CommandWorker

if TYPE_CHECKING:
    from postbox.agents.loaded_roster import LoadedRoster

# The name of the entry for all the model-driven agents. No worker can have it.
_AGENTS = ""


@dataclass(eq=False)
class _Entry:
    """One worker, from before its start until after its end. `settings` is what it was made of."""

    name: str
    worker: Worker
    folder: str = ""
    settings: object = None
    thread: threading.Thread | None = None
    error: Exception | None = None


class Supervisor:
    """Raises a PostboxError if the roster cannot be run, before anything has started."""

    def __init__(
        self, config: Config, path: str, names: list[str], once: bool, warn: Callable[[str], None]
    ) -> None:
        self._path, self._names, self._once, self._warn = path, names, once, warn
        self._box = FollowingDesk(config, OpenMailbox(config.directory), warn)
        self._events: SimpleQueue[dict[str, str | None] | BaseException | None] = SimpleQueue()
        self._wanted: dict[str, _Entry] = {}
        self._running: list[_Entry] = []
        self._is_stopping = False
        self._worked_at = 0.0
        self.exit_code = 0
        self._load()

    def stop(self) -> None:
        """As `Worker.stop`, for every worker. Safe in a signal handler."""
        self._is_stopping = True
        for entry in self._running:
            entry.worker.stop()

    def events(self) -> Iterator[dict[str, str | None]]:
        """Start the workers and yield their events. Closing the iterator stops them."""
        thread = threading.Thread(target=self._supervise)
        thread.start()
        try:
            yield from relayed(self._events)
        finally:
            if not self._is_stopping:
                self.stop()
            thread.join()

    def _supervise(self) -> None:
        try:
            self._show_trouble("roster", "")
            self._start_wanted()
            while self._running:
                time.sleep(TICK_S)
                # After a move each worker stops by itself, and none may start at the old paths.
                self._is_stopping |= self._box.mailbox.has_moved
                if time_of(self._path) != self._read_at and not self._is_stopping:
                    self._reload()
                self._collect_ended()
                self._start_wanted()
                if self._once and self._has_nothing_to_do():
                    for entry in self._running:
                        entry.worker.finish()
        except Exception as error:
            self._events.put(error)
        finally:
            for entry in self._running:
                assert entry.thread
                entry.thread.join()
            self._events.put(None)

    def _reload(self) -> None:
        try:
            self._load()
        except (PostboxError, OSError) as error:
            self._warn(f"{error} (The previous roster stays in use.)")
            self._show_trouble("roster", str(error))
            return
        self._show_trouble("roster", "")
        for entry in self._running:
            if entry is not self._wanted.get(entry.name):
                entry.worker.finish()

    def _load(self) -> None:
        """Whatever can fail comes first, so that a broken roster changes nothing."""
        self._read_at = time_of(self._path)
        roster = files.load(self._path)
        members, specs = roster.select(self._names)
        wanted = {name: self._entry_for(spec) for name, spec in specs.items()}
        if members or _AGENTS in self._wanted:
            wanted[_AGENTS] = self._entry_for_agents(_with_models(roster, members))
        for old in self._wanted.values():
            if old.error:  # It is about to be replaced, or it has left the roster.
                self._show_trouble(old.name or "agents", "")
        self._wanted = wanted

    def _entry_for(self, spec: WorkerSpec) -> _Entry:
        def warn(text: str) -> None:
            self._warn(f"{spec.name}: {text}")

        mailbox, tenant = self._box.directory, self._box.config.tenant
        options, config = spec.options(once=self._once), spec.config(mailbox, tenant)
        settings, old = (spec, vars(config)), self._wanted.get(spec.name)
        if old and old.settings == settings and not old.error:
            return old
        if conflict := spec.wiring_conflict(mailbox, tenant):
            self._warn(conflict)
        try:
            worker = CommandWorker(config, options, warn)
        except PostboxError as error:
            raise spec.refusal("", f"cannot start: {error.cause}", error.fix) from None
        Desk(config, on_warning=warn).introduce(spec.name)
        return _Entry(spec.name, worker, config.cwd, settings)

    def _entry_for_agents(self, loaded: LoadedRoster) -> _Entry:
        """The worker outlives every edit, because the models' clients belong to its event loop."""
        from postbox.agents.worker import AgentWorker

        old = self._wanted.get(_AGENTS)
        if old and isinstance(old.worker, AgentWorker) and not old.error:
            old.worker.use(loaded)
            return old
        return _Entry(_AGENTS, AgentWorker(self._box.config, loaded, self._once, self._warn))

    def _start_wanted(self) -> None:
        outgoing = [old for old in self._running if old is not self._wanted.get(old.name)]
        for entry in self._wanted.values():
            # The folder counts too, since an entry that was renamed would edit the same files.
            must_wait = any(entry.name == o.name or entry.folder == o.folder for o in outgoing)
            if entry.thread or must_wait or self._is_stopping:
                continue
            if self._once:
                entry.worker.ends_when_idle = False
            entry.thread = threading.Thread(target=self._relay, args=(entry,))
            self._running = [*self._running, entry]
            if self._is_stopping:  # The signal came just before the entry was listed.
                entry.worker.stop()
            self._show_trouble(entry.name or "agents", "")
            entry.thread.start()

    def _relay(self, entry: _Entry) -> None:
        try:
            for event in entry.worker.events():
                self._events.put({**event, "agent": entry.name} if entry.name else event)
        except Exception as error:
            entry.error = error

    def _collect_ended(self) -> None:
        for entry in [e for e in self._running if e.thread and not e.thread.is_alive()]:
            self._running = [other for other in self._running if other is not entry]
            self._worked_at = max(self._worked_at, entry.worker.worked_at)
            if self._once or entry is self._wanted.get(entry.name):
                self.exit_code |= entry.worker.exit_code
            if entry.error:
                self._report_error(entry.name, entry.error)

    def _report_error(self, name: str, error: Exception) -> None:
        has_moved = self._box.mailbox.has_moved
        if not self._running and (has_moved or all(e.thread for e in self._wanted.values())):
            raise error  # No other worker is left, so it is the error of the whole command.
        if has_moved:
            return
        why = str(error) if isinstance(error, PostboxError) else repr(error)
        text = f"stopped until the roster is saved again: {why}"
        event = {"at": iso(self._box.now_ms()), "event": "ended", "id": None}
        self._events.put({**event, "agent": name or None, "text": text})
        self._show_trouble(name or "agents", text)
        self.exit_code = 1

    def _has_nothing_to_do(self) -> bool:
        """The end of one worker's task may free a task for another, so each must look again."""
        workers = [entry.worker for entry in self._running]
        worked_at = max([self._worked_at, *(worker.worked_at for worker in workers)])
        return all(worker.found_nothing_at > worked_at for worker in workers)

    def _show_trouble(self, name: str, text: str) -> None:
        """Show `text` in `status`. An empty text clears it."""
        self._box.follow()
        with BEST_EFFORT:
            if text:
                self._box.record_service("agent", name, text, ok=False)
            else:
                self._box.forget_service("agent", name)


def _with_models(roster: Roster, members: dict[str, AgentSpec]) -> LoadedRoster:
    if not extras.is_present("agents"):
        # `extras.require` could replace this process, and with it the workers that are running.
        fix = f"Start postbox agent run again, after: {extras.install_command('agents')}"
        raise MissingExtra("a model-driven agent needs the agents extra", fix, extra="agents")
    from postbox.agents.loaded_roster import LoadedRoster

    return LoadedRoster(roster, members)
