"""The process of an interactive client: where it runs, and whether it still does."""

from __future__ import annotations

import os

from postbox.runtime.process_table import ProcessRow, processes

_FIELDS = ("started", "machine", "terminal", "pane", "status_file")


class ClientProcess:
    """`pane` is its tmux pane, and `status_file` is where the client says what it is doing.

    A process that `is_shared` may serve several sessions and outlive them, so it vouches for none.
    """

    __slots__ = ("is_shared", "machine", "pane", "pid", "started", "status_file", "terminal")

    def __init__(self, fields: dict[str, str]) -> None:
        pid = fields.get("pid", "")
        self.pid = int(pid) if pid.isdecimal() and len(pid) < 10 else 0
        self.started = fields.get("started", "")
        self.machine = fields.get("machine", "")
        self.terminal = fields.get("terminal", "")
        self.pane = fields.get("pane", "")
        self.status_file = fields.get("status_file", "")
        self.is_shared = bool(fields.get("shared"))

    @classmethod
    def find(cls, pid: int, pane: str, status_file: str) -> ClientProcess | None:
        if not (row := processes().row(pid)):
            return None
        values = (row.started, _machine(), _terminal_name(row.terminal), pane, status_file)
        return cls({"pid": str(pid), **dict(zip(_FIELDS, values))})

    def fields(self) -> dict[str, str]:
        shared = "yes" if self.is_shared else ""
        return {"pid": str(self.pid), "shared": shared, **{k: getattr(self, k) for k in _FIELDS}}

    def is_same_as(self, other: ClientProcess) -> bool:
        return (self.pid, self.started) == (other.pid, other.started)

    def row(self) -> ProcessRow | None:
        """The proof that its session is open. It ignores the host's name, as a laptop's changes."""
        row = None if self.is_shared else processes().row(self.pid)
        return row if row and row.started == self.started else None

    def has_ended(self) -> bool:
        """False in doubt: it may run on another machine, or be hidden by a sandbox."""
        if not self.pid or self.machine != _machine():
            return False
        if row := processes().row(self.pid):
            return row.started != self.started
        try:
            os.kill(self.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


def _machine() -> str:
    """A process id has meaning on one host only, and on Linux in one namespace."""
    namespace = "/proc/self/ns/pid"
    return f"{os.uname().nodename} {os.readlink(namespace) if os.path.islink(namespace) else '-'}"


def _terminal_name(device: int) -> str:
    for directory, prefix in (("/dev/pts", ""), ("/dev", "tty")) if device else ():
        try:
            for name in os.listdir(directory):
                if name.startswith(prefix) and os.lstat(f"{directory}/{name}").st_rdev == device:
                    return f"{directory}/{name}"
        except OSError:
            continue
    return ""
