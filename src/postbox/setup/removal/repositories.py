"""Remove what workers made for git repositories, unless it may hold work that has not landed."""

from __future__ import annotations

import glob
import os
from shlex import join

from postbox.config.find import ancestors, common_directory, git_directory
from postbox.model.names import short_id
from postbox.repository import leftovers, worktrees
from postbox.repository.file_lock import FileLock
from postbox.repository.task_worktree import BRANCH_PREFIX
from postbox.repository.worktree import WorktreeState, read_state
from postbox.runtime import files, git
from postbox.setup.removal.inventory import Inventory


def remove(inventory: Inventory, folders: list[str]) -> None:
    """The data directory may also hold mailboxes, since `doctor` advises moving them there."""
    top = worktrees.data_directory()
    projects = sorted(glob.glob(f"{glob.escape(top)}/worktrees/*/*"))
    names = sorted(name for one in projects for name in glob.glob(f"{glob.escape(one)}/*-[0-9]*"))
    paths = (name.removesuffix(".json").removesuffix(".lock") for name in names)
    states = {path: read_state(path) for path in paths}
    known = [state for state in states.values() if state]
    for path, state in states.items():
        with inventory.trying(path):
            _remove_worktree(inventory, path, state)
    # A worktree's branch has been removed or listed with it.
    settled = {s.branch for path, s in states.items() if s and (not s.task or os.path.isdir(path))}
    for common in _repositories([*folders, *(state.checkout for state in known)]):
        if os.path.isdir(hints := f"{common}/postbox"):
            inventory.delete(hints, "the workers' locks and hints")
        with inventory.trying(common):
            _list_branches(inventory, common, settled)
    inventory.delete(f"{top}/slots", "the workers' locks")
    inventory.prune(*projects, *map(os.path.dirname, projects), f"{top}/worktrees", top)


def is_any_at_work() -> bool:
    """Whether a worker of this user's is running a task."""
    top = glob.escape(worktrees.data_directory())
    for path in (*glob.glob(f"{top}/slots/*"), *glob.glob(f"{top}/worktrees/*/*/*.lock")):
        if not (lock := FileLock(path)).acquire():
            return True
        lock.release()
    return False


def _remove_worktree(inventory: Inventory, path: str, state: WorktreeState | None) -> None:
    records = [f"{path}.json", f"{path}.lock"]
    if state and not state.task:
        if inventory.apply and not leftovers.remove(path, state):
            inventory.fail(path, f"A worker has just taken {path}. Stop it.")
            return
        inventory.removed(path, "a spare worktree")
    elif state and not os.path.isdir(path):
        inventory.removed(records[0], "the record of a worktree that is gone")
    else:
        commands = [["rm", "-rf", path, *records]]
        if state and os.path.isdir(state.checkout):
            in_checkout = ["git", "-C", state.checkout]
            commands.append([*in_checkout, "worktree", "remove", "--force", path])
            commands += [[*in_checkout, "branch", "-D", state.branch]] if state.branch else []
        whose = f"the worktree of {short_id(state.task)}" if state else "a worktree"
        what = f"{whose}, which may hold work that has not landed"
        inventory.leave(path, what, " && ".join(map(join, commands)))
        return
    for record in records if inventory.apply else ():
        files.remove(record)


def _repositories(folders: list[str]) -> list[str]:
    """The directory that each repository's worktrees share."""
    nearest = (next(filter(None, map(git_directory, ancestors(f))), "") for f in folders if f)
    found = (os.path.realpath(common_directory(one)) for one in nearest if one)
    return list(dict.fromkeys(filter(os.path.isdir, found)))


def _list_branches(inventory: Inventory, common: str, settled: set[str]) -> None:
    asked = ["for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{BRANCH_PREFIX}"]
    for branch in git.run(asked, common).text.split():
        if branch not in settled:
            what = f"the branch {branch}, which may hold work that has not landed"
            inventory.leave(common, what, join(["git", "-C", common, "branch", "-D", branch]))
