"""An agent's job for one task: run the conversation, renew the lease, and record the result."""

from __future__ import annotations

import asyncio
import tempfile
import time
from collections.abc import Callable
from functools import partial

from postbox.agents import failures
from postbox.agents.assignment import Assignment
from postbox.agents.conversation import converse
from postbox.agents.roster.needs import redact
from postbox.agents.tools import attachments
from postbox.agents.tools.toolset import Toolset
from postbox.agents.transcript import Transcript
from postbox.errors import LeaseNotOwned, NoSuchTask, StorageError
from postbox.model import run
from postbox.model.history import setbacks
from postbox.model.names import address_key
from postbox.model.task import field_text
from postbox.model.text import count, listed, one_line
from postbox.model.times import HOUR, SECOND, backoff_ms, iso, span
from postbox.verbs.views import usage_in_words
from postbox.work import lease
from postbox.work.endings import SIGNED_OUT, TOO_LARGE, Ending, Observed, judge
from postbox.work.lease import FAILED, LOST, POSTPONED, RELEASED, REPORTED, TICK_S, WAITING
from postbox.work.pace import MAX_BACKOFF_MS
from postbox.work.recall import Recall

# `status` cuts a long line, and the fix at its end must still show.
_MAX_BEFORE_FIX = 250
_STOPPED = "the agent was stopped"


class AgentJob:
    def __init__(
        self, work: Assignment, toolset: Toolset, recall: Recall, warn: Callable[[str], None]
    ) -> None:
        self._work, self._toolset, self._recall, self._warn = work, toolset, recall, warn
        self._box, self._id, self._session = work.box, work.task.id, work.session

    async def do(self) -> tuple[str, str]:
        """Return how the job ended (see `lease`), and the details."""
        work = self._work
        try:
            try:
                await work.with_lease(self._load_transcript)
                ended = work.transcript.own.answer is not None or await self._supervise()
                return await work.with_lease(self._conclude if ended else self._give_back)
            except (LeaseNotOwned, NoSuchTask):
                raise
            except Exception as error:
                return await work.with_lease(partial(self._handle_failure, error))
        except (LeaseNotOwned, NoSuchTask) as refusal:
            return LOST, refusal.cause
        except Exception as error:
            return FAILED, f"{failures.describe(error)}; its lease will lapse"

    def _load_transcript(self) -> None:
        work = self._work
        own = (t for t in work.claim.blockers if address_key(t.target) == work.member.name)
        # A task sent `--after` another of this agent's tasks continues that conversation.
        if not field_text(work.task, "conversation") and (before := next(own, None)):
            thread = field_text(before, "conversation") or before.id
            work.delegation.record(self._id, {"conversation": thread})
            work.task = self._box.show(self._id)
        memory = self._box.memory(work.task)
        work.transcript = Transcript(memory, work.sight, work.member.max_history, self._warn)

    async def _supervise(self) -> bool:
        """Run the conversation and renew the lease. Returns False if the job is recalled."""
        if self._recall.why(_STOPPED):  # The claim may have raced a `pause --now`.
            return False
        conversation = asyncio.create_task(converse(self._work, self._toolset))
        started, timeout_ms = time.monotonic(), self._work.member.timeout_ms
        try:
            while not (await asyncio.wait([conversation], timeout=TICK_S))[0]:
                if self._recall.why(_STOPPED):
                    return False
                if (time.monotonic() - started) * SECOND > timeout_ms:
                    raise failures.TimeLimit(f"it was stopped after {span(timeout_ms)} (timeout)")
                try:
                    await self._work.with_lease(lambda: None)
                except StorageError:
                    pass  # A full disk may clear before the lease lapses.
            conversation.result()
            return True
        finally:
            conversation.cancel()
            await asyncio.gather(conversation, return_exceptions=True)

    def _conclude(self) -> tuple[str, str]:
        work, used = self._work, self._record_usage()
        if (answer := work.transcript.own.answer) is None:
            work.delegation.rest(self._id, work.awaited, work.wake_ms)
            subtasks = work.awaited and f"for {count(len(work.awaited), 'subtask')}"
            waits = (subtasks, work.wake_ms and f"until {iso(work.wake_ms)}")
            return WAITING, " and ".join(wait for wait in waits if wait)
        ending = judge(work.member.name, Observed(has_begun=True, has_ended=True, answer=answer))
        if ending.kind == run.NEEDS_PERSON:
            return lease.hand_to_person(self._box, work.claim, ending.why, ending.why, ending.cause)
        with tempfile.TemporaryDirectory(prefix="postbox-agent-") as folder:
            text, files = attachments.for_report(work, answer, folder)
            self._box.report(self._id, text, session=self._session, attach=files)
        return REPORTED, used

    def _give_back(self) -> tuple[str, str]:
        self._record_usage()
        self._box.release(self._id, session=self._session)
        return RELEASED, self._recall.why(_STOPPED)

    def _handle_failure(self, error: Exception) -> tuple[str, str]:
        work, seen = self._work, failures.observe(error)
        ending = judge(work.member.name, seen)
        self._record_usage()
        if ending.kind == run.NEEDS_PERSON:
            return lease.hand_to_person(self._box, work.claim, ending.why, ending.why, ending.cause)
        # `ending.why` is too short to say what went wrong with each fallback model.
        why = one_line(redact(seen.error, work.roster, work.member), 1000)
        if ending.cause in (TOO_LARGE, failures.REPEATS):
            self._box.fail(self._id, why, session=self._session)
            return FAILED, why
        if ending.cause == SIGNED_OUT:
            why = f"{one_line(why, _MAX_BEFORE_FIX)}. A person must sign in: {self._key_fix()}"
        return self._retry_later(ending, why, round(failures.retry_after_s(error) * SECOND))

    def _retry_later(self, ending: Ending, why: str, asked_ms: int) -> tuple[str, str]:
        work, failed = self._work, ending.kind == run.FAILED
        tries = sum(bool(record.text("note")) for record in setbacks(work.task))
        delay_after = partial(backoff_ms, work.member.backoff_ms, max_ms=MAX_BACKOFF_MS)
        # An outage may last for days. Once the delay has stopped growing, more notes would only
        # lengthen the task.
        is_repeat = not failed and tries and delay_after(tries) == delay_after(tries - 1)
        note, delay_ms = "" if is_repeat else why, max(delay_after(tries), min(asked_ms, HOUR))
        fate = lease.retry_later(self._box, work.claim, note, delay_ms, failed=failed)
        return FAILED if failed else POSTPONED, f"{why}; {fate}"

    def _key_fix(self) -> str:
        keys = dict.fromkeys(m.provider.key_env or "key_env" for m in self._work.member.models)
        return f"correct {listed([*keys], 'or')}, and start postbox agent run again"

    def _record_usage(self) -> str:
        if not hasattr(self._work, "transcript"):
            return ""
        usage = self._work.transcript.usage()
        if usage["requests"] and usage != self._work.task.envelope.fields.get("usage"):
            self._work.delegation.record(self._id, {"usage": usage})
        return usage_in_words(usage)
