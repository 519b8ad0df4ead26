"""What people do to a mailbox that is in use: back it up, restore it, copy it and move it."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from races.storm.crew import BACKUPS, KEYED, MOVES, Scene

from postbox.runtime.process_table import processes

_WORK = (*(f"{d}/*" for d in ("ready", "claimed", "review", "done", ".moving")), KEYED)


class Accidents:
    """A backup is of one instant, as a snapshot is, with each process wherever it had got to."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._board = scene, scene.board
        self._backup = scene.outside / "backup"
        self._ledger = scene.ledger("accidents")

    def back_up(self) -> None:
        shutil.rmtree(self._backup, ignore_errors=True)
        self._snapshot(self._backup)
        self._note_interrupted_keys(self._backup)

    def unpack(self) -> None:
        """Unpack the backup over the mailbox, without `.tmp`, as the manual advises."""
        with _everyone_stopped():
            self._note_undone(removes=False)
            unpack = 'tar -C "$0" --exclude ./.tmp -c . | tar -C "$1" -x --warning=no-timestamp'
            subprocess.run(["sh", "-c", unpack, self._backup, self._scene.mailbox], check=True)

    def replace(self) -> None:
        """Delete the mailbox, and put the backup in its place."""
        with _everyone_stopped():
            self._note_undone(removes=True)
            shutil.rmtree(self._scene.mailbox)
            subprocess.run(["cp", "-a", self._backup, self._scene.mailbox], check=True)

    def copy(self) -> Path:
        self._snapshot(copy := self._scene.outside / f"copy{self._board[BACKUPS] + 1}")
        return copy

    def move(self) -> None:
        """Nobody is stopped for it, and the crew goes on using the old name until it is told."""
        moved = self._scene.mailbox.rename(self._scene.place(self._board[MOVES] + 1))
        time.sleep(0.1)
        self._note_interrupted_keys(moved)
        self._board[MOVES] += 1

    def _snapshot(self, destination: Path) -> None:
        with _everyone_stopped():
            subprocess.run(["cp", "-a", self._scene.mailbox, destination], check=True)
            self._board[BACKUPS] += 1

    def _note_interrupted_keys(self, mailbox: Path) -> None:
        """Such a task waits for its send to be repeated, but its sender got an answer elsewhere."""
        for path in mailbox.glob(KEYED):
            self._ledger.note("key interrupted", name=path.name)

    def _note_undone(self, *, removes: bool) -> None:
        """Write down each file that the restore itself destroys. Nothing else may be missed."""
        mailbox = self._scene.mailbox
        for path in (path for pattern in (*_WORK, "refused/*/*") for path in mailbox.glob(pattern)):
            name, text = path.relative_to(mailbox), path.read_text()
            saved = self._backup / name
            if saved.read_text() != text if saved.exists() else removes:
                self._ledger.note("undone", name=str(name), text=text)


@contextmanager
def _everyone_stopped() -> Iterator[None]:
    """Stop the storm's processes, down to the landers' children, and then let them go on."""
    assert os.getpid() == 1, "only in the storm's own namespace is every process the storm's"
    table, stopped = processes(), set()
    while running := [
        pid
        for pid in table.pids()
        if pid != 1 and pid not in stopped and (row := table.row(pid)) and not row.is_stopped
    ]:
        for pid in running:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        stopped.update(running)
    while any(map(_is_running, Path("/proc").glob("[0-9]*/task/*/stat"))):
        time.sleep(0.001)
    try:
        yield
    finally:
        for pid in stopped:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def _is_running(stat: Path) -> bool:
    """A thread ends its system call before it stops."""
    with suppress(OSError):
        return stat.parent.name != "1" and stat.read_text().rpartition(") ")[2][0] in "RS"
    return False
