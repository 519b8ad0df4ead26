"""Run the model until it answers or must wait. Each step is saved before it takes effect."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from pydantic_ai import Agent, DeferredToolRequests, UsageLimits
from pydantic_ai.messages import ModelMessage, ModelResponse

from postbox.agents import prompts
from postbox.agents.assignment import Assignment
from postbox.agents.failures import OverLimit
from postbox.agents.models import model_for
from postbox.agents.tools.toolset import Toolset
from postbox.model.text import count

# How often a model may try again after a malformed call or an empty answer.
_RETRIES = 3
# How many of one task's calls to synchronous tools run at once. Threads start on demand.
_MAX_TOOL_THREADS = 40
# A person who knows nothing of the roster may read this in a mail.
_OVER_LIMIT = (
    "The agent had no answer after {}, and may use no more on one task. "
    "Ask for less at a time, or ask whoever runs it to raise its {}."
)
_CUT_OFF = "\n\n(The answer was cut off at the agent's max_output_tokens.)"


async def converse(work: Assignment, toolset: Toolset) -> None:
    """On return, either the transcript has an answer or `work` says what to wait for."""
    # With its default threads, pydantic-ai waits for a running tool when it is cancelled, so a tool
    # that hangs would defeat the timeout. Each task has its own threads, so that the ones which
    # such a tool never gives back are not missed by later tasks.
    threads = ThreadPoolExecutor(_MAX_TOOL_THREADS)
    try:
        with Agent.using_thread_executor(threads):
            await _take_turns(work, toolset)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


async def _take_turns(work: Assignment, toolset: Toolset) -> None:
    transcript, own = work.transcript, work.transcript.own
    agent: Agent[Assignment, str | DeferredToolRequests] = Agent(
        model_for(work.member),
        name=work.member.name,
        instructions=prompts.instructions(work, toolset.instructions(work.roster, work.member)),
        deps_type=Assignment,
        output_type=[str, DeferredToolRequests],
        toolsets=[toolset.for_task(work)],
        retries=_RETRIES,
    )

    async def store(messages: list[ModelMessage]) -> None:
        transcript.keep(messages)
        await work.with_lease(transcript.save)

    work.is_resuming = bool(own.messages)
    async with agent.iter(
        None if own.messages else prompts.brief(work.claim, work.box.now_ms()),
        message_history=[*transcript.recalled, *own.messages],
        deps=work,
        usage_limits=UsageLimits(request_limit=None),
    ) as run:
        async for node in run:
            if Agent.is_model_request_node(node):
                work.is_resuming = False
                await store([*run.all_messages(), node.request])
                _check_limits(work)
            elif Agent.is_call_tools_node(node):
                transcript.keep(run.all_messages())
                if node.model_response.tool_calls:
                    await work.with_lease(transcript.save)
        assert run.result
        messages = run.result.all_messages()
        if isinstance(answer := run.result.output, str):
            last = messages[-1]
            is_cut = isinstance(last, ModelResponse) and last.finish_reason == "length"
            own.answer = answer + _CUT_OFF if is_cut and answer.strip() else answer
        await store(messages)


def _check_limits(work: Assignment) -> None:
    """The limits apply to the whole task, however often it was resumed."""
    own, member = work.transcript.own, work.member
    if len(own.responses) >= member.max_turns:
        raise OverLimit(_OVER_LIMIT.format(count(member.max_turns, "turn"), "max_turns"))
    if own.tokens >= member.max_tokens:
        raise OverLimit(_OVER_LIMIT.format(count(own.tokens, "token"), "max_tokens"))
