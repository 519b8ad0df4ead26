"""An agent's memory: its exchange with the model over this task, and the thread's earlier ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)

from postbox.model.names import ID_LENGTH

if TYPE_CHECKING:
    from postbox.store.memory import Memory

# Of earlier exchanges, as they are stored. It leaves any model room for the task itself.
_MAX_RECALLED_BYTES = 200_000
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


@dataclass
class Dialogue:
    """`files` are those to attach to the answer: each name with its text, or else its path."""

    messages: list[ModelMessage] = field(default_factory=list)
    answer: str | None = None
    files: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def responses(self) -> list[ModelResponse]:
        return [message for message in self.messages if isinstance(message, ModelResponse)]

    @property
    def tokens(self) -> int:
        return sum(response.usage.total_tokens for response in self.responses)

    def in_brief(self) -> Dialogue:
        said = TextPart(self.answer or "(That was a task of its own, and it has no answer yet.)")
        return Dialogue([*self.messages[:1], ModelResponse([said])])


_FORMAT = TypeAdapter(Dialogue)


class Transcript:
    def __init__(self, memory: Memory, most_messages: int, warn: Callable[[str], None]) -> None:
        self._memory, self._warn = memory, warn
        self.round = memory.round
        self.recalled = [m for earlier in [*self._recall(most_messages)][::-1] for m in earlier]
        self.own = self._read(memory.own)

    def keep(self, messages: list[ModelMessage]) -> None:
        """Take all of a run's messages, and remember those that are this task's."""
        # By its responses, as a run may merge requests.
        recalled = sum(isinstance(message, ModelResponse) for message in self.recalled)
        ends = [n for n, message in enumerate(messages, 1) if isinstance(message, ModelResponse)]
        self.own.messages = [
            replace(message, instructions=None) if isinstance(message, ModelRequest) else message
            for message in messages[ends[recalled - 1] if recalled else 0 :]
        ]

    def save(self) -> None:
        self._memory.write(_FORMAT.dump_json(self.own).decode())

    def usage(self) -> dict[str, Any]:
        """Of the whole task, in all its rounds."""
        task_id = self._memory.own[:ID_LENGTH]
        rounds = [self._read(name) for name in self._memory.earlier() if name.startswith(task_id)]
        responses = [r for exchange in (*rounds, self.own) for r in exchange.responses]
        return {
            "requests": len(responses),
            **{kind: sum(getattr(r.usage, kind) for r in responses) for kind in _TOKENS},
            "models": list(dict.fromkeys(r.model_name for r in responses if r.model_name)),
        }

    def _recall(self, messages_left: int) -> Iterator[list[ModelMessage]]:
        """The latest first: whole if it fits, or else its question and answer."""
        bytes_left = _MAX_RECALLED_BYTES
        for whole in map(self._read, self._memory.earlier()):
            if not whole.messages:
                continue
            for exchange in ([whole] if whole.answer else []) + [whole.in_brief()]:
                size = len(_FORMAT.dump_json(exchange))
                if len(exchange.messages) <= messages_left and size <= bytes_left:
                    break
            else:
                return
            messages_left, bytes_left = messages_left - len(exchange.messages), bytes_left - size
            yield exchange.messages

    def _read(self, name: str) -> Dialogue:
        try:
            exchange = _FORMAT.validate_json(self._memory.read(name) or "{}")
        except ValidationError:
            self._warn(f"the memory {name} cannot be read; the agent goes on without it")
            return Dialogue()
        for message in exchange.messages:
            if isinstance(message, ModelRequest):
                message.parts = list(filter(_is_plain, message.parts))
        return exchange


def _is_plain(part: ModelRequestPart) -> bool:
    """A mailbox may be anyone's work: it gives no instruction, and names no URL to fetch."""
    if isinstance(part, (UserPromptPart, ToolReturnPart)):
        return isinstance(part.content, str)
    return not isinstance(part, SystemPromptPart)
