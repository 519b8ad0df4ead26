"""The task that a job holds: keep its lease, and know when the job must stop."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from postbox.errors import LeaseNotOwned, NoSuchTask, PostboxError
from postbox.model.names import display
from postbox.model.task import Claim
from postbox.runtime import git
from postbox.tasks import runs
from postbox.work import lease
from postbox.work.conclusion import Conclusion
from postbox.work.following import FollowingDesk
from postbox.work.options import WorkOptions
from postbox.work.recall import Recall


class WorkerStopped(Exception):
    """The worker's grace period is over, or it was paused, so the job must give its task back."""


class CannotRun(PostboxError):
    """Any task would fare the same for now, so this one is given back and the worker pauses."""


class _FollowingRecorder(runs.RunRecorder):
    """Output comes between the mailbox's operations, and must not be lost to a move either."""

    def __init__(
        self, box: FollowingDesk, task_id: str, worker: str, fields: dict[str, Any]
    ) -> None:
        super().__init__(box.context, task_id, worker, fields)
        self._follow = box.follow

    def _write(self, write: Callable[..., None], *arguments: object) -> None:
        self._follow()
        super()._write(write, *arguments)


class HeldTask:
    """`worker` names the process."""

    def __init__(
        self,
        box: FollowingDesk,
        claim: Claim,
        options: WorkOptions,
        worker: str,
        abandon: threading.Event,
    ) -> None:
        self.box, self.claim, self.options, self.worker = box, claim, options, worker
        self.id, self.abandon = claim.task_id, abandon
        self._recall = Recall(box, claim, options.identities, abandon)
        self.conclusion = Conclusion(box, claim, options)
        self.loss: PostboxError | None = None
        self.variables: dict[str, str] = {}
        """More variables for everything that the job runs."""

    def keep_lease(self) -> None:
        try:
            lease.keep(self.box, self.claim, self.options.ttl_ms)
        except LeaseNotOwned as refusal:
            if not self.conclusion.made_by_command():
                self.loss = refusal
        except NoSuchTask as refusal:
            self.loss = refusal
        except PostboxError:
            pass  # A full disk may clear before the lease lapses.

    @contextmanager
    def kept_in_background(self, on_tick: Callable[[], None]) -> Iterator[None]:
        """For a job that waits for programs such as git, and so cannot renew the lease itself."""
        has_ended = threading.Event()

        def keep() -> None:
            while not has_ended.wait(lease.TICK_S):
                on_tick()
                with suppress(PostboxError):
                    self.keep_lease()

        keeper = threading.Thread(target=keep, daemon=True)
        keeper.start()
        try:
            yield
        finally:
            has_ended.set()
            keeper.join()

    def sleep(self, seconds: float) -> None:
        """Raises once the task is lost, as the run that is waited for may be its new holder's."""
        time.sleep(seconds)
        self.keep_lease()
        if self.loss:
            raise self.loss

    def interruption(self) -> str:
        if self.loss:
            return self.loss.cause
        return self._recall.why("the worker was stopped")

    def raise_if_interrupted(self) -> None:
        if self.loss:
            raise self.loss
        if why := self.interruption():
            raise WorkerStopped(why)

    def hand_to_person(self, why: str, need: str) -> lease.JobEnd:
        return lease.hand_to_person(self.box, self.claim, why, why, need)

    def begin_run(self, fields: dict[str, Any]) -> runs.RunRecorder:
        return _FollowingRecorder(self.box, self.id, self.worker, fields)

    def environment(self, folder: str) -> dict[str, str]:
        inherited = dict(os.environ)
        if self.options.uses_worktrees:
            inherited = git.without_repository(inherited)
        return {
            **inherited,
            "PWD": folder,
            "POSTBOX_DIR": self.box.directory,
            "POSTBOX_TENANT": self.box.config.tenant or "",
            "POSTBOX_SESSION": self.claim.session,
            "POSTBOX_TASK": self.id,
            "POSTBOX_FROM": display(self.claim.task.source),
            **self.variables,
        }
