"""One task in a worker: run the command, keep the lease, and tell the queue how it went."""

from __future__ import annotations

import os
import tempfile
import threading
import time
from collections.abc import Callable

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
        terms: WorkOptions,
        abandon: threading.Event,
        warn: Callable[[str], None],
    ) -> None:
        self._box, self._claim, self._terms = box, claim, terms
        self._abandon, self._warn = abandon, warn
        self._id, self._session = claim.task_id, claim.session

    def do(self) -> tuple[str, str]:
        """What came of it, and the particulars."""
        try:
            with tempfile.TemporaryDirectory(prefix="postbox-work-") as folder:
                return self._run(folder)
        except (LeaseNotOwned, NoSuchTask) as refusal:
            return LOST, str(refusal)
        except (PostboxError, OSError) as trouble:
            return self._give_back(PAUSED, f"the worker cannot go on ({trouble})")

    def _run(self, folder: str) -> tuple[str, str]:
        command, task = self._terms.command, self._claim.task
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
            run.stop()  # Nothing of this attempt may still run beside the next.
        return self._patiently(lambda: self._conclude(run, cut_short))

    def _patiently(self, conclude: Callable[[], tuple[str, str]]) -> tuple[str, str]:
        """A full disk should not cost the work that was done."""
        deadline, warned = time.monotonic() + MAX_BACKOFF_MS / SECOND, False
        while True:
            try:
                return conclude()
            except StorageError as trouble:
                if not warned:
                    self._warn(f"the result of {short_id(self._id)} waits: {trouble.cause}")
                    warned = True
                self._keep_lease()
                if self._abandon.wait(_TRY_AGAIN_S) or time.monotonic() > deadline:
                    raise

    def _conclude(self, run: Run, cut_short: str) -> tuple[str, str]:
        if ending := self._own_ending():
            return ending
        if cut_short and self._abandon.is_set():
            return self._give_back(RELEASED, cut_short)
        if cut_short:
            return self._fail(cut_short, run)
        return self._judge(run) if run.exit_code else self._report(run)

    def _supervise(self, run: Run) -> str:
        """Why the command must be stopped; empty if it ended. Raises LeaseNotOwned."""
        started, timeout_ms = time.monotonic(), self._terms.timeout_ms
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
            lease.keep(self._box, self._claim, self._terms.ttl_ms)
        except (LeaseNotOwned, NoSuchTask):
            if not self._own_ending():
                raise
        except PostboxError:
            pass  # A full disk may pass before the lease does.

    def _own_ending(self) -> tuple[str, str] | None:
        """The command has the worker's session, so it may report, fail or release by itself."""
        task = self._box.show(self._id)
        # Not the last record: a verdict, or another's claim, may have followed already.
        end = None if task.holder == self._session else history.end_of_claim(task, self._session)
        if not end or end.session != self._session or end.reason == history.LAPSED:
            return None
        if end.text("to") not in (READY, DEAD):
            return REPORTED, "by the command itself"
        if end.text("to") == DEAD or end.reason == history.FAILED:
            return FAILED, "by the command itself"
        if end.text("target"):
            return RELEASED, f"the command reassigned it to {display(end.text('target'))}"
        return PAUSED, "the command gave its task back"  # Or it would get it again at once.

    def _report(self, run: Run) -> tuple[str, str]:
        # A byte that is no UTF-8 becomes three.
        most = self._box.config.max_envelope_bytes // 4
        text = output.head(run.output, most)
        if os.path.getsize(run.output) <= most:
            try:
                self._box.report(self._id, text, session=self._session)
                return REPORTED, ""
            except TooLarge:
                pass
        beginning = f"{text[: most // 8]}\n\n… The whole output is attached."
        self._box.report(self._id, beginning, session=self._session, attach=[run.output])
        return REPORTED, ""

    def _judge(self, run: Run) -> tuple[str, str]:
        code, errors = run.exit_code, output.tail(run.errors)
        if limit := output.usage_limit(code, errors, output.tail(run.output)):
            return self._give_back(PAUSED, f"the command is at its limit ({limit})")
        if output.lacks_interpreter(code, errors):
            return self._give_back(PAUSED, f"{self._terms.command[0]} cannot be run ({errors})")
        how = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
        return self._fail(f"the command {how}", run)

    def _fail(self, why: str, run: Run) -> tuple[str, str]:
        said = "\n".join(filter(None, map(output.tail, (run.output, run.errors))))
        note = f"{why}:\n{said[-self._box.config.max_envelope_bytes // 16 :]}" if said else why
        delay_ms = backoff_ms(self._terms.backoff_ms, self._claim.task.attempts, MAX_BACKOFF_MS)
        fate = lease.retry_later(self._box, self._claim, note, delay_ms, failed=True)
        return FAILED, f"{why}; {fate}"

    def _give_back(self, ending: str, why: str) -> tuple[str, str]:
        try:
            # With no note, which the next run would be given as part of its task.
            self._box.release(self._id, session=self._session)
        except PostboxError:
            pass  # It is lost already, or its lease will lapse.
        return ending, why
