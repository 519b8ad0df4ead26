"""The last status line, kept until something changes.

A client asks for the line every few seconds, so this imports as little as a hook's fast path.
"""

from __future__ import annotations

import os
import time

from postbox import __version__
from postbox.hooks.hook_input import HookInput
from postbox.pulse import Pulse

# Not the client's own input, which is left unread for the user's status line.
_NO_INPUT = b'{"session_id":"","cwd":""}'


class SavedLine:
    """For the client it is a shell script that prints the line, and otherwise the line itself."""

    def __init__(self, *, for_client: bool) -> None:
        self.for_client = for_client
        self.caller = HookInput("StatusLine", _NO_INPUT)
        self._name = "script" if for_client else "line"
        if not self.caller.session:  # Shells have no id, but each folder's have their own line.
            self._name += f".{os.stat(self.caller.folder).st_ino}"
        self._key = os.fsencode(f"{__version__} {os.environ.get('POSTBOX_TENANT', '')}\0")

    def read(self) -> bytes | None:
        """Returns None if it may be out of date."""
        saved = self.caller.read_state(self._name)
        if not (saved and saved.startswith(self._key)):
            return None
        text, _, pulse = saved[len(self._key) :].partition(b"\0")
        try:
            # The client runs a script, so it must not be another user's.
            is_own = os.stat(self.caller.state_path(self._name)).st_uid == os.geteuid()
            is_quiet = Pulse.from_bytes(pulse).is_quiet(time.time_ns() // 1_000_000)
        except (OSError, ValueError):
            return None
        return text if is_own and is_quiet else None

    def write(self, text: bytes, pulse: Pulse) -> None:
        from postbox.hooks import state_files

        state_files.write(self.caller, self._name, self._key + text + b"\0" + pulse.to_bytes())


def show(text: bytes | None) -> int:
    """Returns the exit code, which is 1 if there is no text or it cannot be printed."""
    if text is None:
        return 1
    try:
        while text:
            text = text[os.write(1, text) :]
    except OSError:
        return 1
    return 0


def exit_with_script() -> None:
    """The status line of an installed package calls this, to skip the import of `site`."""
    os._exit(show(SavedLine(for_client=True).read()))
