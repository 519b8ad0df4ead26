"""The worktree that holds one task's work: save that work on its branch, and bring it up to date.

Each branch belongs to one worktree, and only the holder of that worktree's lock writes to it. So a
worker that was paused past its lease can change nothing that the task's next worker relies on.
"""

from __future__ import annotations

import os
import re
import tempfile
from functools import partial

from postbox.config import git as git_files
from postbox.config.find import git_directory
from postbox.model.names import short_id
from postbox.repository import snapshot
from postbox.repository.repository import Commit, Repository, succeeded
from postbox.repository.snapshot import Snapshot
from postbox.repository.worktree import Worktree

BRANCH_PREFIX = "postbox-task/"


class TaskWorktree(Worktree):
    @property
    def head_ref(self) -> str:
        """Empty if HEAD is detached."""
        return git_files.head_of(self.path, git_directory(self.path) or "")

    @property
    def _is_on_branch(self) -> bool:
        return self.head_ref == f"refs/heads/{self.state.branch}"

    def has_committed_to(self, ref: str) -> bool:
        """Whether the last thing that was done here is a commit on that branch."""
        if self.head_ref != ref:
            return False
        last = self.try_git(
            "log", "--walk-reflogs", "-1", "--no-show-signature", "--format=%gs", "HEAD", "--"
        )
        return last.text.startswith(("commit", "cherry-pick", "revert"))

    def begin(self, task_id: str, base: Commit) -> None:
        """Choose the task's branch. Until `assign`, a crash leaves the worktree spare."""
        self.delete_branch(base)
        self.state.branch, self.state.base = _new_branch(task_id), base.id
        self.save()

    def assign(self, task_id: str, *, sync: bool) -> None:
        self.state.task = task_id
        self.save(sync=sync)

    def free(self, stay_at: Commit) -> None:
        self.delete_branch(stay_at)
        self.state.task = ""
        self.save()

    def recover(self) -> None:
        self.clear_interrupted_git()
        if self.state.updating_to:
            self.replace_files(
                *map(self.repository.require, (self.state.updating_to, self.state.base))
            )
        os.makedirs(self.folder, exist_ok=True)

    def head(self) -> Commit | None:
        """None if the agent has left HEAD on a branch with no commit."""
        known = git_files.commit_of(self.repository.common, self.head_ref) if self.head_ref else ""
        found = known or self.try_git("rev-parse", "--quiet", "--verify", "HEAD").text
        return self.repository.resolve(found) if found else None

    def branch_tip(self) -> Commit | None:
        return self.repository.resolve(f"refs/heads/{self.state.branch}")

    def snapshot(self, tip: Commit) -> Snapshot:
        """What is in the worktree, wherever the agent has left HEAD."""
        self.recover()
        base = self._base_of(self.head(), tip)
        return snapshot.take(self.try_git, self.path, base, self.state.prepared)

    def snapshot_from_outside(self, tip: Commit) -> Snapshot:
        """The same, with no lock and no change to the worktree, which need not be intact."""
        head = self.head() if self.is_intact else self.branch_tip()
        base = self._base_of(head, tip)
        with tempfile.TemporaryDirectory(prefix="postbox-index-") as scratch:
            variables = {"GIT_DIR": self.repository.common, "GIT_WORK_TREE": self.path}
            git = partial(
                self.try_git, variables={**variables, "GIT_INDEX_FILE": f"{scratch}/index"}
            )
            succeeded(git("read-tree", (head or base).id))
            return snapshot.take(git, self.path, base, self.state.prepared)

    def saved_work(self, tip: Commit) -> tuple[str, Commit] | None:
        """The tree and the base of the task's work, for when this worktree cannot be used."""
        if self.state.updating_to or not os.path.isdir(self.path):
            head = self.repository.resolve(
                self.state.updating_to or f"refs/heads/{self.state.branch}"
            )
            return (head.tree, self._base_of(head, tip)) if head else None
        taken = self.snapshot_from_outside(tip)
        return taken.tree, taken.base

    def save_on_branch(self, commit: Commit, base: Commit) -> None:
        """Put the task's branch, and HEAD, on a commit of the files as they are."""
        is_on_branch = self._is_on_branch
        if not is_on_branch and self._branch_has_other_work(base):
            self.state.branch = _new_branch(self.state.task)
        if not is_on_branch or base.id != self.state.base:
            self.state.base = base.id
            self.save()
        self.git("update-ref", "-m", "postbox", f"refs/heads/{self.state.branch}", commit.id)
        if not is_on_branch:
            self.git("symbolic-ref", "HEAD", f"refs/heads/{self.state.branch}")

    def replace_files(self, commit: Commit, base: Commit) -> None:
        """Change the files to those of a commit that holds all of the task's work."""
        self.state.updating_to, self.state.base = commit.id, base.id
        self.save(sync=True)
        self.check_out(commit)
        self._update_submodules(force=False)
        self.state.updating_to = ""
        self.save(sync=True)

    def unsaved_paths(self, *, with_ignored: bool = False) -> list[str]:
        """What differs from HEAD, other than what the set-up made."""
        covers = self.state.prepared.covers
        rows = snapshot.status_rows(self.try_git, *["--ignored=matching"] * with_ignored)
        return [
            path
            for state, path in rows
            if not covers(self.path, path, is_new=state in ("??", "!!"))
        ]

    def has_work_beyond(self, tip: Commit) -> bool:
        taken = self.snapshot(tip)
        if (is_partial := bool(taken.nested_clones or taken.refusal)) or not taken.paths:
            return is_partial
        work = self.repository.scratch_commit(taken.tree, taken.base)
        return self.repository.merge(work, taken.base, tip.tree) != (tip.tree, [])

    def edited_submodules(self) -> list[str]:
        """Those with uncommitted work, which no commit of this repository can hold."""
        paths = snapshot.submodule_paths(self.try_git, self.path)
        rows = snapshot.status_rows(self.try_git) if paths else []
        return [path for state, path in rows if path in paths and state[1] == "M"]

    def _base_of(self, head: Commit | None, tip: Commit) -> Commit:
        """The agent may have merged a newer tip, or switched to a branch from an older one."""
        base = self.repository.require(self.state.base)
        if not head or head == base:
            return base
        found = self.repository.try_git("merge-base", head.id, base.id, tip.id).text
        if not found or found == base.id:
            return base
        # An agent that amends or drops a commit on the task's own branch means to change it.
        if not self.is_intact or self._is_on_branch:
            if not self.repository.is_ancestor(base.id, found):
                return base
        return self.repository.require(found)

    def _branch_has_other_work(self, base: Commit) -> bool:
        """Whether the agent committed on the task's branch, and then went on from elsewhere."""
        tip, head = self.branch_tip(), self.head() or base
        if not tip or tip.id == self.state.base:
            return False
        return not self.repository.is_ancestor(tip.id, head.id)


def work_on_branch(
    repository: Repository, task_id: str, branch: str, tip: Commit
) -> tuple[str, Commit] | None:
    """As `saved_work`, if the task's worktree is not known, as after its repository has moved."""
    is_its_own = re.fullmatch(f"{BRANCH_PREFIX}{short_id(task_id)}-[0-9a-f]{{4}}", branch)
    head = repository.resolve(f"refs/heads/{branch}") if is_its_own else None
    base = repository.try_git("merge-base", head.id, tip.id).text if head else ""
    return (head.tree, repository.require(base)) if head and base else None


def _new_branch(task_id: str) -> str:
    return f"{BRANCH_PREFIX}{short_id(task_id)}-{os.urandom(2).hex()}"
