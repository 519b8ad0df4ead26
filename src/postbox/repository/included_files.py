"""Copy the ignored files that `.worktreeinclude` names, such as `.env`, into a worktree."""

from __future__ import annotations

import os
import shutil

from postbox.repository.repository import Repository
from postbox.runtime import files

_LIST = ".worktreeinclude"


def copy_into(repository: Repository, worktree: str, kept: list[str]) -> bool:
    """Returns whether there are any. `kept` are the folders that still hold an earlier copy.

    The list is the person's own, because a task may have changed its worktree's.
    """
    if not os.path.isfile(f"{repository.top}/{_LIST}"):
        return False
    named = repository.git("ls-files", "-z", "--others", "--ignored", f"--exclude-from={_LIST}")
    ignored = repository.try_git("check-ignore", "-z", "--stdin", stdin=os.fsdecode(named.stdout))
    for path in ignored.entries:
        source, copy = f"{repository.top}/{path}", f"{worktree}/{path}"
        folder = os.path.dirname(copy)
        # A nested clone is listed with a slash. A link in the worktree could lead out of it.
        if path.endswith("/") or os.path.realpath(folder) != folder:
            continue
        if os.path.lexists(copy):
            if not path.startswith(tuple(kept)) or _version(copy) == _version(source):
                continue  # The commit has a file of that name, or the earlier copy is still good.
            files.remove(copy)
        os.makedirs(folder, exist_ok=True)
        shutil.copy2(source, copy, follow_symlinks=False)
    return bool(ignored.entries)


def _version(path: str) -> tuple[int, int]:
    status = os.lstat(path)
    return status.st_size, status.st_mtime_ns
