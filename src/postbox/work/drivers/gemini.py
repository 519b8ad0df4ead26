"""Drive Gemini CLI through `--output-format stream-json`.

Its events leave out three things. The status of an error and each retry are read from stderr.
Whether the provider cut the answer off is read from telemetry, which goes to a file of this run.
Where an answer began again after a dropped stream is read from the session's transcript.
"""

from __future__ import annotations

import glob
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from postbox.runtime.json_comments import without_comments
from postbox.work import error_lines
from postbox.work.drivers.driver import EventDriver, RunRequest, shown_call, shown_result
from postbox.work.endings import LIMIT, OUTAGE, UNUSABLE, Observed, cause_of_status
from postbox.work.excerpt import Excerpt

# Gemini's mode for edits also allows web_fetch, and leaving plan mode unattended allows every tool.
# The tools of postbox's MCP server are not limited to this task. A denied tool is hidden from the
# model, and at priority 0 any rule of the user's own comes first.
_POLICY = """\
[[rule]]
toolName = "run_shell_command"
commandPrefix = {allowed}
decision = "allow"
priority = 500

[[rule]]
toolName = ["web_fetch", "enter_plan_mode", "mcp_postbox_*"]
decision = "deny"
priority = 0
modes = ["default", "autoEdit"]
"""
# Gemini also asks its policy about each command within a line, without its redirections. So this
# permits only a line that is one simple command: a rule for a part would permit that part alone.
_CHECK_POLICY = """
[[rule]]
toolName = "run_shell_command"
commandRegex = '{pattern}'
decision = "allow"
priority = 500
"""
_NOT_SIMPLE = re.compile(r"[;&|<>`\n]|\$\(|sh -c")
_MODE_FLAGS = {"--approval-mode", "--approvalMode", "--yolo", "-y"}
_DENIALS = ("policy_violation", "path_not_in_workspace", "sandbox_expansion_required")
_HIDDEN_IF_DENIED = ("run_shell_command", "write_file", "replace", "web_fetch")
_EMPTY_ANSWER = ("The model returned an empty response", "The model returned reasoning thoughts")
_DROPPED = "Model stream ended without a finish reason"
_UNTRUSTED_EXIT = 55
_UNTRUSTED = "it does not trust its folder: add -- --skip-trust, or in gemini trust {folder}"
_FAILURE = re.compile(r"^(Attempt \d+ failed|Error when talking to Gemini API).*", re.MULTILINE)
_STATUS = re.compile(r"(?:failed with status|^  status:|^  code:) (\d{3})\b", re.MULTILINE)
# A file of Gemini's is missing, or is in a shape that is not known.
_UNREADABLE = (OSError, LookupError, TypeError, ValueError, AttributeError)


class GeminiDriver(EventDriver):
    program = "gemini"
    how_to_install = "npm install -g @google/gemini-cli"
    how_to_sign_in = "run gemini and type /auth, or correct GEMINI_API_KEY"

    def __init__(self, request: RunRequest) -> None:
        super().__init__(request)
        self.stderr = Excerpt(8000)  # It must hold a whole error, with its stack frames.
        self._files = GeminiFiles(request)
        self._calls: dict[str, tuple[str, str]] = {}
        self._is_answering = self._was_cancelled = False
        self._unlogged, self._stderr_at_last_answer = "", 0

    @classmethod
    def can_permit(cls, line: str) -> bool:
        return not _NOT_SIMPLE.search(line)

    def command(self) -> list[str]:
        request, policy = self.request, f"{self.request.scratch}/postbox.toml"
        with open(policy, "w", encoding="utf-8") as file:
            file.write(_POLICY.format(allowed=json.dumps(request.allowed, ensure_ascii=False)))
            if request.check:
                file.write(_CHECK_POLICY.format(pattern=_exact_pattern(request.check.strip())))
        words = [self.program, "--output-format", "stream-json"]
        # This flag takes the place of the user's own policies, so they are named again.
        own = [path for paths in self._files.settings("policyPaths") for path in paths]
        for path in (*(own or self._files.matching("policies")), policy):
            words += ["--policy", str(path)]
        if not _MODE_FLAGS & {word.partition("=")[0] for word in request.words}:
            words += ["--approval-mode", "auto_edit"]
        if request.session:
            words += ["--resume", request.session]
        return [*words, *request.words]

    def environment(self) -> dict[str, str]:
        # Otherwise Gemini offers to sign in, and takes a line of the task for the reply.
        return {"NO_BROWSER": "true", **self._files.telemetry_variables()}

    def read_event(self, event: dict[str, Any]) -> str:
        seen, kind = self.seen, event.get("type")
        if kind == "init":
            seen.session, seen.has_begun = str(event["session_id"]), True
        elif kind == "message" and event["role"] == "assistant":
            self._count_turn()
            seen.answer += event["content"]
            self._unlogged += event["content"]  # It comes in pieces that end in mid-word.
        readers = {
            "tool_use": self._read_call,
            "tool_result": self._read_tool_result,
            "error": self._read_error,
            "result": self._read_result,
        }
        if kind not in readers:
            return ""
        text = readers[kind](event)
        said, self._unlogged = self._unlogged.strip(), ""
        return "\n".join(filter(None, (said, text)))

    def conclude(self, exit_code: int | None) -> bytes:
        rest, seen = super().conclude(exit_code), self.seen
        if seen.has_begun:
            self._read_failure(is_stopped=self._was_cancelled or not seen.has_ended)
        elif exit_code == _UNTRUSTED_EXIT:
            # A worktree lies outside the repository, so the person's trust in that does not count.
            folder = re.sub("(?<=/postbox/worktrees)/.*", "", self.request.folder)
            seen.error, seen.cause = _UNTRUSTED.format(folder=folder), UNUSABLE
        elif seen.cause:  # Of several lines about it, the first says what is wrong.
            lines = self.stderr.text().split("\n")
            seen.error = next(filter(error_lines.cause_in, lines), seen.error)
        else:
            # A long usage text follows the line about an unknown flag.
            seen.error = self.stderr.head(2000).partition("\nUsage:")[0] or seen.error
        if not seen.has_ended:
            self._files.add_up_tokens(seen)
        elif seen.answer and not seen.error:
            self._files.check_for_cut(seen)
            with suppress(*_UNREADABLE):
                self._drop_abandoned_text()
        return rest + (f"{self._unlogged}\n".encode(errors="replace") if self._unlogged else b"")

    def _count_turn(self) -> None:
        self.seen.turns += not self._is_answering
        self._is_answering, self._stderr_at_last_answer = True, self.stderr.total_bytes

    def _read_call(self, event: dict[str, Any]) -> str:
        tool, arguments = event["tool_name"], event.get("parameters") or {}
        keys = ("command", "file_path", "pattern", "dir_path", "query")
        named = next((str(arguments[key]) for key in keys if key in arguments), "")
        subject = named or json.dumps(arguments, ensure_ascii=False)
        self._calls[event["tool_id"]] = tool, subject
        self._count_turn()
        self.seen.answer = ""
        return shown_call(tool, subject)

    def _read_tool_result(self, event: dict[str, Any]) -> str:
        tool, subject = self._calls.pop(event["tool_id"], ("a tool", ""))
        error = event.get("error") or {}
        kind, message = error.get("type"), str(error.get("message", ""))
        is_hidden = kind == "tool_not_registered" and tool in _HIDDEN_IF_DENIED
        if kind in _DENIALS or is_hidden or message.startswith("Path not in workspace"):
            self.seen.denied.append(f"{tool}({subject})")
        self._is_answering, self.seen.answer = False, ""
        return shown_result(str(event.get("output") or message))

    def _read_error(self, event: dict[str, Any]) -> str:
        seen, message = self.seen, str(event["message"])
        if message.startswith(_EMPTY_ANSWER):
            self._count_turn()
            seen.answer = ""
        elif event.get("severity") == "error" or message.startswith("Loop detected"):
            seen.error, seen.cause = message, OUTAGE if message.startswith(_DROPPED) else ""
        return message

    def _read_result(self, event: dict[str, Any]) -> str:
        seen, stats, error = self.seen, event.get("stats") or {}, event.get("error") or {}
        seen.has_ended, seen.input_tokens = True, int(stats.get("input_tokens", 0))
        # Gemini's own count of output leaves out the model's thoughts.
        seen.output_tokens = max(0, int(stats.get("total_tokens", 0)) - seen.input_tokens)
        if event.get("status") != "success" and (error or seen.answer):
            seen.error = str(error.get("message") or seen.error or "the result is an error")
            seen.cause = seen.cause or error_lines.cause_in(seen.error)
            self._was_cancelled = error.get("type") == "FatalCancellationError"
        return str(error.get("message", ""))

    def _read_failure(self, *, is_stopped: bool) -> None:
        """Find the cause in the last failed request, unless the model has answered since then."""
        seen, new_bytes = self.seen, self.stderr.total_bytes - self._stderr_at_last_answer
        text = self.stderr.tail(new_bytes) if new_bytes else ""
        failures = list(_FAILURE.finditer(text))
        if seen.cause or not failures or not (is_stopped or seen.error.startswith("[API Error")):
            return
        last = failures[-1]
        status = _STATUS.search(text, last.start())
        if is_stopped:
            seen.error = last[0]
        if status:
            seen.cause = cause_of_status(int(status[1]))
        elif "Suggested retry after" in text[last.start() :] or "quota" in last[0].lower():
            seen.cause = LIMIT
        elif any(failure[1].startswith("Attempt") for failure in failures):
            seen.cause = OUTAGE  # Gemini retries only what may pass, such as a lost connection.

    def _drop_abandoned_text(self) -> None:
        seen, last = self.seen, ""
        for path in self._files.matching(f"tmp/*/chats/session-*{seen.session[:8]}.jsonl"):
            with open(path, "rb") as lines:
                for record in map(json.loads, lines):
                    last = record["content"] if record.get("type") == "gemini" else last
        if last and seen.answer.rstrip().endswith(last):
            seen.answer = last


def _exact_pattern(command: str) -> str:
    """Gemini matches it against the command as JSON, from just after the opening quote."""
    # With the closing quote in it, nothing can follow. Punctuation is given by number, since Gemini
    # drops a pattern that looks like a nested repetition, even if its brackets are escaped.
    text = json.dumps(command, ensure_ascii=False)[1:]
    return re.sub(r"[^\w /=-]", lambda found: f"\\x{{{ord(found[0]):x}}}", text)


class GeminiFiles:
    """Gemini's own files, and the telemetry of one run. It also serves Gemini as an ACP agent."""

    def __init__(self, request: RunRequest) -> None:
        self._home = (os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~")) + "/.gemini"
        self._folder, self._telemetry = request.folder, f"{request.scratch}/telemetry.json"

    def matching(self, pattern: str) -> list[str]:
        return sorted(glob.glob(f"{glob.escape(self._home)}/{pattern}"))

    def settings(self, key: str) -> Iterator[Any]:
        """Yield the value that the user's settings give this key, and then the folder's."""
        for folder in (self._home, f"{self._folder}/.gemini"):
            with suppress(*_UNREADABLE), open(f"{folder}/settings.json", "rb") as file:
                text = file.read().decode("utf-8-sig")
                yield json.loads(without_comments(text))[key]

    def telemetry_variables(self) -> dict[str, str]:
        """Empty if the user has telemetry of their own, which must keep going where it goes."""
        has_own = any(isinstance(t, dict) and t.get("enabled") for t in self.settings("telemetry"))
        if has_own or "GEMINI_TELEMETRY_ENABLED" in os.environ:
            return {}
        return {
            "GEMINI_TELEMETRY_ENABLED": "true",
            "GEMINI_TELEMETRY_TARGET": "local",
            "GEMINI_TELEMETRY_LOG_PROMPTS": "false",
            "GEMINI_TELEMETRY_OUTFILE": self._telemetry,
        }

    def add_up_tokens(self, seen: Observed) -> None:
        with suppress(*_UNREADABLE):
            for response in self._responses():
                seen.input_tokens += response["input_token_count"]
                seen.output_tokens += response["total_token_count"] - response["input_token_count"]

    def check_for_cut(self, seen: Observed) -> None:
        with suppress(*_UNREADABLE):
            responses = [response for response in self._responses() if response["role"] == "main"]
            counts = [response["output_token_count"] for response in responses]
            if cut := set(responses[-1]["finish_reasons"]) - {"stop"}:
                seen.error = f"the provider cut the answer off ({', '.join(sorted(cut))})"
            elif any(counts) and not counts[-1]:
                # After a tool call, Gemini takes a stream that just ends for a whole answer. The
                # only sign is that the count of its tokens never came.
                seen.error, seen.cause = _DROPPED, OUTAGE

    def _responses(self) -> Iterator[dict[str, Any]]:
        """Yield what the telemetry says of each response of a model."""
        record = ""
        with open(self._telemetry, encoding="utf-8") as lines:
            for line in lines:
                record += line
                if line.startswith("}"):  # The file is a series of indented JSON objects.
                    fields, record = json.loads(record).get("attributes", {}), ""
                    if fields.get("event.name") == "gemini_cli.api_response":
                        yield fields
