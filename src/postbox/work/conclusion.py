"""Move a task as the ending of its run demands."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress

from postbox.desk import Desk
from postbox.errors import PostboxError, TooLarge
from postbox.model import history, run
from postbox.model.change import is_unlanded
from postbox.model.envelope import MAX_ATTACHED_BYTES
from postbox.model.location import DEAD, READY
from postbox.model.names import display, short_id
from postbox.model.task import Claim
from postbox.model.times import backoff_ms
from postbox.tasks.runs import RunRecorder
from postbox.work import lease
from postbox.work.drivers.driver import Driver
from postbox.work.endings import DENIED, OVER_BUDGET, SIGNED_OUT, UNUSABLE, Ending
from postbox.work.excerpt import Excerpt
from postbox.work.lease import FAILED, PAUSED, RELEASED, REPORTED, JobEnd
from postbox.work.options import WorkOptions
from postbox.work.pace import MAX_BACKOFF_MS

# Given a finished run's outcome, its files, and what it was denied, this sees to the report.
Deliver = Callable[[str, list[str], str], JobEnd]


class Conclusion:
    def __init__(self, box: Desk, claim: Claim, options: WorkOptions) -> None:
        self._box, self._claim, self._options = box, claim, options
        self._id, self._session = claim.task_id, claim.session
        self._notes_read = len(claim.task.notes)
        # An invalid byte grows to three when it is decoded as U+FFFD.
        self.max_answer_bytes = box.config.max_envelope_bytes // 4

    def take_own_report(self) -> str:
        """What the agent has reported by itself since the last call. It was stored as a note."""
        notes = self._box.show(self._id).notes
        new, self._notes_read = notes[self._notes_read :], len(notes)
        reports = [str(note.get("text") or "") for note in new if note.get("kind") == "outcome"]
        return reports[-1] if reports else ""

    def conclude(
        self, ending: Ending, answer: str, driver: Driver, recorder: RunRecorder, deliver: Deliver
    ) -> JobEnd:
        if made := self.made_by_command():
            return made
        why = ending.why
        if ending.cause == DENIED:
            why += f". To permit more, start the worker with {driver.how_to_permit}"
        if ending.kind == run.FINISHED:
            output = driver.stdout
            whole: Iterable[bytes] | None = recorder.read_stdout() if recorder.is_whole else None
            if answer or self._options.client:
                output, whole = Excerpt(self.max_answer_bytes), [answer.encode(errors="replace")]
                output.add(whole[0])
            return self._report(output, whole, lambda text, files: deliver(text, files, why))
        # Once a run has spent its share, the budget decides whether the worker must pause.
        spent_share = ending.cause == OVER_BUDGET and recorder.run.cost_usd
        if ending.kind == run.INTERRUPTED or (ending.kind == run.CANNOT_RUN and spent_share):
            return self.give_back(RELEASED, ending.why)
        if ending.kind == run.CANNOT_RUN:
            return self.give_back(PAUSED, ending.why + self._fix_for(ending.cause, driver))
        if ending.kind == run.NEEDS_PERSON:
            note = self._note(why, driver)
            return lease.hand_to_person(self._box, self._claim, ending.why, note, ending.cause)
        delay_ms = backoff_ms(self._options.backoff_ms, self._claim.task.attempts, MAX_BACKOFF_MS)
        note = self._note(f"{ending.why}:", driver).removesuffix(":")
        fate = lease.retry_later(self._box, self._claim, note, delay_ms, failed=True)
        return FAILED, f"{ending.why}; {fate}"

    def made_by_command(self) -> JobEnd | None:
        """The command shares the session, so it may itself have reported, failed or released."""
        task = self._box.show(self._id)
        # The last record will not do: a review or another claim may already have followed.
        end = None if task.holder == self._session else history.end_of_claim(task, self._session)
        if not end or end.session != self._session or end.reason == history.LAPSED:
            return None
        if end.text("to") not in (READY, DEAD):
            unlanded = ", so it is done, not landed" if is_unlanded(task) else ""
            return REPORTED, f"by the command itself{unlanded}"
        if end.text("to") == DEAD or end.reason == history.FAILED:
            return FAILED, ": ".join(filter(None, ("by the command itself", end.text("note"))))
        if end.text("target"):
            return RELEASED, f"the command reassigned it to {display(end.text('target'))}"
        return PAUSED, "the command gave its task back"  # Pause, or the worker reclaims it at once.

    def give_back(self, ending: str, why: str) -> JobEnd:
        with suppress(PostboxError):  # The claim is already lost, or its lease will lapse.
            # Add no note, because the next run would receive it as part of the task.
            self._box.release(self._id, session=self._session)
        return ending, why

    def _report(
        self,
        output: Excerpt,
        whole: Iterable[bytes] | None,
        deliver: Callable[[str, list[str]], JobEnd],
    ) -> JobEnd:
        """`whole` is None if the output could not be kept."""
        if output.is_whole:
            with suppress(TooLarge):
                return deliver(output.text(), [])
        # An answer usually comes last, so the end gets most of the room.
        head = output.head(self.max_answer_bytes // 32)
        tail = output.tail(self.max_answer_bytes // 8)
        with tempfile.TemporaryDirectory(prefix="postbox-work-") as folder:
            files, rest = [], "It could not be kept."
            if whole is not None:
                with open(f"{folder}/output.txt", "wb") as file:
                    file.writelines(whole)
                fits = output.total_bytes <= MAX_ATTACHED_BYTES
                files, rest = [file.name], f"{'The whole' if fits else 'More'} output is attached."
            outcome = f"{head}\n\n[The middle is cut. {rest}]\n\n{tail}"
            return deliver(outcome, files)

    def _note(self, why: str, driver: Driver) -> str:
        # A client's stdout is its events, which `show --output` prints in a readable form.
        printed = driver.seen.answer[-2000:] if self._options.client else driver.stdout.tail()
        # A client's JSON can hold half of a character, which cannot be stored.
        printed = printed.encode(errors="replace").decode()
        said = "\n".join(filter(None, (printed, driver.stderr.text())))
        return f"{why}\n{said[-self._box.config.max_envelope_bytes // 16 :]}" if said else why

    def _fix_for(self, cause: str, driver: Driver) -> str:
        if cause == SIGNED_OUT:
            return ": ".join(filter(None, (". A person must sign in", driver.how_to_sign_in)))
        if cause == UNUSABLE and self._options.client:
            # A driver that knows the cause has said what it is.
            guess = (
                "" if driver.seen.cause else " Install or update it, or check the words after --."
            )
            return f".{guess} For what it printed: postbox show {short_id(self._id)} --output"
        return ""
