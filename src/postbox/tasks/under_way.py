"""Find the claims that a pause concerns, and wait for workers to give theirs back."""

from __future__ import annotations

from postbox.model.history import RELEASED, end_of_claim, last_claim
from postbox.model.names import address_key
from postbox.store import finding, pauses, presence, processes, reading
from postbox.store.sites import site_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.model.task import Task
    from postbox.store.layout import Store
    from postbox.store.pauses import Pause

# A run that ignores SIGTERM is killed after five seconds, and a landing may have to end first.
_PATIENCE_MS = 20_000


def claimed(context: Context) -> dict[str, Task]:
    """This tenant's claimed tasks by id, except those that are worked on at another site."""
    store = context.store
    ours = (t for t in reading.read_all(store, reading.claims(store)) if t.tenant == store.tenant)
    return {task.id: task for task in ours if not site_names.of(store, task.target)}


class UnderWay:
    """`running` are the claims of live workers, and `held` all others, such as a person's."""

    def __init__(self, context: Context, pause: Pause, before: dict[str, Task]) -> None:
        """`before` was `claimed` before the pause, since a worker may obey it at once."""
        self._context, self._pause = context, pause
        self.running: list[Task] = []
        self.held: list[Task] = []
        self.given_back: list[Task] = []
        for _, task in sorted({**before, **claimed(context)}.items()):
            if self._concerns(task):
                self._classify(task)

    def await_stop(self) -> None:
        """Only a worker gives its task back, once the run's processes are gone."""
        from postbox.tasks.waiting import polls

        store = self._context.store
        for pulse in polls(self._context, _PATIENCE_MS if self.running else 0):
            pulse.wake_at(0)  # A worker that dies changes no file.
            running, self.running = self.running, []
            for task in running:
                self._classify(task)
            if not (self.running and pauses.read(store, self._pause.name)):
                return

    def _classify(self, task: Task) -> None:
        store = self._context.store
        if not (found := finding.find(store, task.id)):
            return
        if found.task.holder == task.holder:
            (self.running if _has_live_worker(store, task) else self.held).append(task)
        elif (end := end_of_claim(found.task, task.holder or "")) and end.reason == RELEASED:
            self.given_back.append(found.task)

    def _concerns(self, task: Task) -> bool:
        if (paused := self._pause.target) is None:
            return True
        if address_key(paused) == address_key(task.target):
            return True
        if address_key(paused) != address_key(last_claim(task).text("address")):
            return False
        # A worker that was given the target as an identity does not act as its folder.
        there = presence.open_at(self._context.store, task.target)
        return all(session.id != _process_of(task) for session in there)


def _has_live_worker(store: Store, task: Task) -> bool:
    return not processes.has_ended(store, {"process": _process_of(task)})


def _process_of(task: Task) -> str:
    """A worker claims under its process's name, a dot and a number."""
    return (task.holder or "").rpartition(".")[0]
