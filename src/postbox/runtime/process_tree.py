"""End a command together with everything that it started.

A process belongs to a command if it is in the command's process group, if its environment has the
command's marker, or if it descends from such a process. The marker finds a server that has left
both its group and its parent, as one does that an agent starts with `&`.
"""

from __future__ import annotations

import os
import signal
import time

from postbox.runtime.launch import RUN_MARKER
from postbox.runtime.process_table import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_EXIT_WAIT_S, _POLL_S = 5, 0.05


def marker(token: str) -> dict[str, str]:
    """The token is in the variable's name, so that a nested command keeps the outer marker."""
    return {RUN_MARKER + token: "1"}


def start_time(pid: int) -> str:
    """Empty if the process has ended."""
    row = processes().row(pid)
    return row.started if row else ""


def end(token: str, group: int | None, wait: Callable[[float], None] = time.sleep) -> bool:
    """Send SIGTERM, and SIGKILL five seconds later. Returns whether every process is gone."""
    tree = _Tree(token, group)
    # Look before the first signal, because a parent's death hides its descendants.
    pids = tree.live_pids()
    for signum in (signal.SIGTERM, signal.SIGKILL):
        deadline, signalled = time.monotonic() + _EXIT_WAIT_S, set[int]()
        while pids and time.monotonic() < deadline:
            for pid in pids:
                if pid not in signalled:
                    _signal(pid, signum)
            signalled.update(pids)
            wait(_POLL_S)
            pids = tree.live_pids()
    return not pids


class _Tree:
    def __init__(self, token: str, group: int | None) -> None:
        self._marker, self._group = f"{RUN_MARKER}{token}=".encode(), group
        self._known: set[tuple[int, str]] = set()

    def live_pids(self) -> list[int]:
        """The ids to signal. A negative one stands for the whole process group.

        Parents come first, since a shell whose child dies would go on to its next command.
        """
        table = processes()
        rows = [row for pid in table.pids() if pid != os.getpid() and (row := table.row(pid))]
        if not rows:  # A sandbox hides the table, so only the group can be reached.
            return [-self._group] if self._group and _signal(-self._group, 0) else []
        found = {
            row.pid
            for row in rows
            if row.group == self._group
            or (row.pid, row.started) in self._known
            or self._marker in table.environment(row.pid)
        }
        while children := {row.pid for row in rows if row.parent in found} - found:
            found |= children
        self._known = {(row.pid, row.started) for row in rows if row.pid in found}
        ordered, rest = list[int](), [row for row in rows if row.pid in found]
        while rest:
            waiting = {row.pid for row in rest}
            ordered += [row.pid for row in rest if row.parent not in waiting]
            rest = [row for row in rest if row.parent in waiting]
        return ordered


def _signal(pid: int, signum: int) -> bool:
    try:
        os.kill(pid, signum)
    except (ProcessLookupError, PermissionError):
        return False
    return True
