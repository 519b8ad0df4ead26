"""What each process was told, written down outside the mailbox."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path


class Ledger:
    """Each entry says how many backups and copies had been taken when it was written."""

    def __init__(self, directory: Path, name: str, backups: Callable[[], int]) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._descriptor = os.open(directory / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        self._backups = backups

    def note(self, event: str, **details: object) -> None:
        entry = {"event": event, "backups": self._backups(), **details}
        os.write(self._descriptor, f"{json.dumps(entry)}\n".encode())


def entries(directory: Path) -> Iterator[dict]:
    for path in directory.iterdir():
        # What follows the last line break is a line that SIGKILL cut short.
        yield from map(json.loads, path.read_text().split("\n")[:-1])
