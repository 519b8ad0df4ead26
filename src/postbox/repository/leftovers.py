"""Remove a worktree of postbox's, whether or not its repository is still there."""

from __future__ import annotations

import os

from postbox.repository.file_lock import FileLock
from postbox.repository.worktree import WorktreeState, read_state, remove_tree
from postbox.runtime import files, git


def is_in_use(path: str) -> bool:
    lock = FileLock(f"{path}.lock")
    is_free = lock.acquire()
    lock.release()
    return not is_free


def remove(path: str, state: WorktreeState) -> bool:
    """With its branch. Returns False if a worker has taken it since `state` was read."""
    lock = FileLock(f"{path}.lock")
    try:
        if not lock.acquire() or read_state(path) != state:
            return False
        remove_tree(path)
        if os.path.isdir(state.checkout):
            git.run(["worktree", "remove", "--force", "--force", path], state.checkout)
            if state.branch:
                git.run(["branch", "--quiet", "-D", state.branch], state.checkout)
        files.remove(f"{path}.json")
        return True
    finally:
        lock.release()
