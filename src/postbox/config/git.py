"""A folder's branch and commit, read from git's files. Running git would double a report's time."""

from __future__ import annotations

import os

from postbox.config.find import (
    CONFIG_NAME,
    ancestors,
    common_directory,
    first_line,
    git_directory,
)
from postbox.errors import GitError
from postbox.model.change import commit_id
from postbox.model.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REFTABLE_HEAD = "ref: refs/heads/.invalid"  # Only git can read that format.


class Checkout:
    """The repository that contains a folder. Each call searches for it until one finds it."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._git = self._common = ""

    def exists(self) -> bool:
        if not self._git:
            self._git = next(filter(None, map(git_directory, ancestors(self._folder))), "")
            self._common = self._git and common_directory(self._git)
        return bool(self._git)

    def position(self) -> dict[str, Any]:
        """The `branch`, the `commit` and its `repository`. A key with no value is left out."""
        if not self.exists():
            return {}
        head = first_line(f"{self._git}/HEAD")
        reference = _reference_in(head, self._folder)
        commit = commit_of(self._common, reference) if reference else commit_id(head)
        if head == _REFTABLE_HEAD:
            commit = commit_id(_ask_git(self._folder, "rev-parse", "--quiet", "--verify", "HEAD"))
        found = {"branch": one_line(reference.removeprefix("refs/heads/"), 255), "commit": commit}
        if commit and self._common.isprintable():
            found["repository"] = self._common
        return {key: value for key, value in found.items() if value}

    def count_uncommitted(self) -> int:
        """A new folder counts once, and postbox's own settings not at all."""
        return sum(os.path.basename(path) != CONFIG_NAME for path in self._uncommitted("normal"))

    def fingerprint(self) -> object:
        """A value that changes with the commit, and with any file that is not ignored."""
        top = next(filter(git_directory, ancestors(self._folder)), "")
        paths = [f"{top}/{path}" for path in self._uncommitted("all")]
        times = [os.lstat(path).st_mtime_ns if os.path.lexists(path) else 0 for path in paths]
        return self.position(), paths, times

    def _uncommitted(self, untracked: str) -> list[str]:
        """This does run git."""
        asked = ("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames")
        rows = _ask_git(self._folder, *asked, f"-u{untracked}") if self.exists() else ""
        return [row[3:] for row in rows.split("\0") if row]


def head_of(folder: str, git: str) -> str:
    """The ref that a checkout is on, given its git directory. Empty if HEAD is detached."""
    return _reference_in(first_line(f"{git}/HEAD"), folder)


def commit_of(common: str, reference: str) -> str:
    """Empty if there is no such ref, or if only git could tell."""
    return commit_id(first_line(f"{common}/{reference}") or _packed(common, reference))


def _reference_in(head: str, folder: str) -> str:
    if head == _REFTABLE_HEAD:
        return _ask_git(folder, "symbolic-ref", "--quiet", "HEAD")
    return head.removeprefix("ref: ") if head.startswith("ref: refs/") and ".." not in head else ""


def _packed(common: str, reference: str) -> str:
    ending = os.fsencode(f" {reference}\n")
    try:
        with open(os.path.join(common, "packed-refs"), "rb") as file:
            return next((os.fsdecode(r[: -len(ending)]) for r in file if r.endswith(ending)), "")
    except OSError:
        return ""


def _ask_git(folder: str, *words: str) -> str:
    from postbox.runtime import git

    try:
        return git.run(words, folder, timeout_s=5).text
    except GitError:
        return ""
