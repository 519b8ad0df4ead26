"""One run of a hook: its event, session and folder, and the state files kept between runs."""

from __future__ import annotations

import os

from postbox.runtime.files import cache_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The state file that holds each event's pulse. Events that check the same things share one.
# hooks/hook.sh repeats this table.
PULSE_OF = {
    "SessionStart": "prompt",
    "UserPromptSubmit": "prompt",
    "PostToolUse": "tool",
    "PostToolUseFailure": "tool",
    "PreToolUse": "edit",
    "Stop": "stop",
}


class HookInput:
    def __init__(self, event: str, payload: bytes) -> None:
        self.payload = payload
        self._parsed: dict[str, Any] | None = None
        self.event = event or self.text("hook_event_name")
        environment = os.environ
        self.client_session = self.text("session_id") or environment.get("CLAUDE_CODE_SESSION_ID")
        # This repeats `clients.chosen_session`, as the fast path cannot afford to import it.
        name = environment.get("POSTBOX_SESSION")
        taker, _, taken = environment.get("POSTBOX_SESSION_TAKEN_BY", "").partition("/")
        is_inherited = taken == name and taker != self.client_session
        self.session = name if name and not is_inherited else self.client_session
        # Not the working directory: the model's `cd` must not change who the session is.
        self.folder = environment.get("CLAUDE_PROJECT_DIR") or self.text("cwd") or os.getcwd()

    def text(self, key: str) -> str:
        """A top-level string. Simple ones are sliced out, since importing json is too slow."""
        head, found, tail = self.payload.partition(b'"%s":' % key.encode())
        if found and head.count(b"{") == 1:
            opening, _, rest = tail.partition(b'"')
            value, closed, _ = rest.partition(b'"')
            if closed and not opening.strip() and b"\\" not in value:
                return value.decode(errors="replace")
        value_there = self.value(key)
        return value_there if isinstance(value_there, str) else ""

    def value(self, key: str) -> object:
        if self._parsed is None:
            import json

            try:
                parsed = json.loads(self.payload)
            except (ValueError, RecursionError):
                parsed = None
            self._parsed = parsed if isinstance(parsed, dict) else {}
        return self._parsed.get(key)

    def state_path(self, name: str, session: str | None = None) -> str:
        session = (session or self.session or "")[:128].replace("/", "_").replace("\0", "_")
        return f"{cache_folder()}/sessions/{session}.{name}"

    def read_state(self, name: str) -> bytes | None:
        """Returns None unless the file is complete, and is for this same folder and mailbox."""
        try:
            descriptor = os.open(self.state_path(name), os.O_RDONLY)
        except OSError:
            return None
        try:
            data = os.read(descriptor, 1 << 20)
        finally:
            os.close(descriptor)
        heading = self.heading()
        return data[len(heading) : -1] if data.startswith(heading) and data[-1:] == b"\n" else None

    def heading(self) -> bytes:
        return os.fsencode(f"{self.folder}\0{os.environ.get('POSTBOX_DIR', '')}\0")
