"""Read the system's table of processes.

This does not run `ps`, because slim images lack it and macOS sandboxes refuse to start it.
"""

from __future__ import annotations

import os

from postbox.runtime import macos


class ProcessRow:
    """A live process. `started` tells it from a later process with the same id.

    `terminal` is the device number of its controlling terminal, or 0 if it has none.
    """

    __slots__ = ("group", "is_stopped", "parent", "pid", "started", "terminal")

    def __init__(
        self, pid: int, parent: int, group: int, started: str, terminal: int, is_stopped: bool
    ) -> None:
        self.pid, self.parent, self.group, self.started = pid, parent, group, started
        self.terminal, self.is_stopped = terminal, is_stopped


class LinuxProcesses:
    def __init__(self) -> None:
        # A start time counts from the boot, so it could recur after a restart.
        self._boot = _read("/proc/sys/kernel/random/boot_id").decode().strip()

    def pids(self) -> list[int]:
        names = os.listdir("/proc") if os.access("/proc", os.R_OK) else []
        return [int(name) for name in names if name.isdecimal()]

    def row(self, pid: int) -> ProcessRow | None:
        # The fields follow the program's name, which may itself hold spaces and brackets.
        fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].decode().split()
        if not fields or fields[0] in "ZX":
            return None
        parent, group, _, terminal = map(int, fields[1:5])
        started = f"{self._boot}/{fields[19]}"
        return ProcessRow(pid, parent, group, started, terminal, fields[0] == "T")

    def environment(self, pid: int) -> bytes:
        return _read(f"/proc/{pid}/environ")


class MacProcesses:
    """`library` is the system's C library. Tests pass their own."""

    # From <sys/proc_info.h>: of `struct proc_bsdinfo`, the status, parent, group, terminal (-1
    # for none) and start time.
    _BSD_INFO, _BSD_INFO_LAYOUT, _STOPPED, _ZOMBIE = 3, "=4xI8xI80xI4xi8xQQ", 4, 5
    # From <sys/sysctl.h>: CTL_KERN and KERN_PROCARGS2.
    _ARGUMENTS = (1, 49)
    _MAX_PIDS, _MAX_ARGUMENT_BYTES = 100_000, 1 << 20

    def __init__(self, library: object = None) -> None:
        import ctypes

        self._library: ctypes.CDLL = library or ctypes.CDLL(None)  # type: ignore[assignment]

    def pids(self) -> list[int]:
        import ctypes

        pids = (ctypes.c_int * self._MAX_PIDS)()
        return list(pids[: max(0, self._library.proc_listallpids(pids, ctypes.sizeof(pids)))])

    def row(self, pid: int) -> ProcessRow | None:
        import ctypes
        import struct

        size = struct.calcsize(self._BSD_INFO_LAYOUT)
        info = ctypes.create_string_buffer(size)
        if self._library.proc_pidinfo(pid, self._BSD_INFO, ctypes.c_uint64(0), info, size) != size:
            return None
        status, parent, group, terminal, *started = struct.unpack(self._BSD_INFO_LAYOUT, info.raw)
        if status == self._ZOMBIE:
            return None
        is_stopped = status == self._STOPPED
        return ProcessRow(pid, parent, group, str(started), max(terminal, 0), is_stopped)

    def environment(self, pid: int) -> bytes:
        import ctypes

        name, size = (ctypes.c_int * 3)(*self._ARGUMENTS, pid), self._MAX_ARGUMENT_BYTES
        data, length = ctypes.create_string_buffer(size), ctypes.c_size_t(size)
        failed = self._library.sysctl(name, 3, data, ctypes.pointer(length), None, None)
        return b"" if failed else ctypes.string_at(data, length.value)


def processes() -> LinuxProcesses | MacProcesses:
    """A process that has ended, or that may not be inspected, has no row and no environment."""
    return MacProcesses() if macos.is_macos() else LinuxProcesses()


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""
