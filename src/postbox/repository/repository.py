"""One repository: find it, run git in it, and make and merge commits without a checkout."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from postbox.errors import GitError
from postbox.model.change import commit_id
from postbox.model.text import one_line
from postbox.runtime import git
from postbox.runtime.git import GitOutput

# The first with `merge-tree --write-tree`, which merges without touching any file.
_OLDEST_GIT = (2, 38)
_SIGNING_TIMEOUT_S = 20
_MAX_KNOWN_COMMITS = 1000
# What git says when it meets another git that is at work, such as one that adds a worktree.
_BUSY = re.compile(r"\.lock': File exists|could not lock config|/commondir|bad object worktrees/")
_BUSY_PAUSES_S = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


class Commit(NamedTuple):
    id: str
    tree: str


class Merge(NamedTuple):
    """With `conflicts`, those files hold conflict markers in `tree`."""

    tree: str
    conflicts: list[str]


class _Settings(NamedTuple):
    version: object
    hooks_path: str
    has_named_hooks: bool
    signs: bool


_UNREAD = _Settings(None, "", False, False)


class Repository:
    """The repository that holds `folder`. Every method raises GitError, and is thread-safe."""

    def __init__(self, folder: str, *, durable: bool = True) -> None:
        _require_version(folder)
        asked = ["--path-format=absolute", "--show-toplevel", "--git-common-dir", "--show-prefix"]
        found = git.run(["rev-parse", *asked], folder)
        if found.code and "not a git repository" in found.stderr:
            fix = "Start the worker in one, or run git init and make a first commit."
            raise GitError(f"{folder} is not in a git repository", fix)
        if found.code:
            raise failure(found)
        paths = found.text.split("\n", 2)
        if not "".join(paths).isprintable():
            cause = f"the path {one_line(folder)} has a control character, or is not UTF-8"
            raise GitError(cause, "Rename that folder.")
        self.top, self.common, self.prefix = paths
        """The person's checkout, the directory that all worktrees share, and the subfolder."""
        # By default git syncs neither loose objects nor refs, so "done" could outlast its commit.
        synced = {"core.fsync": "objects", "core.fsyncMethod": "batch"}
        self._overrides = {"submodule.recurse": "false", **(synced if durable else {})}
        self.synced_refs = {"core.fsync": "objects,reference"} if durable else {}
        """The settings for a command that moves the branch."""
        self._commits: dict[str, Commit] = {}
        self._settings = _UNREAD

    def try_git(
        self,
        *words: str,
        folder: str = "",
        stdin: str = "",
        settings: Mapping[str, str] | None = None,
        variables: Mapping[str, str] | None = None,
        timeout_s: float = git.TIMEOUT_S,
        locks: Sequence[int] = (),
    ) -> GitOutput:
        """Run git, by default in the person's checkout, and again while it finds a lock."""
        for pause_s in (*_BUSY_PAUSES_S, 0):
            output = git.run(
                words,
                folder or self.top,
                stdin=os.fsencode(stdin),
                settings={**self._overrides, **(settings or {})},
                variables=variables,
                timeout_s=timeout_s,
                locks=locks,
            )
            if not (output.code and _BUSY.search(output.stderr)):
                break
            time.sleep(pause_s)
        return output

    def git(self, *words: str, stdin: str = "") -> GitOutput:
        return succeeded(self.try_git(*words, stdin=stdin))

    def resolve(self, name: str) -> Commit | None:
        """`name` is `HEAD`, a whole ref or a whole id, none of which git can take for a flag."""
        if known := self._commits.get(name):
            return known
        asked = ("rev-list", "-1", "--ignore-missing", "--no-commit-header", "--format=%H %T")
        words = self.git(*asked, name, "--").text.split()
        return self._remember(Commit(*words)) if words else None

    def require(self, name: str) -> Commit:
        if not (commit := self.resolve(name)):
            raise GitError(f"{self.top} has no commit {name}", "Make one, or fetch it.")
        return commit

    def is_ancestor(self, older: str, newer: str) -> bool:
        return not self.try_git("merge-base", "--is-ancestor", older, newer).code

    def message_of(self, commit: Commit) -> str:
        asked = ("rev-list", "-1", "--no-commit-header", "--encoding=UTF-8", "--format=%B")
        return self.git(*asked, commit.id, "--").text

    def commit(self, tree: str, parent: Commit, message: str) -> Commit:
        """A commit in the person's name, signed if their settings ask for that."""
        try:
            return self._commit(tree, parent, message, signs=self._current_settings().signs)
        except GitError:
            self._settings = _UNREAD  # The person may mend it in a file that is not watched.
            raise

    def _commit(self, tree: str, parent: Commit, message: str, *, signs: bool) -> Commit:
        words = ("commit-tree", "-S" if signs else "--no-gpg-sign", "-p", parent.id, tree)
        cannot_sign = "git cannot sign a commit unattended"
        fix = "Unlock the key in your gpg or ssh agent, or set commit.gpgSign to false."
        try:
            made = self.try_git(
                *words,
                stdin=message,
                settings={"i18n.commitEncoding": "UTF-8"},
                timeout_s=_SIGNING_TIMEOUT_S if signs else git.TIMEOUT_S,
            )
        except GitError as error:
            raise (GitError(f"{cannot_sign} ({error.cause})", fix) if signs else error) from None
        if made.code and re.search("identity unknown|empty ident|auto-detect", made.stderr):
            fix = 'Run: git config --global user.name "NAME", and likewise for user.email.'
            raise GitError("git has no name or email to commit with", fix)
        if made.code and signs and not is_disk_full(made):
            raise GitError(f"{cannot_sign} ({cause_of(made)})", fix)
        return self._remember(Commit(succeeded(made).text, tree))

    def scratch_commit(self, tree: str, parent: Commit, message: str = "") -> Commit:
        """A commit that never lands, and so needs neither the person's name nor their key."""
        identity = {"user.name": "postbox", "user.email": "postbox@localhost"}
        words = ("commit-tree", "--no-gpg-sign", "-p", parent.id, tree)
        made = self.try_git(*words, stdin=message, settings=identity)
        return Commit(succeeded(made).text, tree)

    def merge(self, change: Commit, base: Commit, onto_tree: str) -> Merge:
        """Apply what lies between `base` and its child `change` to another tree."""
        if onto_tree == base.tree:
            return Merge(change.tree, [])
        # With a common parent, git takes `base` for the merge base, however the branch has moved.
        other = self.scratch_commit(onto_tree, base)
        asked = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages")
        merged = self.try_git(*asked, change.id, other.id)
        tree, *conflicts = merged.entries or [""]
        if merged.code > 1 or not commit_id(tree):
            raise failure(merged)
        if merged.code and not conflicts:  # Such a conflict belongs to no file.
            conflicts = ["a renamed folder"]
        return Merge(tree, conflicts)

    def changed_paths(self, old_tree: str, new_tree: str) -> list[str]:
        asked = ("diff-tree", "-r", "-z", "--name-only", "--no-renames")
        return self.git(*asked, old_tree, new_tree, "--").entries

    def hooks_directory(self, worktree: str = "") -> str:
        """The person's own hooks if they exist, since a task may have changed its worktree's."""
        path = self._current_settings().hooks_path or f"{self.common}/hooks"
        own = os.path.join(self.top, path)
        return own if os.path.isdir(own) or not worktree else os.path.join(worktree, path)

    def has_hook(self, *names: str, worktree: str = "") -> bool:
        paths = (f"{self.hooks_directory(worktree)}/{name}" for name in names)
        return self._current_settings().has_named_hooks or any(os.access(p, os.X_OK) for p in paths)

    def hook_paths(self) -> list[str]:
        """The hooks' folder, and each file that a hook links to, from the top of the checkout."""
        directory = self.hooks_directory()
        names = os.listdir(directory) if os.path.isdir(directory) else []
        links = filter(os.path.islink, (f"{directory}/{name}" for name in names))
        paths = (directory, *map(os.path.realpath, (directory, *links)))
        return [os.path.relpath(path, self.top) for path in paths]

    def _current_settings(self) -> _Settings:
        """A set-up command may install hooks, so they are read again once the file has changed."""
        version = os.stat(f"{self.common}/config").st_mtime_ns
        if version != self._settings.version:
            paths = self.git("config", "-z", "--type=path", "--get-all", "core.hooksPath").entries
            paths.pop()  # This is the value with which postbox turns hooks off.
            self._settings = _Settings(
                version,
                paths[-1] if paths else "",
                not self.try_git("config", "--get-regexp", r"^hook\..*\.event$").code,
                self.try_git("config", "--type=bool", "commit.gpgSign").text == "true",
            )
        return self._settings

    def _remember(self, commit: Commit) -> Commit:
        if len(self._commits) >= _MAX_KNOWN_COMMITS:
            self._commits.clear()
        self._commits[commit.id] = commit
        return commit


def succeeded(output: GitOutput) -> GitOutput:
    if output.code:
        raise failure(output)
    return output


def failure(output: GitOutput) -> GitError:
    fix = "Free some space on the disk." if is_disk_full(output) else ""
    return GitError(f"git {output.command} failed: {cause_of(output)}", fix)


def cause_of(output: GitOutput) -> str:
    causes = "; ".join(cause.rstrip(".") for cause in output.causes()).replace(":;", ":")
    return one_line(causes, 300) or f"it exited with {output.code}"


def is_disk_full(output: GitOutput) -> bool:
    """For some failed writes git gives no reason, and a full disk is the usual one."""
    said = "No space left|quota exceeded|Out of diskspace|(unable to|failed to|couldn't) write"
    return bool(re.search(said, output.stderr))


def _require_version(folder: str) -> None:
    said = succeeded(git.run(["version"], folder)).text
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < _OLDEST_GIT:
        oldest = ".".join(map(str, _OLDEST_GIT))
        raise GitError(f"{one_line(said, 60)} is too old", f"Install git {oldest} or later.")
