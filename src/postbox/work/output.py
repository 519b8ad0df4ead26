"""Read a command's output, and recognise usage limits and a missing interpreter in it."""

from __future__ import annotations

import os
import re

from postbox.model.text import one_line

TRY_LATER = 75  # EX_TEMPFAIL
_TAIL_BYTES = 2000
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# How the last line of Claude Code, Codex or Gemini begins at a usage limit. Only the start of the
# line is matched, so output that merely quotes such a message does not count.
_LIMIT = re.compile(
    r"(?:(?:\[?api )?error: ?|an unexpected critical error occurred: ?)?(?:"
    r"you.ve (?:hit|reached) your .{0,40}limit|you.re out of .{0,20}(?:usage|credits)"
    r"|(?:claude (?:ai )?)?usage limit reached|credit balance is too low|quota exceeded"
    r"|you have exhausted your .{0,20}quota|.{0,60}\b429\b.*(?:limit|quota|too many)"
    r"|request rejected \(429\))",
    re.IGNORECASE,
)
# Once Codex has started work, it prints this last, even after an error.
_TOKEN_COUNT = re.compile(r"\ntokens used:?\s+\d.*\Z")
_JSON_ERROR = re.compile(r'"(?:result|message)": ?"([^"]*)')


def head(path: str, max_bytes: int) -> str:
    with open(path, "rb") as file:
        return _text(file.read(max_bytes))


def tail(path: str) -> str:
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - _TAIL_BYTES))
        return _text(file.read())


def usage_limit(exit_code: int, *tails: str) -> str | None:
    """Return the command's message if it failed because of a usage or rate limit, else None."""
    lines = [_TOKEN_COUNT.sub("", text).rpartition("\n")[2].strip() for text in tails if text]
    said = [*lines, *(m for line in lines if line[-1:] == "}" for m in _JSON_ERROR.findall(line))]
    if limit := next(filter(_LIMIT.match, said), None):
        return one_line(limit, 200)
    if exit_code == TRY_LATER:
        return one_line(lines[0], 200) if lines else f"exit {TRY_LATER}"
    return None


def lacks_interpreter(exit_code: int, errors: str) -> bool:
    """A `#!/usr/bin/env node` script starts even without node, and then `env` fails."""
    return exit_code in (126, 127) and errors.startswith(("env: ", "/usr/bin/env: "))


def _text(data: bytes) -> str:
    return _COLOURS.sub("", data.decode(errors="replace")).strip()
