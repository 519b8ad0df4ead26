"""A worker's job for one task: keep the lease while its program runs, and again if need be."""

from __future__ import annotations

import errno
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress

from postbox.errors import GitError, LeaseNotOwned, NoSuchTask, PostboxError, StorageError
from postbox.model import run as endings
from postbox.model.names import short_id
from postbox.model.text import count
from postbox.model.times import SECOND
from postbox.runtime import launch
from postbox.talk.task_messages import TaskMessages
from postbox.tasks import runs
from postbox.tasks.budgets import Budget
from postbox.verbs.texts import CONFINED_TO
from postbox.work import prompts, resuming
from postbox.work.drivers.driver import Driver, RunRequest
from postbox.work.endings import UNUSABLE, Ending, judge
from postbox.work.held_task import CannotRun, HeldTask, WorkerStopped
from postbox.work.lease import LOST, PAUSED, RELEASED, JobEnd, hand_to_person
from postbox.work.pace import MAX_BACKOFF_MS
from postbox.work.running import RunLimits, SupervisedRun
from postbox.work.workplaces.folder import Workplace

_TRY_AGAIN_S = 2
# A value of `needs_person`.
_MOVED = "project-moved"


class CommandJob:
    def __init__(
        self, held: HeldTask, place: Workplace, budget: Budget | None, warn: Callable[[str], None]
    ) -> None:
        self._held, self._place, self._budget, self._warn = held, place, budget, warn
        self._box, self._claim, self._id = held.box, held.claim, held.id
        self._options, self._conclusion = held.options, held.conclusion
        self._messages = TaskMessages(held.box.context, held.claim) if held.options.client else None
        self._denied: list[str] = []
        self._answers: list[str] = []
        self._own_report = ""
        self._folder_notice = ""
        """What the agent must be told about its folder."""

    def do(self) -> JobEnd:
        give_back = self._conclusion.give_back
        try:
            if not runs.end_leftover_runs(self._box.context, self._id, self._held.sleep):
                return give_back(PAUSED, f"an earlier run of {short_id(self._id)} cannot be ended")
            self._held.raise_if_interrupted()  # The claim may have raced a `pause --now`.
            with self._place.opened():
                return self._place.finish_earlier_work() or self._run_and_conclude()
        except (LeaseNotOwned, NoSuchTask) as refusal:
            return LOST, str(refusal)
        except WorkerStopped as stop:
            return give_back(RELEASED, str(stop))
        except (CannotRun, GitError) as error:
            return give_back(PAUSED, str(error).rstrip("."))
        except (PostboxError, OSError) as error:
            is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            fix = ". Free some space on the disk" if is_full else ""
            return give_back(PAUSED, f"the worker cannot go on ({error}){fix}")

    def _run_and_conclude(self) -> JobEnd:
        give_back, context = self._conclusion.give_back, self._box.context
        self._folder_notice = self._place.prepare()
        session = ""
        if client := self._options.client:
            earlier = runs.of_task(context, self._id)
            session, self._denied = resuming.point(
                self._claim.task, earlier, client, self._place.folder
            )
        while True:
            if not (recorder := self._begin_run(session)):
                return give_back(RELEASED, "nothing is left of the budget")
            driver, ending = self._run(recorder, session)
            # A finished run is reported even so, because the text of a refused report is kept.
            if self._held.loss and ending.kind != endings.FINISHED:
                raise self._held.loss
            self._answers += filter(None, [driver.seen.answer])
            if ending.kind == endings.INTERRUPTED:
                break
            if session and not driver.seen.has_begun and ending.cause == UNUSABLE:
                session, self._denied = "", []  # The client no longer has that session.
            elif ending.kind == endings.FINISHED and self._has_unheard_messages():
                session, self._folder_notice = driver.seen.session, ""
            else:
                break
        answer = "\n\n".join(self._answers) if self._options.client else self._own_report
        result = self._retry_on_storage_error(
            lambda: self._conclusion.conclude(ending, answer, driver, recorder, self._deliver)
        )
        recorder.retry_close()
        if self._messages and ending.kind == endings.FINISHED:
            with suppress(PostboxError, OSError):
                self._messages.acknowledge()
        return result

    def _deliver(self, outcome: str, files: list[str], denial: str) -> JobEnd:
        """If the project was renamed, the work cannot be checked or committed, but must be kept."""
        needs_folder = self._options.check or self._options.uses_worktrees
        if not (needs_folder and self._box.mailbox.has_moved) or os.path.isdir(
            self._box.config.cwd
        ):
            return self._place.deliver(outcome, files, denial)
        why = "the project was moved during the run, so its work is neither checked nor committed"
        where = f" Its files are in {self._place.folder}." if self._options.uses_worktrees else ""
        note = f"{why}.{where} Its outcome was:\n{outcome}"
        return hand_to_person(self._box, self._claim, why, note, _MOVED)

    def _begin_run(self, session: str) -> runs.RunRecorder | None:
        fields = {
            "client": self._options.client,
            "folder": self._place.folder,
            "resumed": bool(session),
        }
        begin = self._held.begin_run
        if not self._budget:
            return begin(fields)
        with self._budget.reserving(self._held.worker, self._options.concurrency) as share:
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
            messages, resumed = self._messages.take_all(), bool(session)
            prompt = prompts.for_task(
                self._claim, messages, self._options, self._folder_notice, resumed=resumed
            )
        else:
            prompt = prompts.for_command(self._claim, self._folder_notice)
        return RunRequest(
            prompt=prompt,
            words=self._command(),
            folder=self._place.folder,
            mailbox=self._box.directory,
            allowed=prompts.allowed_commands(self._id),
            session=session,
            cap_usd=recorder.run.fields.get("cap_usd"),
            scratch=scratch,
            max_answer_bytes=self._conclusion.max_answer_bytes,
            check=self._options.check,
        )

    def _command(self) -> list[str]:
        """A script that is not committed is in no worktree, so the person's own copy is used."""
        own, here = self._box.config.cwd, self._place.folder

        def found(word: str) -> str:
            is_only_own = os.path.isfile(f"{own}/{word}") and not os.path.lexists(f"{here}/{word}")
            return f"{own}/{word}" if is_only_own else word

        if self._options.driver.program:  # Its words are only flags.
            return self._options.command
        program, *rest = self._options.command
        return [found(program) if "/" in program else program, *map(found, rest[:1]), *rest[1:]]

    def _perform(self, driver: Driver, recorder: runs.RunRecorder) -> Ending:
        def must_stop() -> str:
            is_listening = driver.takes_input and not driver.seen.has_ended
            if self._messages and is_listening and (new := self._messages.take_new()):
                driver.tell(prompts.for_messages(new))
                recorder.log(f"Passed on {count(len(new), 'message')}.\n".encode())
            return self._held.interruption()

        self._held.keep_lease()  # A take-over that came before the run was recorded did not see it.
        if why := self._held.interruption():
            return Ending(endings.INTERRUPTED, why=why)
        driver.tell(driver.request.prompt)
        options = self._options
        limits = RunLimits(
            options.name, options.timeout_ms, options.stall_ms, options.ends_leftovers
        )
        run = SupervisedRun(driver, recorder, limits)
        try:
            cut_short = run.perform(self._environment(), must_stop, self._held.keep_lease)
        except OSError as error:
            why = f"{options.program} cannot be run ({error.strerror})"
            if error.errno in (errno.ENOENT, errno.ENOEXEC) and not options.client:
                why += ". A script needs a first line such as #!/bin/sh, with no CR at its end"
            return Ending(endings.CANNOT_RUN, UNUSABLE, why)
        if options.supervises:
            self._own_report = self._conclusion.take_own_report()
            driver.seen.answer = self._own_report or driver.seen.answer
        excuses = bool(options.client) and self._place.excuses_denials
        ending = judge(
            options.name,
            driver.seen,
            cut_short,
            has_cap=bool(self._budget),
            excuses_denials=excuses,
        )
        if ending.kind != endings.FINISHED:
            self._held.keep_lease()  # A take-over ends the run's processes itself.
            if self._held.loss or (cut_short and self._held.interruption()):
                return Ending(endings.INTERRUPTED, why=self._held.interruption())
        return ending

    def _environment(self) -> dict[str, str]:
        environment = self._held.environment(self._place.folder)
        if self._options.client:
            environment[CONFINED_TO] = self._place.folder
            environment["PATH"] = os.pathsep.join((*os.get_exec_path(), launch.command_directory()))
        return environment

    def _has_unheard_messages(self) -> bool:
        """A client that takes no input in mid-run hears of a message in a further run."""
        is_held = self._messages and self._box.show(self._id).holder == self._claim.session
        return bool(self._messages and is_held and self._messages.take_new())

    def _retry_on_storage_error(self, write: Callable[[], JobEnd]) -> JobEnd:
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
                self._held.keep_lease()
                if self._held.abandon.wait(_TRY_AGAIN_S) or time.monotonic() > deadline:
                    raise
