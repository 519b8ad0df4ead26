"""The repository that a worker serves, and what its jobs know about it together."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from postbox.config.find import first_line
from postbox.config.settings import Config
from postbox.errors import GitError, UsageError
from postbox.landing import eligibility
from postbox.model.change import LANDER_PREFIX, change_of
from postbox.model.history import last_move
from postbox.model.names import file_key
from postbox.model.task import Task
from postbox.model.times import SECOND, backoff_ms
from postbox.repository.branches import Branch, Hindrances, LocalBranch, RemoteBranch
from postbox.repository.repository import Commit, Repository
from postbox.repository.task_worktree import BRANCH_PREFIX
from postbox.repository.worktrees import Worktrees
from postbox.runtime import files
from postbox.work.options import WorkOptions
from postbox.work.pace import MAX_BACKOFF_MS

_HEAD_START_S = 3


@dataclass
class _Blocked:
    """A task whose landing waits, until what hinders its `paths` changes, or its time comes."""

    paths: list[str]
    hindrances: Hindrances | None
    retry_at: float
    tries: int


class Project:
    """Raises UsageError if no task could be worked on or landed here."""

    def __init__(self, config: Config, options: WorkOptions, warn: Callable[[str], None]) -> None:
        self._options, self.is_durable = options, config.durability != "fast"
        try:
            self.repository = repository = Repository(config.cwd, durable=self.is_durable)
            self.branch = self._branch()
            if not (head := repository.resolve("HEAD")):
                fix = "Make one, since each worktree starts from a commit."
                raise GitError(f"{repository.top} has no commit yet", fix)
            taken = BRANCH_PREFIX.rstrip("/")
            if options.land == taken or repository.resolve(f"refs/heads/{taken}"):
                cause = f"a branch named {taken} is in the way of the tasks' own branches"
                raise GitError(cause, "Give it another name.")
            # Any commit would fail as this one does, but only after an agent was paid for.
            repository.commit(head.tree, head, "A trial by postbox\n")
            for warning in self.branch.open():
                warn(warning)
        except GitError as error:
            raise UsageError(error.cause, error.fix) from None
        self.worktrees = Worktrees(repository, config.directory)
        shared = f"{repository.common}/postbox/{file_key(self.branch.title)}"
        self.shared_directory = shared
        """Where the workers of this repository keep hints about the branch."""
        self._broken_path = f"{shared}/broken.{file_key(f'{options.setup} {options.check}')}"
        self._blocked: dict[str, _Blocked] = {}
        self._polled_at, self._last_broken_tree = 0.0, ""

    def why_left_alone(self, task: Task) -> str:
        pushes, is_here = bool(self._options.push), self._is_here(task)
        return eligibility.why_left_alone(task, self.branch.name, pushes=pushes, is_here=is_here)

    def _is_here(self, task: Task) -> bool:
        """A repository that is gone may be this one, under an earlier name."""
        repository = change_of(task).text("repository")
        return repository == self.repository.common or not os.path.isdir(repository)

    @property
    def is_broken(self) -> bool:
        """Whether the tip failed the check when a worker of this repository last tried it."""
        return os.path.exists(self._broken_path)

    def mark_broken(self, tip: Commit) -> None:
        files.replace(self._broken_path, tip.tree.encode())
        self._last_broken_tree = tip.tree

    def mark_sound(self) -> None:
        files.remove(self._broken_path)

    def block(self, task_id: str, paths: list[str]) -> None:
        tries = earlier.tries if (earlier := self._blocked.get(task_id)) else 0
        delay_s = backoff_ms(self._options.backoff_ms, tries, MAX_BACKOFF_MS) / SECOND
        hindrances = self.branch.hindrances().affecting(paths)
        self._blocked[task_id] = _Blocked(paths, hindrances, time.monotonic() + delay_s, tries + 1)

    def unblock(self, task_id: str) -> None:
        self._blocked.pop(task_id, None)

    def must_wait(self, task: Task) -> bool:
        """Whether to leave the task for now. `poll` says when to look again."""
        last = last_move(task)
        age_s = time.time() - last.at_ms / SECOND
        # Its agent here would start from nothing, so the clone that sent it back gets it first.
        was_sent_back = last.text("note") and last.session.startswith(LANDER_PREFIX)
        if was_sent_back and 0 <= age_s < _HEAD_START_S and not self._is_here(task):
            self._blocked[task.id] = _Blocked([], None, time.monotonic() + _HEAD_START_S, 0)
            return True
        return bool((blocked := self._blocked.get(task.id)) and blocked.retry_at)

    def poll(self) -> tuple[bool, bool]:
        """Whether a landing that waits is worth another try, and whether a broken tip has moved."""
        now, waiting = time.monotonic(), [b for b in list(self._blocked.values()) if b.retry_at]
        due, has_moved = [blocked for blocked in waiting if blocked.retry_at <= now], False
        if (waiting or self._last_broken_tree) and now - self._polled_at >= self.branch.poll_s:
            self._polled_at = now
            with suppress(GitError):  # The next try will report it.
                if waiting:
                    found = self.branch.hindrances()
                    due += [b for b in waiting if b.hindrances != found.affecting(b.paths)]
                if self._last_broken_tree:
                    has_moved = self.branch.tip().tree != first_line(self._broken_path)
        for blocked in due:
            blocked.retry_at = 0
        if has_moved:
            self._last_broken_tree = ""
        return bool(due), has_moved

    def _branch(self) -> Branch:
        if (name := self._options.land) is None:
            return Branch(self.repository)
        if remote := self._options.push:
            return RemoteBranch(self.repository, name, remote)
        return LocalBranch(self.repository, name)
