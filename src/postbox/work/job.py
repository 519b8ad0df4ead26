"""A worker's job for one task: keep the lease while its program runs, and again if need be."""

from __future__ import annotations

import errno
import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from postbox.desk import Desk
from postbox.errors import LeaseNotOwned, NoSuchTask, PostboxError, StorageError
from postbox.model import run as endings
from postbox.model.names import display, short_id
from postbox.model.task import Claim
from postbox.model.text import count
from postbox.model.times import SECOND
from postbox.runtime import launch
from postbox.talk.task_messages import TaskMessages
from postbox.tasks import runs
from postbox.tasks.budgets import Budget
from postbox.verbs.claims import brief_lines
from postbox.verbs.texts import CONFINED_TO
from postbox.work import lease, prompts, resuming
from postbox.work.conclusion import Conclusion
from postbox.work.drivers.driver import Driver, RunRequest
from postbox.work.endings import UNUSABLE, Ending, judge
from postbox.work.lease import LOST, PAUSED, RELEASED
from postbox.work.options import WorkOptions
from postbox.work.pace import MAX_BACKOFF_MS
from postbox.work.running import SupervisedRun

_TRY_AGAIN_S = 2


class CommandJob:
    """`worker` names the process."""

    def __init__(
        self,
        box: Desk,
        claim: Claim,
        options: WorkOptions,
        worker: str,
        budget: Budget | None,
        abandon: threading.Event,
        warn: Callable[[str], None],
    ) -> None:
        self._box, self._claim, self._options, self._worker = box, claim, options, worker
        self._budget, self._abandon, self._warn = budget, abandon, warn
        self._id, self._folder = claim.task_id, box.config.cwd
        self._conclusion = Conclusion(box, claim, options)
        self._messages = TaskMessages(box.context, claim) if options.client else None
        self._denied: list[str] = []
        self._answers: list[str] = []
        self._loss: PostboxError | None = None

    def do(self) -> tuple[str, str]:
        """Return how the job ended (see `lease`), and the details."""
        try:
            return self._do()
        except (LeaseNotOwned, NoSuchTask) as refusal:
            return LOST, str(refusal)
        except (PostboxError, OSError) as error:
            return self._conclusion.give_back(PAUSED, f"the worker cannot go on ({error})")

    def _do(self) -> tuple[str, str]:
        give_back, context = self._conclusion.give_back, self._box.context
        if not runs.end_leftover_runs(context, self._id, self._sleep):
            return give_back(PAUSED, f"an earlier run of {short_id(self._id)} cannot be ended")
        if not os.path.isdir(self._folder):
            return give_back(PAUSED, f"its folder {self._folder} is gone. Make it again")
        session = ""
        if client := self._options.client:
            earlier = runs.of_task(context, self._id)
            session, self._denied = resuming.point(self._claim.task, earlier, client, self._folder)
        while True:
            if not (recorder := self._begin_run(session)):
                return give_back(RELEASED, "nothing is left of the budget")
            driver, ending = self._run(recorder, session)
            # A finished run is reported even so, because the text of a refused report is kept.
            if self._loss and ending.kind != endings.FINISHED:
                raise self._loss
            self._answers += filter(None, [driver.seen.answer])
            if ending.kind == endings.INTERRUPTED:
                break
            if session and not driver.seen.has_begun and ending.cause == UNUSABLE:
                session, self._denied = "", []  # The client no longer has that session.
            elif ending.kind == endings.FINISHED and self._has_unheard_messages():
                session = driver.seen.session
            else:
                break
        conclude, answer = self._conclusion.conclude, "\n\n".join(self._answers)
        result = self._retry_on_storage_error(lambda: conclude(ending, answer, driver, recorder))
        recorder.retry_close()
        if self._messages and ending.kind == endings.FINISHED:
            with suppress(PostboxError, OSError):
                self._messages.acknowledge()
        return result

    def _begin_run(self, session: str) -> runs.RunRecorder | None:
        fields = {"client": self._options.client, "folder": self._folder, "resumed": bool(session)}
        begin = partial(runs.RunRecorder, self._box.context, self._id, self._worker)
        if not self._budget:
            return begin(fields)
        with self._budget.reserving(self._worker, self._options.concurrency) as share:
            return begin(fields | share) if share else None

    def _run(self, recorder: runs.RunRecorder, session: str) -> tuple[Driver, Ending]:
        ending = Ending(endings.INTERRUPTED, why="the worker cannot go on")
        try:
            with tempfile.TemporaryDirectory(prefix="postbox-work-") as scratch:
                driver = self._options.driver(self._request(recorder, session, scratch))
                driver.seen.denied += self._denied
                driver.seen.needs_answer = not self._answers  # A late message may need none.
                ending = self._perform(driver, recorder)
        finally:
            recorder.close(ending.kind, ending.why)
        return driver, ending

    def _request(self, recorder: runs.RunRecorder, session: str, scratch: str) -> RunRequest:
        if self._messages:
            prompt = prompts.for_task(self._claim, self._messages.take_all(), resumed=bool(session))
        else:
            prompt = "\n".join((*brief_lines(self._claim), ""))
        return RunRequest(
            prompt=prompt,
            words=self._options.command,
            folder=self._folder,
            mailbox=self._box.directory,
            allowed=prompts.allowed_commands(self._id),
            session=session,
            cap_usd=recorder.run.fields.get("cap_usd"),
            scratch=scratch,
            max_answer_bytes=self._conclusion.max_answer_bytes,
        )

    def _perform(self, driver: Driver, recorder: runs.RunRecorder) -> Ending:
        def must_stop() -> str:
            is_listening = driver.takes_input and not driver.seen.has_ended
            if self._messages and is_listening and (new := self._messages.take_new()):
                driver.tell(prompts.for_messages(new))
                recorder.log(f"Passed on {count(len(new), 'message')}.\n".encode())
            return self._interruption()

        self._keep_lease()  # A take-over that came before the run was recorded did not see it.
        if self._loss:
            return Ending(endings.INTERRUPTED, why=self._interruption())
        driver.tell(driver.request.prompt)
        options, run = self._options, SupervisedRun(driver, recorder, self._options)
        try:
            cut_short = run.perform(self._environment(), must_stop, self._keep_lease)
        except OSError as error:
            why = f"{options.program} cannot be run ({error.strerror})"
            if error.errno in (errno.ENOENT, errno.ENOEXEC) and not options.client:
                why += ". A script needs a first line such as #!/bin/sh, with no CR at its end"
            return Ending(endings.CANNOT_RUN, UNUSABLE, why)
        if options.client:
            driver.seen.answer = self._conclusion.take_own_report() or driver.seen.answer
        ending = judge(options.name, driver.seen, cut_short, has_cap=bool(self._budget))
        if ending.kind != endings.FINISHED:
            self._keep_lease()  # A take-over ends the run's processes itself.
            if self._loss or (cut_short and self._abandon.is_set()):
                return Ending(endings.INTERRUPTED, why=self._interruption())
        return ending

    def _environment(self) -> dict[str, str]:
        environment = {
            **os.environ,
            "PWD": self._folder,
            "POSTBOX_DIR": self._box.directory,
            "POSTBOX_TENANT": self._box.config.tenant or "",
            "POSTBOX_SESSION": self._claim.session,
            "POSTBOX_TASK": self._id,
            "POSTBOX_FROM": display(self._claim.task.source),
        }
        if self._options.client:
            environment[CONFINED_TO] = self._folder
            environment["PATH"] = os.pathsep.join((*os.get_exec_path(), launch.command_directory()))
        return environment

    def _has_unheard_messages(self) -> bool:
        """A client that takes no input in mid-run hears of a message in a further run."""
        is_held = self._messages and self._box.show(self._id).holder == self._claim.session
        return bool(self._messages and is_held and self._messages.take_new())

    def _interruption(self) -> str:
        if self._loss:
            return self._loss.cause
        return "the worker was stopped" if self._abandon.is_set() else ""

    def _keep_lease(self) -> None:
        try:
            lease.keep(self._box, self._claim, self._options.ttl_ms)
        except LeaseNotOwned as refusal:
            if not self._conclusion.made_by_command():
                self._loss = refusal
        except NoSuchTask as refusal:
            self._loss = refusal
        except PostboxError:
            pass  # A full disk may clear before the lease lapses.

    def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)
        self._keep_lease()

    def _retry_on_storage_error(self, write: Callable[[], tuple[str, str]]) -> tuple[str, str]:
        """Keep trying to record the result, so that a full disk does not lose finished work."""
        deadline, warned = time.monotonic() + MAX_BACKOFF_MS / SECOND, False
        while True:
            try:
                with self._box.guard:
                    return write()
            except StorageError as error:
                if not warned:
                    self._warn(f"cannot save the result of {short_id(self._id)} yet: {error.cause}")
                    warned = True
                self._keep_lease()
                if self._abandon.wait(_TRY_AGAIN_S) or time.monotonic() > deadline:
                    raise
