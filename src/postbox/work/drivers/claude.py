"""Drive Claude Code through `claude -p`, with stream-json in both directions."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from typing import Any

from postbox.model.run import as_usd
from postbox.model.text import one_line
from postbox.work import error_lines
from postbox.work.drivers.driver import EventDriver, RunRequest, shown_call, shown_result
from postbox.work.endings import LIMIT, OUTAGE, OVER_BUDGET, SIGNED_OUT, UNUSABLE, cause_of_status

# Claude Code's own names for the causes of an API error.
_CAUSES = {
    "authentication_failed": SIGNED_OUT,
    "oauth_org_not_allowed": SIGNED_OUT,
    "billing_error": LIMIT,
    "rate_limit": LIMIT,
    "overloaded": OUTAGE,
    "server_error": OUTAGE,
}
# A call of a tool that the user has turned off is not listed as a denial.
_DISABLED = re.compile(r"\A<tool_use_error>.{0,200} is disabled for this session")
_INPUT_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_COST_AT_START, _COST_SO_FAR = "cost-at-start", "cost-so-far"
_NO_BACKGROUND = "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"
_DOLLARS = re.compile(r"\$(\d{1,9}\.\d+)")
# A permission rule cannot name every line exactly: it takes `*` for a wildcard, and does not match
# a pipeline as a whole. A hook sees the line as it is, and the user's own denials still come first.
_CHECK_HOOK = """\
import json, sys

call = json.load(sys.stdin.buffer)["tool_input"]
if call["command"].strip(" \\t\\n") == {check!a} and not call.get("dangerouslyDisableSandbox"):
    decision = dict(hookEventName="PreToolUse", permissionDecision="allow")
    json.dump(dict(hookSpecificOutput=decision), sys.stdout)
"""


class ClaudeDriver(EventDriver):
    program, budget_flag, keeps_input_open = "claude", "--max-budget-usd", True
    how_to_install = "npm install -g @anthropic-ai/claude-code"
    how_to_sign_in = "run claude and type /login, or correct ANTHROPIC_API_KEY"
    how_to_permit = "a flag such as: -- --allowedTools 'Bash(make:*)'"

    def __init__(self, request: RunRequest) -> None:
        super().__init__(request)
        self._last_message_id = self._api_cause = ""
        self._is_in_turn = True
        self._background: set[str] = set()
        self._calls: dict[str, str] = {}
        """Each tool call that has no result yet, in words, by its id."""
        # The cost that Claude Code states is that of the whole session, with its earlier runs.
        self._earlier_usd = self._exact_usd = 0.0
        if request.session:
            self._ask_cost(_COST_AT_START)

    def command(self) -> list[str]:
        request = self.request
        words = [self.program, "-p", "--verbose", "--permission-mode", "acceptEdits"]
        words += ["--input-format", "stream-json", "--output-format", "stream-json"]
        if request.check:
            words += ["--plugin-dir", _write_check_plugin(request)]
        words += ["--allowedTools", ",".join(f"Bash({prefix}:*)" for prefix in request.allowed)]
        if request.session:
            words += ["--resume", request.session]
        if request.cap_usd:
            words += [self.budget_flag, f"{request.cap_usd:.6f}"]
        return [*words, *request.words]

    def environment(self) -> dict[str, str]:
        # A run ends with the answer. Claude Code would move a slow command to the background, and
        # its model would then answer that it is waiting.
        return {} if _NO_BACKGROUND in os.environ else {_NO_BACKGROUND: "1"}

    def tell(self, text: str) -> None:
        # Without `client_composed`, an `@path` in the text attaches that file, wherever it is.
        message = {"role": "user", "content": text}
        self._send({"type": "user", "message": message, "client_composed": True})

    def read_event(self, event: dict[str, Any]) -> str:
        readers = {
            "system": self._read_system,
            "assistant": self._read_assistant,
            "user": self._read_tool_results,
            "control_response": self._read_cost,
            "result": self._read_result,
        }
        try:
            return readers[event["type"]](event) if event.get("type") in readers else ""
        finally:
            # Work in the background wakes the session for another turn when it has finished.
            self.seen.has_ended = not (self._is_in_turn or self._background)

    def _read_system(self, event: dict[str, Any]) -> str:
        seen, subtype = self.seen, event.get("subtype")
        if subtype == "init":  # It is sent again for each turn that follows a result.
            seen.session, seen.has_begun, self._is_in_turn = str(event["session_id"]), True, True
        elif subtype == "api_retry":
            status = event.get("error_status")
            seen.error = f"{status or 'no connection'}: {event.get('error')}"
            seen.cause = cause_of_status(status) or OUTAGE
            return f"Retrying after an error ({seen.error})."
        elif subtype == "permission_denied":
            # The result lists the denials too, but a run that is stopped has no result.
            action = self._calls.get(event["tool_use_id"], str(event.get("tool_name")))
            seen.denied.append(action)
            return f"Not permitted: {one_line(action)}"
        elif subtype == "task_started" and not event.get("ambient"):
            self._background.add(event["task_id"])
        elif subtype == "task_notification":
            self._background.discard(event["task_id"])
        return ""

    def _read_assistant(self, event: dict[str, Any]) -> str:
        seen, message = self.seen, event["message"]
        if event.get("error"):  # The client words an API error as if the model had said it.
            self._api_cause = _CAUSES.get(event["error"], "")
        elif message["id"] != self._last_message_id:  # Each block of a message is an event.
            self._last_message_id, self._api_cause = message["id"], ""
            seen.turns, seen.error, seen.cause = seen.turns + 1, "", ""
            # The result has the exact cost, but a run that is killed has no result.
            self._ask_cost(_COST_SO_FAR)
        for block in message["content"]:
            if block.get("type") == "tool_use":
                self._calls[block["id"]] = _action(block["name"], block.get("input"))
        return "\n".join(filter(None, map(_shown_block, message["content"])))

    def _read_tool_results(self, event: dict[str, Any]) -> str:
        content = event["message"]["content"]
        results = [b for b in content if isinstance(b, dict) and b.get("type") == "tool_result"]
        for result in results:
            action = self._calls.pop(result["tool_use_id"], "a tool")
            if result.get("is_error") and _DISABLED.search(_text_of(result.get("content"))):
                self.seen.denied.append(action)
            self._ask_cost(_COST_SO_FAR)
        return "\n".join(filter(None, (shown_result(_text_of(b.get("content"))) for b in results)))

    def _read_cost(self, event: dict[str, Any]) -> str:
        response = event["response"]
        if stated := _DOLLARS.search(response.get("response", {}).get("text", "")):
            if response["request_id"] == _COST_AT_START:
                self._earlier_usd = float(stated[1])
            elif not self.seen.has_ended:
                self.seen.cost_usd = max(self._exact_usd, float(stated[1]) - self._earlier_usd)
        return ""

    def _read_result(self, event: dict[str, Any]) -> str:
        seen, text = self.seen, str(event.get("result") or "")
        seen.denied += denied_actions(event)
        errors = "; ".join(map(str, event.get("errors") or ()))
        if is_error_result(event):
            seen.error = text or errors or str(event.get("subtype"))
            seen.cause = self._cause_of(event)
        else:
            seen.error = seen.cause = ""
            # A message that comes late gets a turn of its own, which must not replace the answer.
            seen.answer = "\n\n".join(filter(None, (seen.answer, text)))
        self._is_in_turn = False
        self._read_usage(event)
        return errors

    def _cause_of(self, result: dict[str, Any]) -> str:
        if result.get("subtype") == "error_max_budget_usd":
            return OVER_BUDGET
        if is_blocked(result):
            return UNUSABLE
        if not result.get("is_error"):
            return ""
        by_status = cause_of_status(result.get("api_error_status"))
        return self._api_cause or by_status or error_lines.cause_in(self.seen.error)

    def _read_usage(self, result: dict[str, Any]) -> None:
        seen, recent = self.seen, result.get("model_usage_since_last_result")
        usages = (result.get("modelUsage", {}) if recent is None else recent).values()
        if recent is None:  # An older version states only the totals so far.
            seen.input_tokens = seen.output_tokens = 0
            self._exact_usd = (as_usd(result.get("total_cost_usd")) or 0) - self._earlier_usd
        else:
            self._exact_usd += sum(as_usd(usage.get("costUSD")) or 0 for usage in usages)
        for usage in usages:
            seen.input_tokens += sum(int(usage.get(key, 0)) for key in _INPUT_TOKENS)
            seen.output_tokens += int(usage.get("outputTokens", 0))
        # After a crash the result states no cost, and the last one that was stated holds.
        seen.cost_usd = round(max(self._exact_usd, 0), 9) or seen.cost_usd or 0.0

    def _ask_cost(self, request_id: str) -> None:
        request = {"subtype": "get_session_cost"}
        self._send({"type": "control_request", "request_id": request_id, "request": request})

    def _send(self, event: dict[str, Any]) -> None:
        self.unsent += json.dumps(event) + "\n"


def _write_check_plugin(request: RunRequest) -> str:
    """Return the folder of a plugin whose only part is the hook that permits the check.

    A hook in `--settings` would be lost if the user gave that flag too. One that is answered over
    stdin would block every command in the turn that a late message gets, when stdin is closed.
    """
    plugin = f"{request.scratch}/plugin"
    command = shlex.join([sys.executable, "-I", "-S", f"{plugin}/permit.py"])
    hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}
    os.makedirs(f"{plugin}/.claude-plugin", exist_ok=True)
    with open(f"{plugin}/.claude-plugin/plugin.json", "w", encoding="ascii") as file:
        json.dump({"name": "postbox-check", "hooks": {"PreToolUse": [hook]}}, file)
    with open(f"{plugin}/permit.py", "w", encoding="ascii") as file:
        file.write(_CHECK_HOOK.format(check=request.check.strip()))
    return plugin


def is_error_result(result: dict[str, Any]) -> bool:
    is_cut_off = result.get("stop_reason") in ("max_tokens", "refusal")
    is_error = result.get("is_error") or str(result.get("subtype")).startswith("error")
    return bool(is_error or is_cut_off or is_blocked(result))


def is_blocked(result: dict[str, Any]) -> bool:
    """Whether a hook kept the prompt from the model. Claude Code calls that a success."""
    return bool(result.get("prompt_ending")) and result.get("num_turns") == 0


def denied_actions(result: dict[str, Any]) -> list[str]:
    denials = result.get("permission_denials")
    return [
        _action(denial.get("tool_name"), denial.get("tool_input"))
        for denial in (denials if isinstance(denials, list) else ())
        if isinstance(denial, dict)
    ]


def _action(tool: object, tool_input: object) -> str:
    return f"{tool}({one_line(_subject_of(tool_input))})"


def _subject_of(tool_input: object) -> str:
    """The argument that says most about a tool call."""
    arguments = tool_input if isinstance(tool_input, dict) else {}
    keys = ("command", "file_path", "pattern", "url", "description")
    named = next((arguments[key] for key in keys if key in arguments), None)
    return json.dumps(arguments, ensure_ascii=False) if named is None else str(named)


def _shown_block(block: dict[str, Any]) -> str:
    if block.get("type") == "tool_use":
        return shown_call(block["name"], _subject_of(block.get("input")))
    return str(block["text"]) if block.get("type") == "text" else ""


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(str(block.get("text", "")) for block in content)
    return str(content or "")
