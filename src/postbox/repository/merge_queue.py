"""The changes that are on their way to one branch, in order, shared by a repository's workers.

It is only a hint (see `landing/steps.py`), so an entry counts only while its worker touches it.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress

from postbox.config.find import first_line
from postbox.landing.speculation import QueueEntry
from postbox.model.change import commit_id
from postbox.repository.file_lock import FileLock
from postbox.runtime import files

_SILENT_S, _ABANDONED_S = 3, 600


class QueuePlace:
    """One change's place. It is last in the queue when it is made, and keeps that order."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._entry: QueueEntry | None = None
        # Changes join one at a time, or a later one could look before this one's file is there.
        # A worker that was paused with the lock would soon count as silent, so it is not awaited.
        joining = FileLock(f"{directory}/.lock")
        joining.acquire(_SILENT_S)
        try:
            self._name = f"{time.time_ns():020}.{os.urandom(4).hex()}"
            self.publish(QueueEntry())
        finally:
            joining.release()

    def publish(self, entry: QueueEntry) -> None:
        if entry != self._entry:
            files.replace(f"{self._directory}/{self._name}", " ".join(entry).encode())
            self._entry = entry

    def touch(self) -> None:
        with suppress(OSError):
            os.utime(f"{self._directory}/{self._name}")

    def leave(self) -> None:
        files.remove(f"{self._directory}/{self._name}")

    def ahead(self) -> list[QueueEntry]:
        found = []
        for name in sorted(os.listdir(self._directory)):
            path = f"{self._directory}/{name}"
            if name.startswith(".") or name >= self._name:
                continue
            with suppress(FileNotFoundError):
                onto, _, tree = first_line(path).partition(" ")
                silence_s = abs(time.time() - os.stat(path).st_mtime)
                if silence_s < _SILENT_S:
                    found.append(QueueEntry(commit_id(onto), commit_id(tree)))
                elif silence_s > _ABANDONED_S:
                    files.remove(path)
        return found
