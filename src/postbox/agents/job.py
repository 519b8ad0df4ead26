"""An agent's job for one task: run the conversation, renew the lease, and record the result."""

from __future__ import annotations

import asyncio
import tempfile
import time
from collections.abc import Callable
from threading import Event

from postbox.agents.assignment import Assignment
from postbox.agents.conversation import converse
from postbox.agents.failures import ModelFailure, TimeLimit
from postbox.agents.roster.needs import redact
from postbox.agents.tools import attachments
from postbox.agents.tools.toolset import Toolset
from postbox.agents.transcript import Transcript
from postbox.errors import LeaseNotOwned, NoSuchTask, StorageError
from postbox.model.history import setbacks
from postbox.model.names import address_key
from postbox.model.task import field_text
from postbox.model.text import count, one_line
from postbox.model.times import HOUR, SECOND, backoff_ms, iso, span
from postbox.verbs.views import usage_in_words
from postbox.work import lease
from postbox.work.lease import FAILED, LOST, POSTPONED, RELEASED, REPORTED, TICK_S, WAITING
from postbox.work.pace import MAX_BACKOFF_MS

# Transient failures that cost no attempt: about 90 minutes' worth with the default backoff.
# Later ones count, so that the sender eventually learns of the failure.
_FREE_TRIES = 8


class AgentJob:
    def __init__(
        self, work: Assignment, toolset: Toolset, abandon: Event, warn: Callable[[str], None]
    ) -> None:
        self._work, self._toolset, self._abandon, self._warn = work, toolset, abandon, warn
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
                failure = ModelFailure(error)
                return await work.with_lease(lambda: self._handle_failure(failure))
        except (LeaseNotOwned, NoSuchTask) as refusal:
            return LOST, refusal.cause
        except Exception as error:
            return FAILED, f"{ModelFailure(error).text}; its lease will lapse"

    def _load_transcript(self) -> None:
        work = self._work
        own = (t for t in work.claim.blockers if address_key(t.target) == work.member.name)
        # A task sent `--after` another of this agent's tasks continues that conversation.
        if not field_text(work.task, "conversation") and (before := next(own, None)):
            thread = field_text(before, "conversation") or before.id
            work.delegation.record(self._id, {"conversation": thread})
            work.task = self._box.show(self._id)
        memory = self._box.memory(work.task)
        work.transcript = Transcript(memory, work.member.max_history, self._warn)

    async def _supervise(self) -> bool:
        """Run the conversation and renew the lease. Returns False if the worker is stopping."""
        conversation = asyncio.create_task(converse(self._work, self._toolset))
        started, timeout_ms = time.monotonic(), self._work.member.timeout_ms
        try:
            while not (await asyncio.wait([conversation], timeout=TICK_S))[0]:
                if self._abandon.is_set():
                    return False
                if (time.monotonic() - started) * SECOND > timeout_ms:
                    raise TimeLimit(f"it was stopped after {span(timeout_ms)} (timeout)")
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
        with tempfile.TemporaryDirectory(prefix="postbox-agent-") as folder:
            text, files = attachments.for_report(work, answer, folder)
            self._box.report(self._id, text, session=self._session, attach=files)
        return REPORTED, used

    def _give_back(self) -> tuple[str, str]:
        self._record_usage()
        self._box.release(self._id, session=self._session)
        return RELEASED, "the agent was stopped"

    def _handle_failure(self, failure: ModelFailure) -> tuple[str, str]:
        work, first_ms = self._work, self._work.member.backoff_ms
        why = one_line(redact(failure.text, work.roster, work.member), 1000)
        self._record_usage()
        if failure.is_final:
            self._box.fail(self._id, why, session=self._session)
            return FAILED, why
        tries = sum(bool(record.text("note")) for record in setbacks(work.task))
        is_free = failure.is_transient and tries < _FREE_TRIES
        asked_ms = min(round(failure.retry_after_s * SECOND), HOUR)
        delay_ms = max(backoff_ms(first_ms, tries, MAX_BACKOFF_MS), asked_ms)
        fate = lease.retry_later(self._box, work.claim, why, delay_ms, failed=not is_free)
        return POSTPONED if is_free else FAILED, f"{why}; {fate}"

    def _record_usage(self) -> str:
        if not hasattr(self._work, "transcript"):
            return ""
        usage = self._work.transcript.usage()
        if usage["requests"] and usage != self._work.task.envelope.fields.get("usage"):
            self._work.delegation.record(self._id, {"usage": usage})
        return usage_in_words(usage)
