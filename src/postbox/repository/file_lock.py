"""Locks that the system frees when their process dies.

A paused process keeps its locks, so nothing here waits without a limit.
"""

from __future__ import annotations

import fcntl
import os
import time

_POLL_S = 0.01


class FileLock:
    def __init__(self, path: str) -> None:
        self._path = path
        self.descriptors: list[int] = []
        """Empty unless the lock is held. A child that inherits them keeps it held."""

    def acquire(self, wait_s: float = 0) -> bool:
        os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + wait_s
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    os.close(descriptor)
                    return False
                time.sleep(_POLL_S)
            except OSError:
                os.close(descriptor)
                raise
            else:
                self.descriptors = [descriptor]
                return True

    def release(self) -> None:
        while self.descriptors:
            descriptor = self.descriptors.pop()
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # A daemon may have inherited it.
            os.close(descriptor)
