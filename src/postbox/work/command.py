"""Run the user's command once, and stop it together with its descendants."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time

_EXIT_WAIT_S = 5
_POLL_S = 0.05


class Run:
    """The streams are files, so neither a full pipe nor a child holding one open can hang it."""

    def __init__(
        self, command: list[str], env: dict[str, str], brief: str, folder: str, cwd: str = ""
    ) -> None:
        """Raises OSError if the command cannot be started."""
        task, self.output, self.errors = (f"{folder}/{n}.txt" for n in ("task", "output", "errors"))
        with open(task, "w", encoding="utf-8") as file:
            file.write(brief)
        with open(task) as stdin, open(self.output, "w") as out, open(self.errors, "w") as err:
            self._process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=out,
                stderr=err,
                env=env,
                cwd=cwd or None,
                start_new_session=True,
            )
        self.ended = threading.Event()
        # Popen.wait(timeout) polls, which would delay every task. A thread can block instead.
        threading.Thread(target=self._reap, daemon=True).start()

    @property
    def exit_code(self) -> int:
        return self._process.returncode

    def printed_bytes(self) -> int:
        return os.path.getsize(self.output) + os.path.getsize(self.errors)

    def stop(self) -> None:
        """Returns once the command and its descendants are gone."""
        pids = {self._process.pid}
        for signum in (signal.SIGTERM, signal.SIGKILL):
            pids = _live_pids(pids, self._process.pid)
            for pid in (-self._process.pid, *pids):
                try:
                    os.kill(pid, signum)
                except (ProcessLookupError, PermissionError):
                    continue
            deadline = time.monotonic() + _EXIT_WAIT_S
            while (pids := _live_pids(pids, self._process.pid)) and time.monotonic() < deadline:
                time.sleep(_POLL_S)
            if not pids and self.ended.wait(max(0, deadline - time.monotonic())):
                return

    def _reap(self) -> None:
        self._process.wait()
        self.ended.set()


def _live_pids(known: set[int], group: int) -> set[int]:
    """Return the live pids in `known` or `group`, and their descendants, in whatever group."""
    columns = ("-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=")
    table = subprocess.run(["ps", "-A", *columns], capture_output=True, text=True).stdout
    rows = [
        (int(pid), int(parent), int(its_group))
        for pid, parent, its_group, state in map(str.split, table.splitlines())
        if not state.startswith("Z")
    ]
    found = {pid for pid, _, its_group in rows if pid in known or its_group == group}
    while children := {pid for pid, parent, _ in rows if parent in found} - found:
        found |= children
    return found
