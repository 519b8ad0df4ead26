"""A worker's job for one task: run the command, renew the lease, and record the result."""

from __future__ import annotations

import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from postbox.desk import Desk
from postbox.errors import LeaseNotOwned, NoSuchTask, PostboxError, StorageError, TooLarge
from postbox.model import history
from postbox.model.envelope import MAX_ATTACHED_BYTES
from postbox.model.location import DEAD, READY
from postbox.model.names import display, short_id
from postbox.model.task import Claim
from postbox.model.times import SECOND, backoff_ms, span
from postbox.verbs.claims import brief_lines
from postbox.work import lease, output
from postbox.work.command import Run
from postbox.work.lease import FAILED, LOST, PAUSED, RELEASED, REPORTED, TICK_S
from postbox.work.options import WorkOptions
from postbox.work.pace import MAX_BACKOFF_MS

_TRY_AGAIN_S = 2


class CommandJob:
    def __init__(
        self,
        box: Desk,
        claim: Claim,
        options: WorkOptions,
        abandon: threading.Event,
        warn: Callable[[str], None],
    ) -> None:
        self._box, self._claim, self._options = box, claim, options
        self._abandon, self._warn = abandon, warn
        self._id, self._session = claim.task_id, claim.session

    def do(self) -> tuple[str, str]:
        """Return how the job ended (see `lease`), and the details."""
        try:
            with tempfile.TemporaryDirectory(prefix="postbox-work-") as folder:
                return self._run(folder)
        except (LeaseNotOwned, NoSuchTask) as refusal:
            return LOST, str(refusal)
        except (PostboxError, OSError) as error:
            return self._give_back(PAUSED, f"the worker cannot go on ({error})")

    def _run(self, folder: str) -> tuple[str, str]:
        command, task = self._options.command, self._claim.task
        environment = {
            **os.environ,
            "POSTBOX_DIR": self._box.directory,
            "POSTBOX_TENANT": self._box.config.tenant or "",
            "POSTBOX_SESSION": self._session,
            "POSTBOX_TASK": self._id,
            "POSTBOX_FROM": display(task.source),
        }
        try:
            run = Run(command, environment, "\n".join((*brief_lines(self._claim), "")), folder)
        except OSError as error:
            return self._give_back(PAUSED, f"{command[0]} cannot be run ({error.strerror})")
        try:
            cut_short = self._supervise(run)
        except BaseException:
            run.stop()
            raise
        if cut_short or run.exit_code:
            run.stop()  # No process of this attempt may overlap with the next attempt.
        return self._retry_on_storage_error(lambda: self._conclude(run, cut_short))

    def _retry_on_storage_error(self, conclude: Callable[[], tuple[str, str]]) -> tuple[str, str]:
        """Keep trying to record the result, so that a full disk does not lose finished work."""
        deadline, warned = time.monotonic() + MAX_BACKOFF_MS / SECOND, False
        while True:
            try:
                return conclude()
            except StorageError as error:
                if not warned:
                    self._warn(f"cannot save the result of {short_id(self._id)} yet: {error.cause}")
                    warned = True
                self._keep_lease()
                if self._abandon.wait(_TRY_AGAIN_S) or time.monotonic() > deadline:
                    raise

    def _conclude(self, run: Run, cut_short: str) -> tuple[str, str]:
        if ending := self._ended_by_command():
            return ending
        if cut_short and self._abandon.is_set():
            return self._give_back(RELEASED, cut_short)
        if cut_short:
            return self._fail(cut_short, run)
        return self._handle_exit_code(run) if run.exit_code else self._report(run)

    def _supervise(self, run: Run) -> str:
        """Wait, and return why the command must be stopped, or "". Raises LeaseNotOwned."""
        started, timeout_ms = time.monotonic(), self._options.timeout_ms
        while True:
            ended = run.ended.wait(TICK_S)
            if run.printed_bytes() > MAX_ATTACHED_BYTES:
                return f"the command printed more than {MAX_ATTACHED_BYTES >> 20} MiB"
            if ended:
                return ""
            if self._abandon.is_set():
                return "the worker was stopped"
            if timeout_ms and (time.monotonic() - started) * SECOND > timeout_ms:
                return f"the command was stopped after {span(timeout_ms)}"
            self._keep_lease()

    def _keep_lease(self) -> None:
        try:
            lease.keep(self._box, self._claim, self._options.ttl_ms)
        except (LeaseNotOwned, NoSuchTask):
            if not self._ended_by_command():
                raise
        except PostboxError:
            pass  # A full disk may clear before the lease lapses.

    def _ended_by_command(self) -> tuple[str, str] | None:
        """The command shares the session, so it may itself have reported, failed or released."""
        task = self._box.show(self._id)
        # The last record will not do: a review or another claim may already have followed.
        end = None if task.holder == self._session else history.end_of_claim(task, self._session)
        if not end or end.session != self._session or end.reason == history.LAPSED:
            return None
        if end.text("to") not in (READY, DEAD):
            return REPORTED, "by the command itself"
        if end.text("to") == DEAD or end.reason == history.FAILED:
            return FAILED, "by the command itself"
        if end.text("target"):
            return RELEASED, f"the command reassigned it to {display(end.text('target'))}"
        return PAUSED, "the command gave its task back"  # Pause, or the worker reclaims it at once.

    def _report(self, run: Run) -> tuple[str, str]:
        # An invalid byte grows to three when it is decoded as U+FFFD.
        max_bytes = self._box.config.max_envelope_bytes // 4
        text = output.head(run.output, max_bytes)
        if os.path.getsize(run.output) <= max_bytes:
            with suppress(TooLarge):
                self._box.report(self._id, text, session=self._session)
                return REPORTED, ""
        beginning = f"{text[: max_bytes // 8]}\n\n… The whole output is attached."
        self._box.report(self._id, beginning, session=self._session, attach=[run.output])
        return REPORTED, ""

    def _handle_exit_code(self, run: Run) -> tuple[str, str]:
        code, errors = run.exit_code, output.tail(run.errors)
        if limit := output.usage_limit(code, errors, output.tail(run.output)):
            return self._give_back(PAUSED, f"the command is at its limit ({limit})")
        if output.lacks_interpreter(code, errors):
            return self._give_back(PAUSED, f"{self._options.command[0]} cannot be run ({errors})")
        how = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
        return self._fail(f"the command {how}", run)

    def _fail(self, why: str, run: Run) -> tuple[str, str]:
        said = "\n".join(filter(None, map(output.tail, (run.output, run.errors))))
        note = f"{why}:\n{said[-self._box.config.max_envelope_bytes // 16 :]}" if said else why
        delay_ms = backoff_ms(self._options.backoff_ms, self._claim.task.attempts, MAX_BACKOFF_MS)
        fate = lease.retry_later(self._box, self._claim, note, delay_ms, failed=True)
        return FAILED, f"{why}; {fate}"

    def _give_back(self, ending: str, why: str) -> tuple[str, str]:
        with suppress(PostboxError):  # The claim is already lost, or its lease will lapse.
            # Add no note, because the next run would receive it as part of the task.
            self._box.release(self._id, session=self._session)
        return ending, why
