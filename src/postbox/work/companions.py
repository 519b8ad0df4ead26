"""Two small processes that run beside a worker. Each reads a pipe, and so notices its death."""

from __future__ import annotations

import shutil
import subprocess
import time
from contextlib import suppress

from postbox.runtime import launch

_KEEP_AWAKE_COMMANDS = (
    ["caffeinate", "-i"],
    ["systemd-inhibit", "--what=idle", "--who=postbox", "--why=A task is running"],
)
# Without this pause between tasks, each quick task would start a process of its own.
_LINGER_S = 10


class Watchdog:
    """If the worker is killed, this runs `postbox sweep`, which ends the runs that it left."""

    def __init__(self, mailbox: str, tenant: str | None) -> None:
        sweep = [*launch.own_command(), "sweep", f"--dir={mailbox}"]
        sweep += [f"--tenant={tenant}"] if tenant else []
        self._process = _start(["/bin/sh", "-c", 'read -r _ || exec "$@"', "sh", *sweep])

    def dismiss(self) -> None:
        _end(self._process, b"\n")


class KeepAwake:
    """Keeps the machine from idle sleep, where the system has a command for that."""

    def __init__(self) -> None:
        self._command = next((c for c in _KEEP_AWAKE_COMMANDS if shutil.which(c[0])), None)
        self._process: subprocess.Popen[bytes] | None = None
        self._busy_at = 0.0

    def update(self, *, is_busy: bool) -> None:
        if is_busy:
            self._busy_at = time.monotonic()
            self._process = self._process or (
                _start([*self._command, "cat"]) if self._command else None
            )
        elif time.monotonic() - self._busy_at > _LINGER_S:
            self.dismiss()

    def dismiss(self) -> None:
        _end(self._process, b"")
        self._process = None


def _start(words: list[str]) -> subprocess.Popen[bytes] | None:
    """None if it cannot be started. The worker is of use without it."""
    with suppress(OSError):
        return subprocess.Popen(
            words,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=launch.own_environment(),
            start_new_session=True,
        )
    return None


def _end(process: subprocess.Popen[bytes] | None, last_input: bytes) -> None:
    if process:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(last_input, timeout=1)
