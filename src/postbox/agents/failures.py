"""Translate what a conversation raised into the terms of `work/endings.py`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pydantic_ai import exceptions as errors

from postbox.errors import ConfigError, PostboxError, StorageError
from postbox.work.endings import (
    LIMIT,
    OUTAGE,
    SIGNED_OUT,
    TOO_LARGE,
    UNUSABLE,
    Observed,
    cause_of_status,
)


class OverLimit(Exception):
    """The task has used up its turns or its tokens."""


class TimeLimit(Exception):
    """The conversation has run for longer than the agent's `timeout`."""


# The cause of any other error that the same conversation would meet again.
REPEATS = "repeats"
_CAUSES = (
    ((errors.ModelRateLimitError, errors.ModelQuotaExceededError), LIMIT),
    ((errors.ModelUnavailableError, errors.ModelServerError, errors.ModelConnectionError), OUTAGE),
    (errors.ModelAuthenticationError, SIGNED_OUT),
    ((errors.ModelNotFoundError, ConfigError, StorageError), UNUSABLE),
    ((OverLimit, errors.ContentFilterError), REPEATS),
)
# Of the fallback models' causes, the first in this order stands for all. So a task waits if any
# model may take it later, and it is given up only if none ever will.
_PRECEDENCE = (SIGNED_OUT, LIMIT, OUTAGE, UNUSABLE, "", TOO_LARGE, REPEATS)
_DESCRIPTIONS = (
    (errors.ModelRateLimitError, "is at its rate limit"),
    (errors.ModelQuotaExceededError, "is out of credit"),
    (errors.ModelUnavailableError, "is overloaded or unavailable"),
    ((errors.ModelTimeoutError, errors.ModelRequestTimeout), "did not answer in time"),
    (errors.ModelConnectionError, "could not be reached"),
    (errors.ModelAuthenticationError, "refused the key"),
    (errors.ModelNotFoundError, "is not known to its provider"),
)
# Servers send these with 400, 429 or 500, so the status does not tell them from other errors.
_TOO_LARGE_PHRASES = (
    r"exceeds the available context size",  # llama.cpp
    r"maximum context length|longer than the maximum model length|too long to fit",  # vLLM
    r"exceeded max context length|input length exceeds the context length",  # Ollama
    r"context length of only|greater than the context length|n_keep.{0,20}>= n_ctx",  # LM Studio
    r"prompt is too long|exceed context limit",  # Anthropic
    r"exceeds the context window|request too large for",  # OpenAI
)
_TOO_LARGE = re.compile("|".join(_TOO_LARGE_PHRASES), re.IGNORECASE)


def observe(error: BaseException) -> Observed:
    if isinstance(error, errors.OutputRetriesExceeded) and error.last_cause == "no_output":
        return Observed(has_begun=True, has_ended=True)
    cause = min(map(_cause, _each(error)), key=_PRECEDENCE.index)
    return Observed(has_begun=True, error=describe(error), cause=cause)


def describe(error: BaseException) -> str:
    return "; ".join(map(_describe_one, _each(error)))


def retry_after_s(error: BaseException) -> float:
    """The shortest wait that a provider asked for, or 0."""
    asked_s = (getattr(one, "retry_after", None) for one in _each(error))
    return min(filter(None, asked_s), default=0)


def _each(error: BaseException) -> Iterator[BaseException]:
    """With fallback models, an error holds one for each model that was tried."""
    for inner in getattr(error, "exceptions", ()):
        yield from _each(inner)
    if not hasattr(error, "exceptions"):
        yield error


def _cause(error: BaseException) -> str:
    if isinstance(error, errors.ModelContextWindowExceededError):
        return TOO_LARGE
    if isinstance(error, errors.ModelAPIError) and _TOO_LARGE.search(_provider_message(error)):
        return TOO_LARGE
    if isinstance(error, errors.ModelTimeoutError) and error.phase in ("write", "read"):
        return ""  # The request was paid for, and the task may be why it took so long.
    if known := next((cause for kind, cause in _CAUSES if isinstance(error, kind)), ""):
        return known
    by_status = cause_of_status(
        error.status_code if isinstance(error, errors.ModelHTTPError) else 0
    )
    # The library has found that this 403 is not about the key, as when moderation flags a text.
    return "" if by_status == SIGNED_OUT else by_status


def _describe_one(error: BaseException) -> str:
    if isinstance(error, errors.ModelAPIError):
        what = next((words for kind, words in _DESCRIPTIONS if isinstance(error, kind)), "failed")
        if _cause(error) == TOO_LARGE:
            what = "cannot take so much text"
        return f"the model {error.model_name} {what} ({_provider_message(error)})"
    if isinstance(error, errors.UnexpectedModelBehavior):
        return f"the model's answer was of no use ({error.message.partition('. ')[0]})"
    if isinstance(error, (PostboxError, OverLimit, TimeLimit)):
        return str(error)
    return f"{type(error).__name__}: {error}"


def _provider_message(error: errors.ModelAPIError) -> str:
    if not isinstance(error, errors.ModelHTTPError):
        return error.message
    said = error.body
    for key in ("error", "message"):
        said = said.get(key, said) if isinstance(said, dict) else said
    return f"{error.status_code}: {said}"
