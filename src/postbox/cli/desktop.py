"""Desktop notifications. A burst is merged into one, and the text is never run as code."""

from __future__ import annotations

import html
import shutil
import subprocess

from postbox.errors import PostboxError
from postbox.model.text import one_line
from postbox.runtime import macos

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_GATHER_S, _MIN_INTERVAL_S, _TIMEOUT_S = 1.0, 5.0, 5.0
_MAX_LINES = 4


class Desktop:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._program = "osascript" if macos.is_macos() else "notify-send"
        if not shutil.which(self._program):
            fix = "Install it (on Debian and Ubuntu, apt install libnotify-bin), or drop --notify."
            raise PostboxError(f"--notify needs {self._program}, which is not on the PATH", fix)
        self._waiting: list[str] = []
        self._due_s = 0.0
        self._problem = ""

    def add(self, lines: list[str], now_s: float) -> None:
        if lines and not self._waiting:
            self._due_s = max(self._due_s, now_s + _GATHER_S)
        self._waiting += lines

    def flush(self, now_s: float) -> None:
        if not self._waiting or now_s < self._due_s:
            return
        lines, self._waiting, self._due_s = self._waiting, [], now_s + _MIN_INTERVAL_S
        title = f"postbox: {len(lines)} updates" if lines[1:] else "postbox"
        shown = [one_line(line, 120) for line in lines[:_MAX_LINES]]
        shown += [f"…and {len(lines) - _MAX_LINES} more"] if lines[_MAX_LINES:] else []
        problem = _run(self._command(title, "\n".join(shown)))
        if problem and problem != self._problem:
            self._warn(f"{self._program} showed no notification ({problem}); is a desktop running?")
        self._problem = problem

    def _command(self, title: str, body: str) -> list[str]:
        if self._program == "osascript":
            return macos.notification_command(title, body)
        # notify-send reads backslashes as escapes, and desktops read the body as markup.
        body = html.escape(body, quote=False).replace("\\", "\\\\")
        return ["notify-send", "--app-name=postbox", "--", title, body]


def _run(command: list[str]) -> str:
    """Returns what went wrong, or "" on success."""
    try:
        ran = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        return "it did not answer"
    except OSError as error:
        return str(error.strerror)
    stderr = one_line(ran.stderr.decode(errors="replace"))
    return stderr or f"exit {ran.returncode}" if ran.returncode else ""
