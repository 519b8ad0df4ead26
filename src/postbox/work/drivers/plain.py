"""Drive any command. It is judged by its exit code and its last line."""

from __future__ import annotations

import json
import os
import re
from typing import Any

from postbox.config.clients import CLIENTS
from postbox.work import error_lines
from postbox.work.drivers.claude import denied_actions, is_blocked, is_error_result
from postbox.work.drivers.driver import MAX_EVENT_BYTES, Driver, RunRequest
from postbox.work.endings import LIMIT, UNUSABLE, cause_of_status

_TRY_LATER = 75  # EX_TEMPFAIL
# Codex prints these last, even after an error: if it is stopped, and once it has started work.
_FOOTER = re.compile(r"(?:\nturn interrupted)?(?:\ntokens used:?\s+\d.*)?\Z")
_JSON_ERROR = re.compile(r'"(?:result|message)": ?"([^"]*)')


def client_in(command: list[str]) -> str:
    """The name of the client that a plain command starts, if it does."""
    name = os.path.basename(command[0])
    return name if any(client.name == name for client in CLIENTS) else ""


class PlainDriver(Driver):
    def __init__(self, request: RunRequest) -> None:
        super().__init__(request)
        self._last_line, self._is_in_line = bytearray(), False
        self._stderr_bytes_before_it = 0

    def command(self) -> list[str]:
        return self.request.words

    def read(self, data: bytes) -> bytes:
        _, line_break, last = data.rstrip().rpartition(b"\n")
        if last and (line_break or not self._is_in_line):
            self._last_line.clear()
        self._last_line += last[: MAX_EVENT_BYTES - len(self._last_line)]
        self._is_in_line = b"\n" not in data[len(data.rstrip()) :]
        self._stderr_bytes_before_it = self.stderr.total_bytes
        return data

    def has_closed(self) -> bool:
        # A script that goes on to print to stderr has more to do than the client that it ran.
        is_silent_since = self.stderr.total_bytes == self._stderr_bytes_before_it
        return is_silent_since and bool(self._closing_result())

    def conclude(self, exit_code: int | None) -> bytes:
        seen, result = self.seen, self._closing_result()
        seen.has_begun, seen.has_ended = True, exit_code is not None or bool(result)
        seen.answer = self.stdout.text()
        seen.needs_answer = bool(client_in(self.request.words))
        if result:
            self._read_result(result)
        # A client that waits for the network is stopped by a timeout, and its last line says why.
        if exit_code or not seen.has_ended:
            self._read_failure(exit_code)
        elif exit_code == 0 and not result:
            # A wrapper script may have lost the exit code.
            output = seen.answer or self.stderr.text()
            if cause := error_lines.cause_if_nothing_else(output):
                seen.error, seen.cause = output, cause
        return b""

    def _closing_result(self) -> dict[str, Any]:
        """The last line, if it is the JSON with which a client ends a run."""
        line = self._last_line.decode(errors="replace").strip()
        try:
            result = json.loads(line) if line[:1] == "{" else {}
        except (ValueError, RecursionError):
            return {}
        is_closing = result.get("type") == "result" and result.keys() & {"subtype", "is_error"}
        return result if is_closing else {}

    def _read_result(self, result: dict[str, Any]) -> None:
        seen, said = self.seen, str(result.get("result") or "")
        seen.denied = denied_actions(result)
        if is_error_result(result):
            status = result.get("api_error_status")
            seen.cause = UNUSABLE if is_blocked(result) else cause_of_status(status)
            seen.cause = seen.cause or error_lines.cause_in(said)
            seen.error = said if seen.cause else "the command's result is an error"
        elif "result" in result and not said.strip():
            seen.answer, seen.needs_answer = "", True

    def _read_failure(self, exit_code: int | None) -> None:
        seen, errors = self.seen, self.stderr.text()
        tails = filter(None, (errors, self.stdout.tail()))
        lines = [_FOOTER.sub("", text).rpartition("\n")[2].strip() for text in tails]
        in_json = (said for line in lines if line[-1:] == "}" for said in _JSON_ERROR.findall(line))
        if known := next(filter(error_lines.cause_in, (*lines, *in_json)), ""):
            seen.error, seen.cause = known, error_lines.cause_in(known)
        elif exit_code == _TRY_LATER:
            seen.error, seen.cause = lines[0] if lines else f"exit {_TRY_LATER}", LIMIT
        elif exit_code in (126, 127) and errors.startswith(("env: ", "/usr/bin/env: ")):
            # A `#!/usr/bin/env node` script starts even without node, and then `env` fails.
            seen.error, seen.cause = errors, UNUSABLE
        elif exit_code and not seen.cause:
            how = f"exited with {exit_code}"
            if exit_code < 0:
                how = f"was ended by signal {-exit_code}"
            seen.error = f"the command {how}"
