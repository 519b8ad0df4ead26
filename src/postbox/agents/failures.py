"""What went wrong in a conversation, and whether it is worth another try."""

from __future__ import annotations

from collections.abc import Iterator

from pydantic_ai import exceptions as errors

from postbox.errors import ConfigError, PostboxError, StorageError

# These are not the task's fault, so the first few do not count as attempts.
_TRANSIENT = (
    errors.ModelRateLimitError,
    errors.ModelQuotaExceededError,
    errors.ModelUnavailableError,
    errors.ModelConnectionError,
    errors.ModelAuthenticationError,
    errors.ModelNotFoundError,
    ConfigError,
    StorageError,
)
_DESCRIPTIONS = (
    (errors.ModelRateLimitError, "is at its rate limit"),
    (errors.ModelQuotaExceededError, "is out of credit"),
    (errors.ModelUnavailableError, "is overloaded or unavailable"),
    ((errors.ModelTimeoutError, errors.ModelRequestTimeout), "did not answer in time"),
    (errors.ModelConnectionError, "could not be reached"),
    (errors.ModelAuthenticationError, "refused the key"),
    (errors.ModelNotFoundError, "is not known to its provider"),
    (errors.ModelContextWindowExceededError, "cannot take so much text"),
)


class OverLimit(Exception):
    """The task has used up its turns or its tokens."""


class TimeLimit(Exception):
    """The conversation has run for longer than the agent's `timeout`."""


_FINAL = (OverLimit, errors.ModelContextWindowExceededError, errors.ContentFilterError)


class ModelFailure:
    """Classifies an error. With fallback models, it has one cause for each model tried."""

    def __init__(self, error: BaseException) -> None:
        self.causes = list(_causes(error))
        self.is_transient = any(map(_is_transient, self.causes))
        self.is_final = all(isinstance(cause, _FINAL) for cause in self.causes)
        self.text = "; ".join(map(_describe, self.causes))
        asked_s = (getattr(cause, "retry_after", None) for cause in self.causes)
        self.retry_after_s: float = min(filter(None, asked_s), default=0)


def _is_transient(error: BaseException) -> bool:
    """A timeout is not transient: the request was paid for, and the task may have caused it."""
    return isinstance(error, _TRANSIENT) and not isinstance(error, errors.ModelTimeoutError)


def _causes(error: BaseException) -> Iterator[BaseException]:
    for inner in getattr(error, "exceptions", ()):
        yield from _causes(inner)
    if not hasattr(error, "exceptions"):
        yield error


def _describe(error: BaseException) -> str:
    if isinstance(error, errors.ModelAPIError):
        what = next((words for kind, words in _DESCRIPTIONS if isinstance(error, kind)), "failed")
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
