"""The process of an interactive client: where it runs, and whether it still does."""

from __future__ import annotations

import os

from postbox.runtime.process_table import ProcessRow, processes

_FIELDS = ("started", "machine", "terminal", "pane", "status_file")


class ClientProcess:
    """`pane` is its tmux pane, and `status_file` is where the client says what it is doing."""

    __slots__ = ("machine", "pane", "pid", "started", "status_file", "terminal")

    def __init__(self, fields: dict[str, str]) -> None:
        pid = fields.get("pid", "")
        self.pid = int(pid) if pid.isdecimal() and len(pid) < 10 else 0
        self.started = fields.get("started", "")
        self.machine = fields.get("machine", "")
        self.terminal = fields.get("terminal", "")
        self.pane = fields.get("pane", "")
        self.status_file = fields.get("status_file", "")

    @classmethod
    def find(cls, pid: int, pane: str, status_file: str) -> ClientProcess | None:
        if not (row := processes().row(pid)):
            return None
        values = (row.started, _machine(), _terminal_name(row.terminal), pane, status_file)
        return cls({"pid": str(pid), **dict(zip(_FIELDS, values))})

    def fields(self) -> dict[str, str]:
        return {"pid": str(self.pid), **{key: getattr(self, key) for key in _FIELDS}}

    def is_same_as(self, other: ClientProcess) -> bool:
        return (self.pid, self.started) == (other.pid, other.started)

    def row(self) -> ProcessRow | None:
        """The proof that it runs. The machine's name is no part of it, as a laptop's may change."""
        row = processes().row(self.pid)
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
