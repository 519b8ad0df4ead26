"""One of postbox's worktrees. It is used again and again, by one process at a time.

Two files lie beside its folder: one to lock, and one that says what it holds.
"""

from __future__ import annotations

import glob
import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from postbox.config.find import first_line, git_directory
from postbox.errors import GitError
from postbox.repository import included_files, snapshot
from postbox.repository.file_lock import FileLock
from postbox.repository.repository import Commit, Repository, succeeded
from postbox.repository.snapshot import Prepared
from postbox.runtime import files
from postbox.runtime.git import GitOutput

# A worktree would inherit a sparse checkout, and its check then see only a part of the commit.
_WHOLE_TREE = {"core.sparseCheckout": "false"}
# What an interrupted git command leaves in a worktree's git directory, besides locks.
_INTERRUPTED = (
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "MERGE_HEAD",
    "*_PICK_HEAD",
    "REVERT_HEAD",
)


@dataclass
class WorktreeState:
    checkout: str = ""
    """The person's checkout of the same repository."""
    task: str = ""
    """The task whose work it holds. Empty if it is spare, or is still being prepared."""
    branch: str = ""
    base: str = ""
    """The commit that the task's work is on top of."""
    updating_to: str = ""
    """The commit that its files are being changed to, in case that is interrupted."""
    prepared: Prepared = field(default_factory=Prepared)
    """Its folders are kept between uses, to make the next set-up quick."""


def read_state(path: str) -> WorktreeState | None:
    """None if the file is damaged, so that nobody can tell what the worktree holds."""
    try:
        with open(f"{path}.json", "rb") as file:
            fields = json.load(file)
        return WorktreeState(**{**fields, "prepared": Prepared(**fields["prepared"])})
    except FileNotFoundError:
        return None if os.path.exists(path) else WorktreeState()
    except (OSError, ValueError, TypeError, KeyError):
        return None


class Worktree:
    """Call `acquire` before any method that changes it."""

    def __init__(self, repository: Repository, path: str) -> None:
        self.repository, self.path = repository, path
        self.state = read_state(path) or WorktreeState()
        self._lock = FileLock(f"{path}.lock")

    @property
    def folder(self) -> str:
        """Where commands start: the counterpart of the worker's own folder."""
        return os.path.normpath(f"{self.path}/{self.repository.prefix}")

    @property
    def is_intact(self) -> bool:
        directory = git_directory(self.path) or ""
        back = os.path.join(directory, first_line(f"{directory}/gitdir"))
        is_ours = os.path.realpath(f"{directory}/../..") == self.repository.common
        return is_ours and os.path.realpath(back) == f"{self.path}/.git"

    def acquire(self, wait_s: float = 0) -> bool:
        if not self._lock.acquire(wait_s):
            return False
        self.state = read_state(self.path) or self.state
        return True

    def release(self) -> None:
        self._lock.release()

    def save(self, *, sync: bool = False) -> None:
        self.state.checkout = self.repository.top
        files.replace(f"{self.path}.json", json.dumps(asdict(self.state)).encode(), sync=sync)

    def try_git(
        self,
        *words: str,
        stdin: str = "",
        settings: Mapping[str, str] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> GitOutput:
        return self.repository.try_git(
            *words,
            folder=self.path,
            stdin=stdin,
            settings={**_WHOLE_TREE, **(settings or {})},
            # If its `.git` is gone, git must not go on to a repository that lies above it.
            variables={"GIT_CEILING_DIRECTORIES": os.path.dirname(self.path), **(variables or {})},
            locks=self._lock.descriptors,
        )

    def git(self, *words: str, stdin: str = "") -> GitOutput:
        return succeeded(self.try_git(*words, stdin=stdin))

    def reset(self, commit: Commit, *, afresh: bool = False) -> bool:
        """Make it hold this commit, on `state.branch` if there is one, and no earlier work.

        Returns whether files were copied in. Only `afresh` also removes the kept folders.
        """
        is_new = afresh or not self.is_intact
        if is_new:
            self._create(commit)
        try:
            self.clear_interrupted_git()
            self.check_out(commit)
            if not is_new:
                kept = (
                    re.sub(r"[\\*?\[]", r"\\\g<0>", path) for path in self.state.prepared.folders
                )
                self.git("clean", "-ffdxq", *(f"--exclude=/{pattern}" for pattern in kept))
            self._update_submodules(force=True)
        except GitError:
            if is_new:
                raise
            return self.reset(commit, afresh=True)
        os.makedirs(self.folder, exist_ok=True)
        return included_files.copy_into(self.repository, self.path, self.state.prepared.folders)

    def check_out(self, commit: Commit) -> None:
        where = ("--no-track", "-B", self.state.branch) if self.state.branch else ("--detach",)
        self.git("checkout", "--quiet", "--force", *where, commit.id, "--")

    def record_prepared(self) -> None:
        self.state.prepared = snapshot.what_was_prepared(self.try_git, self.path)

    def clear_interrupted_git(self) -> None:
        """Whoever was running git here has ended, as the caller holds the worktree."""
        directory = glob.escape(git_directory(self.path) or self.path)
        paths = [
            path for name in ("*.lock", *_INTERRUPTED) for path in glob.glob(f"{directory}/{name}")
        ]
        if self.state.branch:
            paths.append(f"{self.repository.common}/refs/heads/{self.state.branch}.lock")
        for path in filter(os.path.lexists, paths):
            remove_tree(path)

    def delete_branch(self, stay_at: Commit) -> None:
        """It detaches HEAD, and changes no file."""
        if branch := self.state.branch:
            detach = f"start\noption no-deref\nupdate HEAD {stay_at.id}\ncommit\n"
            delete = f"start\ndelete refs/heads/{branch}\ncommit\n"
            # If a stale lock prevents this, a branch is left that holds nothing new.
            if self.is_intact:
                self.try_git("update-ref", "--stdin", stdin=detach + delete)
            else:
                self.repository.try_git("update-ref", "--stdin", stdin=delete)
            self.state.branch = ""

    def _create(self, commit: Commit) -> None:
        self.state.prepared = Prepared()
        self.save()
        remove_tree(self.path)
        # Twice forced, it replaces the record of a worktree that was deleted or is half made.
        words = ("worktree", "add", "--quiet", "--force", "--force", "--detach", "--no-checkout")
        locks = self._lock.descriptors
        succeeded(
            self.repository.try_git(*words, self.path, commit.id, settings=_WHOLE_TREE, locks=locks)
        )

    def _update_submodules(self, *, force: bool) -> None:
        """Without `force`, a submodule that holds work is left as it is."""
        listing = f"{self.path}/.gitmodules"
        if not os.path.isfile(listing):
            return
        # Git clones from a local path only when told to. The person's own list may name one.
        own = snapshot.checksum(f"{self.repository.top}/.gitmodules")
        allowed = {"protocol.file.allow": "always"} if snapshot.checksum(listing) == own else {}
        words = ("submodule", "--quiet", "update", "--init", "--recursive", "--checkout")
        updated = self.try_git(*words, *["--force"] * force, settings=allowed)
        if force:
            succeeded(updated)
            self.git("submodule", "--quiet", "foreach", "--recursive", "git clean -ffdxq")


def remove_tree(path: str) -> None:
    """Remove a file or a folder, if it is there. Some tools make their folders read-only."""
    if os.path.islink(path) or not os.path.isdir(path):
        files.remove(path)
        return
    for parent, folders, _ in os.walk(path):
        for folder in (f"{parent}/{name}" for name in folders):
            with suppress(OSError):
                if not os.path.islink(folder):
                    os.chmod(folder, 0o700)
    shutil.rmtree(path)
