"""What a worker needs to know of the program that it runs.

A driver serves one run. It gives the command line and the input, and turns the output into an
`Observed` and a readable log. It starts no process and decides no ending.
"""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from postbox.work import error_lines
from postbox.work.endings import UNUSABLE, Observed
from postbox.work.excerpt import Excerpt

# A longer line is skipped. Events that long hold a tool's result, such as an image.
MAX_EVENT_BYTES = 4 << 20
_MAX_SHOWN_LINES, _MAX_SHOWN_LENGTH = 20, 2000


@dataclass(frozen=True)
class RunRequest:
    prompt: str
    words: list[str]
    """What the user put after `--`: more flags for a client, or else the command."""
    folder: str
    mailbox: str
    allowed: list[str]
    """The shell commands that the agent may run, each with any further arguments."""
    session: str
    """The client's session to resume, if any."""
    cap_usd: float | None
    scratch: str
    """A directory for the driver's own files, which is deleted after the run."""
    max_answer_bytes: int
    check: str = ""
    """The worker's check, as a line for a shell. The agent may run it too, exactly as it is."""


class Driver(ABC):
    program: ClassVar[str] = ""
    """The client's command. If it is empty, the command is the first of the user's words."""
    how_to_install: ClassVar[str] = ""
    how_to_sign_in: ClassVar[str] = ""
    how_to_permit: ClassVar[str] = "a flag of the client's after --"
    budget_flag: ClassVar[str] = ""
    """The flag that caps a run's cost. Only a client that has one can keep to a budget."""
    keeps_input_open: ClassVar[bool] = False
    """Whether `tell` works until the program's closing event, and not only before it starts."""

    def __init__(self, request: RunRequest) -> None:
        self.request, self.seen = request, Observed()
        self.stdout, self.stderr = Excerpt(request.max_answer_bytes), Excerpt()
        self.takes_input = self.keeps_input_open
        self.unsent = ""
        """Text for the program's stdin, which the worker takes from here."""

    @classmethod  # noqa: B027
    def require_libraries(cls) -> None:
        """Raises MissingExtra. It is called once, before any task is claimed."""

    @classmethod
    def can_permit(cls, line: str) -> bool:
        """Whether the client can let its agent run this line for a shell, and nothing wider."""
        return True

    @abstractmethod
    def command(self) -> list[str]:
        """Raises OSError if a file that the command needs cannot be written."""

    def environment(self) -> dict[str, str]:
        """Variables to add to the worker's own."""
        return {}

    def tell(self, text: str) -> None:
        """Pass the prompt or a later message to the agent, as text that triggers nothing."""
        self.unsent += text

    @abstractmethod
    def read(self, data: bytes) -> bytes:
        """Take the next piece of stdout. Returns what to add to the log."""

    def has_closed(self) -> bool:
        """Whether the program has given its result, and has only to exit."""
        return self.seen.has_ended

    @abstractmethod
    def conclude(self, exit_code: int | None) -> bytes:
        """Complete `seen`, and return the rest of the log. None means that it was stopped."""


class EventDriver(Driver):
    """For a client that prints one JSON object per line."""

    def __init__(self, request: RunRequest) -> None:
        super().__init__(request)
        self._line, self._is_too_long = bytearray(), False

    @abstractmethod
    def read_event(self, event: dict[str, Any]) -> str:
        """Update `seen`, and return the text for the log. An unknown event must change nothing."""

    def read(self, data: bytes) -> bytes:
        *whole, rest = data.split(b"\n")
        log = []
        for end in whole:
            self._extend_line(end)
            log.append(self._take_line())
        self._extend_line(rest)
        return b"".join(log)

    def conclude(self, exit_code: int | None) -> bytes:
        rest, seen = self._take_line(), self.seen
        if not (seen.has_ended or seen.error):
            # What a client says before its first event, or as it crashes, is plain text.
            text = self.stderr.text() or ("" if seen.has_begun else self.stdout.tail())
            lines = [line.strip() for line in text.split("\n")]
            known = next((line for line in reversed(lines) if error_lines.cause_in(line)), "")
            if not seen.has_begun:
                seen.error, seen.cause = known or text, error_lines.cause_in(known)
            elif exit_code and known == lines[-1]:
                seen.error, seen.cause = known, error_lines.cause_in(known)
            elif exit_code == 0:
                seen.error, seen.cause = "it sent no closing event; update it and postbox", UNUSABLE
        return rest

    def _extend_line(self, data: bytes) -> None:
        room = MAX_EVENT_BYTES - len(self._line)
        self._is_too_long |= len(data) > room
        self._line += data[:room]

    def _take_line(self) -> bytes:
        line, self._line = bytes(self._line), bytearray()
        if self._is_too_long:
            self._is_too_long = False
            return line[:_MAX_SHOWN_LENGTH] + b" [postbox cut the rest of this line]\n"
        if not line.strip():
            return b""
        try:
            event = json.loads(line) if line.lstrip()[:1] == b"{" else None
            text = "" if event is None else self.read_event(event)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            event = None  # It is not JSON, or it is a known event in a shape that is not known.
        if event is None or not (text or self.seen.has_begun):
            return line + b"\n"
        return f"{text}\n".encode(errors="replace") if text else b""


def shown_call(tool: str, detail: object) -> str:
    """A tool call, for the log."""
    text = detail if isinstance(detail, str) else json.dumps(detail, ensure_ascii=False)
    return f"> {tool}: {_shortened(text)}"


def shown_result(text: str) -> str:
    """A tool's result, for the log."""
    return f"  {_shortened(text)}" if text.strip() else ""


def _shortened(text: str) -> str:
    text = text.strip()
    kept = "\n".join(text[:_MAX_SHOWN_LENGTH].split("\n")[:_MAX_SHOWN_LINES])
    rest = f" [and {len(text) - len(kept)} more characters]" if kept != text else ""
    return kept.replace("\n", "\n  ") + rest
