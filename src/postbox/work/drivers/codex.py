"""Drive Codex through `codex exec --json`.

Its events leave out most refused actions, and state tokens only for the whole session. So when the
run has ended, both are read from the transcript that Codex keeps of the session.
"""

from __future__ import annotations

import glob
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from postbox.work import error_lines
from postbox.work.drivers.driver import EventDriver, RunRequest, shown_call, shown_result
from postbox.work.endings import OUTAGE, TOO_LARGE, cause_of_status

# These are settings and not flags, since Codex refuses a flag that the user gives again.
_SETTINGS = (
    'sandbox_mode="workspace-write"',
    'approval_policy="never"',
    "sandbox_workspace_write.exclude_slash_tmp=true",
    # A login shell may reset the PATH, and then it does not find postbox.
    "allow_login_shell=false",
    # Otherwise Codex waits for the network without end, and the worker cannot say why.
    "features.unbounded_connection_retries=false",
)
_OUR_SERVER = re.compile(rb"^\s*\[mcp_servers\.postbox\]", re.MULTILINE)
# Why Codex exited, without the warnings before that or the usage text or stack frames after it.
_COMPLAINT = re.compile(r"^[Ee]rror: (.*?)(?:\n\s*(?:tip|Usage|Stack backtrace):|\Z)", re.M | re.S)
_RETRY = re.compile(r"Reconnecting\.\.\. [^(]*(?:\((.*)\))?", re.DOTALL)
_STATUS = re.compile(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})\b")
# Codex's own words for a call that it refused to start.
_REJECTION = re.compile(
    r'(?:Script error:\n)?(?:exec_command failed: .{0,40}?Rejected\(\\?"(.*?)\\?"\)'
    r"|((?:patch rejected:|approval policy is |approval request failed).*))"
)
_NEEDS_APPROVAL = re.compile(r"requires approval|user (?:cancelled|rejected) MCP tool call")
# The sandbox itself says nothing. These are the errors that it causes on Linux and on macOS.
_SANDBOX_ERROR = re.compile(r"[:\]] (?:read-only file system|operation not permitted)", re.I)
# A script may print a command's output as JSON, in which the line ends are escaped.
_LINE_END = re.compile(r'\\.|["\x00-\x1f]')


class CodexDriver(EventDriver):
    program = "codex"
    how_to_install = "npm install -g @openai/codex"
    how_to_sign_in = "run codex login, or correct its API key"

    def __init__(self, request: RunRequest) -> None:
        super().__init__(request)
        self._home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
        self._started = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        self._sandbox_errors: list[str] = []
        # A command that succeeded has only quoted such an error, as from a log or a source file.
        self._quoted_errors: set[str] = set()
        self._has_sandbox = True

    def command(self) -> list[str]:
        request, words = self.request, [self.program, "exec"]
        for setting in _SETTINGS:
            words += ["-c", setting]
        if self._has_our_server():
            # Its tools are not limited to this task, and Codex would call them without asking.
            words += ["-c", "mcp_servers.postbox.enabled=false"]
        # The user's settings come later and so they win. A flag of ours ends a list such as `-i`.
        words += [*request.words, "--add-dir", request.mailbox]
        words += [flag for flag in ("--json", "--skip-git-repo-check") if flag not in request.words]
        return [*words, *(("resume", request.session) if request.session else ()), "-"]

    def environment(self) -> dict[str, str]:
        # The sandbox lets commands write to this directory, so it must not be a shared one.
        return {"TMPDIR": self.request.scratch}

    def read_event(self, event: dict[str, Any]) -> str:
        seen, kind = self.seen, event.get("type")
        if kind == "thread.started":
            seen.session, seen.has_begun = str(event["thread_id"]), True
        elif kind == "turn.started":
            seen.has_ended = False
        elif kind in ("item.started", "item.completed"):
            return self._read_item(event["item"], is_complete=kind == "item.completed")
        elif kind == "error":
            self._read_error(str(event["message"]))
            return str(event["message"])
        elif kind == "turn.failed":
            self._read_error(str(event["error"]["message"]))
            seen.has_ended = True
        elif kind == "turn.completed":
            seen.has_ended, seen.error, seen.cause = True, "", ""
            if not self.request.session:
                seen.input_tokens, seen.output_tokens = _tokens(event.get("usage") or {})
        return ""

    def conclude(self, exit_code: int | None) -> bytes:
        rest, seen = super().conclude(exit_code), self.seen
        complaint = _COMPLAINT.search(self.stderr.text())
        if complaint and exit_code and not (seen.has_ended or seen.cause):
            seen.error = complaint[1]
            seen.cause = TOO_LARGE if "input_too_large" in seen.error else ""
        with suppress(OSError, LookupError, TypeError, ValueError, AttributeError):
            self._read_transcript()
        if self._has_sandbox:
            seen.denied += [e for e in self._sandbox_errors if e not in self._quoted_errors]
        log = "".join(f"Not permitted: {action}\n" for action in dict.fromkeys(seen.denied))
        return rest + log.encode(errors="replace")

    def _has_our_server(self) -> bool:
        """Codex refuses to start if it is told to turn off a server that it does not have."""
        with suppress(OSError), open(f"{self._home}/config.toml", "rb") as config:
            is_read = "--ignore-user-config" not in self.request.words
            return is_read and bool(_OUR_SERVER.search(config.read()))
        return False

    def _read_item(self, item: dict[str, Any], *, is_complete: bool) -> str:
        seen, kind = self.seen, item["type"]
        if kind == "error":  # This is only a warning, and it does not come from the model.
            return f"Warning: {item['message']}"
        if kind in ("agent_message", "reasoning"):
            text = seen.answer = str(item["text"]) if kind == "agent_message" else ""
        elif not (call := _shown_call(item)):
            return ""
        elif is_complete:
            return self._read_result(item)
        else:
            text, seen.answer = call, ""
        seen.turns, seen.error, seen.cause = seen.turns or 1, "", ""
        return text

    def _read_result(self, item: dict[str, Any]) -> str:
        output, status = str(item.get("aggregated_output") or ""), item.get("status")
        error = str((item.get("error") or {}).get("message", ""))
        if status == "declined" or _NEEDS_APPROVAL.search(error):
            self.seen.denied.append(item.get("command") or f"{item['server']}.{item['tool']}")
        elif item.get("exit_code") == 0:
            self._quoted_errors.update(_sandbox_errors(output))
        else:
            self._sandbox_errors += _sandbox_errors(output)
        return shown_result(output or error or ("It failed." if status == "failed" else ""))

    def _read_error(self, message: str) -> None:
        retry = _RETRY.fullmatch(message)
        error = self.seen.error = (retry and retry[1]) or message
        status = _STATUS.match(error)
        cause = cause_of_status(int(status[1])) if status else error_lines.cause_in(error)
        self.seen.cause = cause or (OUTAGE if retry and not status else "")

    def _read_transcript(self) -> None:
        seen, usages, ends_in_call = self.seen, [], False
        for kind, record in self._records_of_this_run():
            if kind == "turn_context":
                self._has_sandbox = record.get("permission_profile", {}).get("type") != "disabled"
            elif kind == "token_usage_record":
                usages.append(_tokens(record["usage"]))
            elif kind == "response_item" and record["type"].endswith("_call_output"):
                self._read_output(record["output"])
                ends_in_call = True
            elif kind == "response_item" and record.get("role") == "assistant":
                ends_in_call = False
        if ends_in_call:  # The last text only led up to a call, which may have had no event.
            seen.answer = ""
        if usages:
            seen.turns = len(usages)
            seen.input_tokens, seen.output_tokens = map(sum, zip(*usages))

    def _read_output(self, output: str | list[dict[str, Any]]) -> None:
        for text in [output] if isinstance(output, str) else [p.get("text", "") for p in output]:
            if rejection := _REJECTION.match(text):
                self.seen.denied.append(rejection[1] or rejection[2])
            self._sandbox_errors += _sandbox_errors(text)

    def _records_of_this_run(self) -> Iterator[tuple[str, dict[str, Any]]]:
        if not self.seen.session:
            return
        name = f"rollout-*{self.seen.session}*.jsonl"
        for path in glob.glob(f"{glob.escape(self._home)}/sessions/*/*/*/{name}"):
            with open(path, "rb") as lines:
                for line in lines:
                    try:
                        record = json.loads(line)
                    except ValueError:
                        continue  # A run that was killed may have left half a line.
                    if record["timestamp"] >= self._started:
                        yield record["type"], record["payload"]


def _shown_call(item: dict[str, Any]) -> str:
    """Empty if the item is not a known kind of tool call."""
    kind = item["type"]
    if kind == "command_execution":
        return shown_call("shell", item["command"])
    if kind == "file_change":
        return shown_call("edit", ", ".join(change["path"] for change in item["changes"]))
    if kind == "mcp_tool_call":
        return shown_call(f"{item['server']}.{item['tool']}", item.get("arguments"))
    if kind == "web_search":
        return shown_call("search", item.get("query"))
    return shown_call(item["tool"], item.get("prompt") or "") if kind == "collab_tool_call" else ""


def _sandbox_errors(output: str) -> list[str]:
    return [line.strip() for line in _LINE_END.split(output) if _SANDBOX_ERROR.search(line)]


def _tokens(usage: dict[str, Any]) -> tuple[int, int]:
    return int(usage.get("input_tokens", 0)), int(usage.get("output_tokens", 0))
