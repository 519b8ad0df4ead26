"""Run the check, and git's commit hooks, on a commit.

Both run in a worktree that no agent uses. So they see nothing that the commit lacks, and nothing
that they make can get into a task's work.
"""

from __future__ import annotations

import os
import shlex
import tempfile
from collections.abc import Callable

from postbox.repository.repository import Commit
from postbox.repository.worktree import Worktree
from postbox.runtime import git
from postbox.work import commands
from postbox.work.commands import CHECK, HOOK, SET_UP, CommandFailure
from postbox.work.held_task import CannotRun, HeldTask
from postbox.work.workplaces.project import Project


def set_up(
    held: HeldTask, worktree: Worktree, commit: Commit, is_outdated: Callable[[], bool] = bool
) -> CommandFailure | None:
    """Make the worktree hold this commit and what `--setup` adds to it, and nothing else."""
    line, has_copies = held.options.setup, worktree.reset(commit)
    failure = commands.run(held, SET_UP, line, worktree.folder, is_outdated) if line else None
    if failure and worktree.state.kept_folders:  # The command may not expect to run twice.
        worktree.reset(commit, afresh=True)
        failure = commands.run(held, SET_UP, line, worktree.folder, is_outdated)
    if line or has_copies or worktree.state.made:
        worktree.record_prepared()
        if failure:
            worktree.state.made = []  # What it made is incomplete, and must not be kept.
        worktree.save()
    return failure


class Checker:
    """It holds a worktree from its first use until `close`."""

    def __init__(self, held: HeldTask, project: Project) -> None:
        self._held, self._project = held, project
        self._taken: Worktree | None = None

    def close(self) -> None:
        if self._taken:
            self._taken.release()

    @property
    def _worktree(self) -> Worktree:
        self._taken = self._taken or self._project.worktrees.take_for_check()
        return self._taken

    def check(
        self, commit: Commit, is_outdated: Callable[[], bool] = bool
    ) -> CommandFailure | None:
        """Raises Outdated once `is_outdated` returns True."""
        held, worktree = self._held, self._worktree
        failure = set_up(held, worktree, commit, is_outdated)
        if failure or not held.options.check:
            return failure
        return commands.run(held, CHECK, held.options.check, worktree.folder, is_outdated)

    def require_sound(self, tip: Commit) -> None:
        """Raises CannotRun if the untouched tip fails, as no task is to blame then."""
        project = self._project
        if not (failure := self.check(tip)):
            project.mark_sound()
            return
        project.mark_broken(tip)
        cause = f"the branch {project.branch.title} is broken: at {tip.id[:7]}, {failure.summary}"
        raise CannotRun(
            cause, f"Commit a fix to it, or correct --{failure.purpose.replace('-', '')}"
        )

    def run_hooks(self, change: Commit, base: Commit, message: str) -> Commit | CommandFailure:
        """Commit the change as a person would. Hooks may edit both its files and its message."""
        held, worktree, repository = self._held, self._worktree, self._project.repository
        if failure := set_up(held, worktree, change):
            return failure
        worktree.git("reset", "--soft", base.id, "--")
        hooks = {"core.hooksPath": repository.hooks_directory(worktree.path)}
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="postbox-message-") as file:
            file.write(message)
            file.flush()
            words = (
                "commit",
                "--quiet",
                "--no-gpg-sign",
                "--cleanup=whitespace",
                "--file",
                file.name,
            )
            line = shlex.join(git.command_line(words, hooks))
            staged = worktree.git("diff-files", "--patch").stdout
            failure = commands.run(held, HOOK, line, worktree.path)
            # Many hooks fix the files and then fail, for the commit to be made again.
            if failure and worktree.git("diff-files", "--patch").stdout != staged:
                own = worktree.git("diff-index", "--cached", "-z", "--name-only", "HEAD").stdout
                worktree.git(
                    "update-index", "-z", "--add", "--remove", "--stdin", stdin=os.fsdecode(own)
                )
                failure = commands.run(held, HOOK, line, worktree.path)
        return failure or repository.require(worktree.git("rev-parse", "HEAD").text)
