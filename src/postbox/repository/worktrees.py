"""Where postbox keeps its worktrees, and how it finds a spare one.

They lie outside the repository, where no tool of the project's scans them. They cannot lie in
`.git` either, because clients let an agent edit nothing there.
"""

from __future__ import annotations

import glob
import itertools
import os
import re
import zlib
from collections.abc import Callable
from typing import TypeVar

from postbox.repository.file_lock import FileLock
from postbox.repository.repository import Repository
from postbox.repository.task_worktree import TaskWorktree
from postbox.repository.worktree import Worktree, WorktreeState, read_state

_Kind = TypeVar("_Kind", bound=Worktree)


class Worktrees:
    """Those of one repository and one mailbox. Agents and checks never share one."""

    def __init__(self, repository: Repository, mailbox: str) -> None:
        self._repository = repository
        project = os.path.basename(repository.common.removesuffix("/.git"))
        name = re.sub(r"[^\w-]", "_", project, flags=re.ASCII)[:40]
        self._directory = f"{_directory_of(mailbox)}/{name}-{_short_hash(repository.common)}"

    def take_for_task(self) -> TaskWorktree:
        return self._take("task", TaskWorktree)

    def take_for_check(self) -> Worktree:
        return self._take("check", Worktree)

    def of_task(self, task_id: str, path: str) -> TaskWorktree | None:
        """`path` is from the task's envelope, so it counts only if the worktree's state agrees."""
        if not re.fullmatch(rf"{re.escape(self._directory)}/task-\d{{1,9}}", path):
            return None
        worktree = TaskWorktree(self._repository, path)
        return worktree if worktree.state.task == task_id else None

    def _take(self, kind: str, make: Callable[[Repository, str], _Kind]) -> _Kind:
        for number in itertools.count(1):
            path = f"{self._directory}/{kind}-{number}"
            if (state := read_state(path)) and not state.task:
                worktree = make(self._repository, path)
                if worktree.acquire():
                    if not worktree.state.task:
                        return worktree
                    worktree.release()
        raise AssertionError


def of_mailbox(mailbox: str) -> dict[str, WorktreeState]:
    """Every worktree that was made for the mailbox's tasks, by its path."""
    found = sorted(glob.glob(f"{glob.escape(_directory_of(mailbox))}/*/*.json"))
    paths = (path.removesuffix(".json") for path in found)
    return {path: state for path in paths if (state := read_state(path))}


def take_slot() -> tuple[int, FileLock]:
    """The lowest number, from 1, that no other job of this user's holds."""
    for number in itertools.count(1):
        if (lock := FileLock(f"{data_directory()}/slots/{number}")).acquire():
            return number, lock
    raise AssertionError


def _directory_of(mailbox: str) -> str:
    return f"{data_directory()}/worktrees/{_short_hash(os.path.realpath(mailbox))}"


def data_directory() -> str:
    home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return os.path.realpath(f"{home}/postbox")


def _short_hash(path: str) -> str:
    return f"{zlib.crc32(os.fsencode(path)):08x}"
