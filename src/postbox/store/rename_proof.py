"""Test that a disk's rename has the three properties that the commit protocol relies on."""

from __future__ import annotations

import errno
import threading
from concurrent.futures import ThreadPoolExecutor

from postbox.store.disk import Disk

RACERS, ROUNDS = 8, 25
_OLD, _NEW = b"old" * 1000, b"new" * 2000
_TIMEOUT_SECONDS = 30


def find_fault(disk: Disk, directory: str) -> str | None:
    """Describe how rename misbehaved in that directory, if it did. Leaves no files behind."""
    trial = _Trial(disk, directory)
    try:
        with ThreadPoolExecutor(RACERS) as pool:
            for _ in range(ROUNDS):
                if fault := trial.take(pool) or trial.replace(pool):
                    return fault
        return trial.take_directory()
    finally:
        trial.clear()


class _Trial:
    """The threads really do race, because each system call releases the interpreter's lock."""

    def __init__(self, disk: Disk, directory: str) -> None:
        self._disk = disk
        self._directory = directory
        self._files: list[str] = []
        self._directories: list[str] = []

    def take(self, pool: ThreadPoolExecutor) -> str | None:
        source, start = self._file(_OLD), threading.Barrier(RACERS, timeout=_TIMEOUT_SECONDS)
        goals = [self._name(self._files) for _ in range(RACERS)]

        def grab(goal: str) -> bool:
            start.wait()
            try:
                self._disk.rename(source, goal)
            except FileNotFoundError:
                return False
            return True

        winners = sum(pool.map(grab, goals))
        copies = sum(map(self._disk.exists, (source, *goals)))
        if (winners, copies) != (1, 1):
            return f"of {RACERS} renames of one file {winners} succeeded, and left {copies} files"
        return None

    def replace(self, pool: ThreadPoolExecutor) -> str | None:
        source, goal = self._file(_NEW), self._file(_OLD)
        renaming = pool.submit(self._disk.rename, source, goal)
        while True:
            over = renaming.done()
            if over:
                renaming.result()
            try:
                seen = self._disk.read(goal, len(_NEW))
            except FileNotFoundError:
                return "a file vanished while another was renamed onto it"
            if seen != _NEW and (over or seen != _OLD):
                return "a reader saw half of a rename"
            if over:
                return None

    def take_directory(self) -> str | None:
        first, second = self._name(self._directories), self._name(self._directories)
        for directory in (first, second):
            self._disk.make_directory(directory)
            self._disk.create(f"{directory}/{self._disk.new_token()}")
        try:
            self._disk.rename(first, second)
        except OSError as error:
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                return None
            return f"a directory cannot be renamed ({error.strerror})"
        return "a directory was renamed onto one that was not empty"

    def clear(self) -> None:
        for path in filter(self._disk.exists, self._files):
            self._disk.unlink(path)
        for directory in filter(self._disk.exists, self._directories):
            for name in self._disk.names(directory):
                self._disk.unlink(f"{directory}/{name}")
            self._disk.remove_directory(directory)

    def _file(self, data: bytes) -> str:
        path = self._name(self._files)
        self._disk.create(path, data)
        return path

    def _name(self, among: list[str]) -> str:
        # Named like any staged file, so a sweep clears what a killed trial leaves.
        among.append(f"{self._directory}/{self._disk.new_token()}")
        return among[-1]
