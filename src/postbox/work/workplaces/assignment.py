"""Find, make or rebuild the worktree of the task that a job holds."""

from __future__ import annotations

import os

from postbox.errors import GitError
from postbox.model.change import CodeChange
from postbox.model.text import listed, one_line
from postbox.repository.repository import Commit
from postbox.repository.task_worktree import TaskWorktree, work_on_branch
from postbox.work.held_task import CannotRun, HeldTask
from postbox.work.workplaces.checker import set_up
from postbox.work.workplaces.project import Project

# How long a worker that has just lost the task may take to let go of its worktree.
_HANDOVER_S = 3
_MAX_NAMED = 20
_WORK_SO_FAR = "The task's work so far\n"


class WorktreeAssignment:
    """`worktree` is None until the job holds one."""

    def __init__(self, held: HeldTask, project: Project, change: CodeChange) -> None:
        self._held, self._project, self._repository = held, project, project.repository
        self._earlier = project.worktrees.of_task(held.id, change.text("folder"))
        self._earlier_branch = change.text("branch")
        self.worktree: TaskWorktree | None = None

    @property
    def has_files(self) -> bool:
        """Whether the files that the agent left are still there."""
        return bool(self._earlier and os.path.isdir(self._earlier.path))

    def close(self) -> None:
        if self.worktree:
            self.worktree.release()

    def reopen(self) -> TaskWorktree | None:
        """The task's own worktree, unless it is damaged or a paused worker still holds it."""
        earlier = self._earlier
        if not self.worktree and earlier and earlier.acquire(_HANDOVER_S):
            if earlier.is_intact and earlier.state.task == self._held.id:
                self.worktree = earlier
                earlier.recover()
            else:
                earlier.release()
        return self.worktree

    def open(self, tip: Commit) -> TaskWorktree:
        """The task's own worktree, or else a new one with a copy of its work."""
        if worktree := self.reopen():
            return worktree
        if self._earlier:
            saved = self._earlier.saved_work(tip)
        else:
            saved = work_on_branch(self._repository, self._held.id, self._earlier_branch, tip)
        base = saved[1] if saved else tip
        worktree = self.worktree = self._project.worktrees.take_for_task()
        worktree.begin(self._held.id, base)
        if failure := set_up(self._held, worktree, base):
            raise CannotRun(failure.summary, "Correct --setup")
        if saved and saved[0] != base.tree:
            worktree.replace_files(
                self._repository.scratch_commit(saved[0], base, _WORK_SO_FAR), base
            )
        worktree.assign(self._held.id, sync=self._project.is_durable)
        return worktree

    def catch_up(self, worktree: TaskWorktree, tip: Commit) -> str:
        """Put the task's work on top of the tip. Returns what its agent must be told of that."""
        if worktree.state.base == tip.id:
            return ""
        repository, taken = self._repository, worktree.snapshot(tip)
        work = repository.scratch_commit(taken.tree, taken.base, _WORK_SO_FAR)
        worktree.save_on_branch(work, taken.base)  # Its reflog then has the work as it was.
        tree, conflicts = repository.merge(work, taken.base, tip.tree)
        is_empty = tree == tip.tree
        merged = tip if is_empty else repository.scratch_commit(tree, tip, _WORK_SO_FAR)
        self.replace_files(worktree, merged, tip)
        if is_empty:
            return ""
        told = f"{self._project.branch.title} has moved on, and your work is now on top of it."
        if conflicts:
            told += (
                f" The two conflict in: {named(conflicts)}. Edit each so that both changes are "
                "kept, and remove its conflict markers. The first side is yours, and a file "
                "without markers is your version."
            )
        return told

    def replace_files(self, worktree: TaskWorktree, commit: Commit, base: Commit) -> None:
        self._held.keep_lease()  # A person who has taken the task over may be editing them.
        self._held.raise_if_interrupted()
        worktree.replace_files(commit, base)

    def free(self, tip: Commit, landed: Commit | None, *, keep_ignored: bool) -> bool:
        """Make the worktree spare, unless it holds work that `tip` lacks. Returns if none is left.

        `landed` is a commit of its files that `tip` is known to hold.
        """
        try:
            if not (worktree := self.reopen()):
                return not self.has_files
            head = worktree.head()
            is_known = landed and head == landed and not worktree.unsaved_paths()
            if not is_known and worktree.has_work_beyond(tip):
                return False
            if keep_ignored and worktree.unsaved_paths(with_ignored=True):
                return False
            worktree.free(head or tip)
        except (GitError, OSError):
            return False  # The task must be reported all the same, and `doctor` lists what is left.
        return True


def named(paths: list[str]) -> str:
    shown = [one_line(os.fsencode(path).decode(errors="replace")) for path in paths[:_MAX_NAMED]]
    return listed([*shown, f"{len(paths) - len(shown)} more"] if paths[_MAX_NAMED:] else shown)
