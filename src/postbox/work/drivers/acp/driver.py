"""Drive any agent that speaks the Agent Client Protocol (ACP).

The worker runs `adapter.py`, which talks to the agent and prints these events:

    line         A line for the log, such as output of the agent that is not the protocol.
    begin        The session is open, and the prompt is being sent.
    text         A piece of what the model says. A `thought` is a piece of its reasoning.
    broken_off   The model's answer has broken off, and the agent asks for it again.
    call         A tool call has begun, or more is known of it. A `result` ends it.
    denied       An action was refused.
    tokens       The tokens of one call to the model.
    usage        The agent has counted its usage, and perhaps the session's cost so far.
    progress     Something else has happened, so the run has not stalled.
    end          The agent has ended its turn.
    error        The agent has answered with an error, has exited, or has broken the protocol.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from postbox.model.run import as_usd
from postbox.model.text import one_line
from postbox.runtime import extras, launch
from postbox.work import error_lines
from postbox.work.drivers.driver import EventDriver, RunRequest, shown_call, shown_result
from postbox.work.drivers.gemini import GeminiFiles
from postbox.work.endings import LIMIT, OUTAGE, SIGNED_OUT, cause_of_status

INITIALIZE_LIMIT_S = 60
_ADAPTER = "postbox.work.drivers.acp.adapter"
# The protocol's own error codes. Gemini CLI uses its provider's HTTP status as the code.
_CAUSES = {-32000: SIGNED_OUT, -32003: LIMIT, -32004: OUTAGE}
_STOP_REASONS = {
    "max_tokens": "the model reached its limit of tokens",
    "max_turn_requests": "the agent reached its limit of requests to the model",
    "refusal": "the model refused to go on",
    "cancelled": "the agent cancelled its turn",
}
# Gemini CLI words a failed request as a thought, and a refusal of its own as a tool's failure.
_RETRY = re.compile(r"\[Retry \d+/\d+\] (.*)\. Retrying in \d+s\.\.\.", re.DOTALL)
_LIMIT_WORDS = re.compile("quota|limit", re.IGNORECASE)
_OWN_REFUSAL = re.compile(r'Tool execution for ".*" denied by policy|Path not in workspace')
_MAX_UNSHOWN_LENGTH = 4000


class AcpDriver(EventDriver):
    how_to_sign_in = "start the agent yourself and sign in there, or correct its API key"

    def __init__(self, request: RunRequest) -> None:
        super().__init__(request)
        # Gemini CLI ends its turn normally even if its provider cut the answer off.
        is_gemini = any("gemini" in os.path.basename(word) for word in request.words)
        self._gemini = GeminiFiles(request) if is_gemini else None
        self._answer: list[str] = []
        self._message_id: str | None = None
        self._unshown = ""
        self._earlier_usd: float | None = None
        self._awaits_model, self._is_broken_off, self._has_exited = True, False, False

    @classmethod
    def require_libraries(cls) -> None:
        extras.require("acp", "work --client acp")

    def command(self) -> list[str]:
        request = self.request
        settings = {
            "folder": request.folder,
            "mailbox": request.mailbox,
            "allowed": request.allowed,
            "check": request.check.strip(),
            "session": request.session,
            "initialize_s": INITIALIZE_LIMIT_S,
            "python_path": os.environ.get("PYTHONPATH"),
        }
        python = [sys.executable, "-X", "utf8", "-P"]
        return [*python, "-m", _ADAPTER, json.dumps(settings), *request.words]

    def environment(self) -> dict[str, str]:
        own = {k: v for k, v in launch.own_environment().items() if k == "PYTHONPATH"}
        return own | (self._gemini.telemetry_variables() if self._gemini else {})

    def read_event(self, event: dict[str, Any]) -> str:
        readers: dict[str, Callable[[dict[str, Any]], str]] = {
            "line": lambda event: str(event["text"]),
            "begin": self._read_begin,
            "thought": self._read_thought,
            "broken_off": self._read_broken_off,
            "call": self._read_call,
            "result": self._read_result,
            "denied": self._read_denied,
            "tokens": lambda event: self._add_tokens(event["usage"]),
            "usage": self._read_usage,
            "end": self._read_end,
            "error": self._read_error,
        }
        if event["type"] == "text":
            return self._read_text(event)
        shown = readers[event["type"]](event) if event["type"] in readers else ""
        return shown and "\n".join(filter(None, (self._take_unshown(), shown)))

    def conclude(self, exit_code: int | None) -> bytes:
        rest, seen = super().conclude(exit_code), self.seen
        seen.answer = self._whole_answer()
        if self._has_exited and (last_words := self.stderr.text().splitlines()):
            # Stderr is another pipe, so only now has all of it been read.
            said = [line.strip() for line in reversed(last_words)]
            known = next(filter(error_lines.cause_in, said[:1] if seen.has_begun else said), "")
            seen.error = f"{seen.error}: {known or said[0]}"
            seen.cause = error_lines.cause_in(known) or seen.cause
        if self._gemini and seen.has_ended and seen.answer and not seen.error:
            self._gemini.check_for_cut(seen)
        seen.error = one_line(seen.error, 1000)
        unshown = self._take_unshown()
        return rest + (unshown and f"{unshown}\n").encode(errors="replace")

    def _read_begin(self, event: dict[str, Any]) -> str:
        self.seen.has_begun, self.seen.session = True, event["session"]
        self._earlier_usd = as_usd(event["earlier_usd"])
        return ""

    def _read_text(self, event: dict[str, Any]) -> str:
        self._model_has_answered()
        ended = ""
        if event["message"] and event["message"] != self._message_id:
            self._message_id, self._answer, ended = event["message"], [], self._take_unshown()
        self._answer.append(event["text"])
        # Text comes a few words at a time, and the log takes whole lines.
        self._unshown += event["text"]
        lines, _, rest = self._unshown.rpartition("\n")
        if len(rest) > _MAX_UNSHOWN_LENGTH:
            lines = self._take_unshown()
        elif lines:
            self._unshown = rest
        return "\n".join(filter(None, (ended, lines)))

    def _read_thought(self, event: dict[str, Any]) -> str:
        if not (retry := _RETRY.fullmatch(event["text"])):
            self._model_has_answered()
            return ""
        self.seen.error = one_line(": ".join(_messages_in(retry[1])) or retry[1])
        is_limit = re.search(r"\b429\b", retry[1]) or _LIMIT_WORDS.search(self.seen.error)
        self.seen.cause = LIMIT if is_limit else OUTAGE
        return f"Retrying after an error ({self.seen.error})."

    def _read_broken_off(self, _: dict[str, Any]) -> str:
        self._answer, self._is_broken_off = [], True
        return "The agent asks its model again."

    def _read_call(self, event: dict[str, Any]) -> str:
        if event["is_new"]:
            self._model_has_answered()
            # What the model says before a call is narration, and not its answer.
            self._answer, self._is_broken_off = [], False
        return shown_call(event["tool"], event["subject"] or "(no details)")

    def _read_result(self, event: dict[str, Any]) -> str:
        self._awaits_model = True
        if event["has_failed"] and _OWN_REFUSAL.match(event["text"]):
            self.seen.denied.append(f"{event['tool']}({event['subject'] or event['text']})")
        return shown_result(event["text"] or ("It failed." if event["has_failed"] else ""))

    def _read_denied(self, event: dict[str, Any]) -> str:
        self.seen.denied.append(event["action"])
        return f"Not permitted: {one_line(event['action'])}."

    def _read_usage(self, event: dict[str, Any]) -> str:
        # Gemini CLI sends this once an answer is whole. It ends its turn normally even if none was.
        self._is_broken_off = False
        # The cost is that of the whole session, so it says nothing unless its start is known.
        if (usd := as_usd(event["usd"])) is not None and self._earlier_usd is not None:
            if usd < self._earlier_usd:  # The agent has begun to count from zero again.
                self._earlier_usd = 0.0
            self.seen.cost_usd = round(usd - self._earlier_usd, 9)
        return ""

    def _read_end(self, event: dict[str, Any]) -> str:
        seen, reason = self.seen, event["stop_reason"]
        seen.has_ended, seen.error, seen.cause = True, "", ""
        if not (seen.input_tokens or seen.output_tokens):
            self._add_tokens(event["usage"])
        answer = self._whole_answer()
        if reason != "end_turn":
            seen.error = _STOP_REASONS.get(reason, reason)
        elif answer and self._is_broken_off:
            seen.error = "the model's answer broke off"
        elif cause := error_lines.cause_if_nothing_else(answer):
            # Some agents pass their provider's error on as if the model had said it.
            seen.error, seen.cause, seen.turns = answer, cause, seen.turns - 1
        return seen.error and f"Stopped: {seen.error}"

    def _read_error(self, event: dict[str, Any]) -> str:
        seen = self.seen
        if "code" in event:
            said = _messages_in([event["said"], event["data"]])
            named = (error_lines.cause_in(text.removeprefix("Internal error: ")) for text in said)
            code = event["code"] if isinstance(event["code"], int) else 0
            seen.cause = _CAUSES.get(code) or cause_of_status(code) or next(filter(None, named), "")
            seen.error = f"{event['why']} with error {code}: {': '.join(dict.fromkeys(said))}"
            seen.has_ended = seen.has_begun
        else:
            seen.error, self._has_exited = event["why"], event.get("is_gone", False)
        return f"Stopped: {one_line(seen.error, 1000)}"

    def _model_has_answered(self) -> None:
        """ACP does not mark a model's turns. One is taken to begin after each tool's result."""
        self.seen.turns += self._awaits_model
        self._awaits_model, self.seen.error, self.seen.cause = False, "", ""

    def _add_tokens(self, usage: object) -> str:
        stated = usage if isinstance(usage, dict) else {}
        counts = {key: value for key, value in stated.items() if type(value) is int and value > 0}
        output = counts.get("outputTokens", 0)
        self.seen.output_tokens += output
        # Some agents count cached tokens only in the total.
        rest = counts.get("totalTokens", 0) - output if output else 0
        self.seen.input_tokens += max(counts.get("inputTokens", 0), rest)
        return ""

    def _whole_answer(self) -> str:
        # An agent in JavaScript may split a character between two pieces, as two UTF-16 halves.
        halves = "".join(self._answer).encode("utf-16", "surrogatepass")
        return halves.decode("utf-16", "replace").strip()

    def _take_unshown(self) -> str:
        text, self._unshown = self._unshown, ""
        return text.rstrip()


def _messages_in(value: object) -> list[str]:
    """The words of an error, which agents often leave inside their provider's JSON."""
    if isinstance(value, list):
        return [text for item in value for text in _messages_in(item)]
    if isinstance(value, dict):
        return _messages_in([value.get(key) for key in ("error", "message", "details")])
    if not isinstance(value, str):
        return []
    try:
        return _messages_in(json.loads(value))
    except (ValueError, RecursionError):
        return [value.strip()]
