"""What tasks start from and land on: the checkout's HEAD, a local branch, or a remote's branch."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from postbox.config import git as git_files
from postbox.config.find import first_line, git_directory
from postbox.errors import GitError
from postbox.model.text import count, one_line
from postbox.repository.file_lock import FileLock
from postbox.repository.repository import Commit, Repository, cause_of, failure, succeeded
from postbox.runtime.git import GitOutput

_CHECKOUT_LOCK_WAIT_S = 10
# While one of these is in a checkout's git directory, that checkout refuses a fast-forward.
_UNFINISHED = ("index.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")


class Hindrances(NamedTuple):
    """What may keep a branch from moving. When it changes, a refused move is worth another try."""

    general: object
    uncommitted: list[str]
    """The paths that differ from the branch where it is checked out."""

    def affecting(self, paths: list[str]) -> Hindrances:
        changed = tuple(f"{path}/" for path in paths)
        folders = {path[: n + 1] for path in changed for n, c in enumerate(path) if c == "/"}
        own = (f"{path.rstrip('/')}/" for path in self.uncommitted)
        return Hindrances(self.general, [p for p in own if p in folders or p.startswith(changed)])


class Branch:
    """The checkout's HEAD, for a worker that lands nothing. The other two kinds can be moved."""

    poll_s = 1.0
    """How often it may be asked for its tip while a worker waits for it to change."""

    def __init__(self, repository: Repository, name: str = "") -> None:
        self._repository, self.name, self.ref = repository, name, f"refs/heads/{name}"
        self.title = name or "HEAD"

    def open(self) -> list[str]:
        """Make the branch if it is missing. Returns warnings for the worker's start."""
        return []

    def tip(self) -> Commit:
        return self._repository.require("HEAD")

    def move(self, old: Commit, new: Commit, worktree: Callable[[], str] = str) -> str:
        """Move the branch if it is at `old`. Returns why it was refused, or "" once it has moved.

        After a refusal, this call can no longer move it. After a GitError, it still might.
        `worktree` gives a folder that holds `new`, if a hook must run in one.
        """
        return "there is no branch to land on"

    def follow(self, landed: Commit) -> None:
        """Do what is left once a commit is known to have landed."""

    def hindrances(self) -> Hindrances:
        return Hindrances(self.tip(), [])

    def _require_valid_name(self) -> None:
        name, repository = self.name, self._repository
        fix = "Give the name of a local branch, such as night."
        is_special = name in ("HEAD", "@") or name.startswith(("-", "refs/"))
        if is_special or repository.try_git("check-ref-format", self.ref).code:
            raise GitError(f'"{one_line(name, 60)}" cannot be the name of a branch', fix)
        remote, _, rest = name.partition("/")
        if rest and remote in repository.git("remote").text.split("\n"):
            fix = f"To land on the remote's branch: --land {rest} --push {remote}"
            raise GitError(f'"{name}" names a branch of the remote {remote}', fix)

    def _lag_warnings(self) -> list[str]:
        asked = ("rev-list", "--count", "HEAD", f"^{self.tip().id}", "--")
        if not (lag := int(self._repository.git(*asked).text)):
            return []
        commits = count(lag, "commit")
        return [f"{self.title} is behind HEAD by {commits}, which tasks will not see"]


class LocalBranch(Branch):
    def open(self) -> list[str]:
        self._require_valid_name()
        warnings = []
        if not self.find_tip():
            asked = ("for-each-ref", "--format=%(refname:short)", f"refs/remotes/*/{self.name}")
            for namesake in self._repository.git(*asked).text.split()[:1]:
                fix = f"To start from that, stop and run: git branch -f {self.name} {namesake}"
                warnings.append(
                    f"{self.name} was made from HEAD, though there is {namesake}. {fix}"
                )
            refusal = self.create(self._repository.require("HEAD"))
            if refusal and not self.find_tip():  # Another worker may have made it.
                raise GitError(f"the branch {self.name} cannot be made: {refusal}", "Name another.")
        return warnings + self._lag_warnings()

    def find_tip(self) -> Commit | None:
        known = git_files.commit_of(self._repository.common, self.ref)
        return self._repository.resolve(known or self.ref)

    def tip(self) -> Commit:
        if not (commit := self.find_tip()):
            raise GitError(f"the branch {self.name} is gone", f"Run: git branch {self.name}")
        return commit

    def create(self, commit: Commit) -> str:
        return self._update_ref("", commit)

    def move(self, old: Commit, new: Commit, worktree: Callable[[], str] = str) -> str:
        checkouts = self._checkouts()
        for folder, directory in checkouts.items():
            if _is_rebasing(directory, self.ref):
                return f"{self.name} is being rebased in {folder}"
        if len(checkouts) > 1:
            return f"{self.name} is checked out in {count(len(checkouts), 'place')} at once"
        if not checkouts:
            return self._update_ref(old.id, new)
        # Two fast-forwards at once would leave the loser's files staged. The merge queue all but
        # rules that out, so a worker that is paused with the lock need not hold up the others.
        lock = FileLock(f"{self._repository.common}/postbox/checkout.lock")
        lock.acquire(_CHECKOUT_LOCK_WAIT_S)
        try:
            return self._fast_forward(next(iter(checkouts)), old, new)
        finally:
            lock.release()

    def hindrances(self) -> Hindrances:
        asked = ("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "-uall")
        unfinished, paths = [], []
        for folder, directory in self._checkouts().items():
            unfinished.append([os.path.exists(f"{directory}/{name}") for name in _UNFINISHED])
            rows = self._repository.try_git(*asked, "--ignored=matching", folder=folder).entries
            paths += [row[3:] for row in rows]
        return Hindrances(unfinished, paths)

    def _update_ref(self, old_id: str, new: Commit) -> str:
        words = ("update-ref", "-m", "postbox", self.ref, new.id, old_id)
        hooks = {"core.hooksPath": self._repository.hooks_directory()}
        updated = self._repository.try_git(*words, settings=hooks | self._repository.synced_refs)
        return cause_of(updated) if updated.code else ""

    def _fast_forward(self, folder: str, old: Commit, new: Commit) -> str:
        if self.tip() != old or folder not in self._checkouts():
            return f"{self.name} has moved"
        words = ("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", new.id)
        own_options = {f"branch.{self.name}.mergeOptions": ""} if "=" not in self.name else {}
        merged = self._repository.try_git(
            *words, folder=folder, settings=own_options | self._repository.synced_refs
        )
        if self.tip() == new:
            return ""
        if not merged.code and folder not in self._checkouts():
            return (
                f"{folder} left {self.name} just then, so its new branch may have got {new.id[:7]}"
            )
        if paths := re.findall(r"^\t(.+)", merged.stderr, re.MULTILINE):
            return f"your files are in the way in {folder}: {one_line(', '.join(paths))}"
        return f"{self.name} cannot be moved in {folder}: {cause_of(merged)}"

    def _checkouts(self) -> dict[str, str]:
        """Each folder in which the branch is checked out, with that folder's git directory."""
        repository, common = self._repository, self._repository.common
        folders = [repository.top, os.path.dirname(common)]
        for pointer in glob.glob(f"{glob.escape(common)}/worktrees/*/gitdir"):
            path = os.path.join(os.path.dirname(pointer), first_line(pointer))
            folders.append(os.path.dirname(os.path.normpath(path)))
        found = {}
        for folder in folders:
            directory = os.path.realpath(git_directory(folder) or "/")
            if common in (directory, os.path.dirname(os.path.dirname(directory))):
                is_current = git_files.head_of(folder, directory) == self.ref
                if is_current or _is_rebasing(directory, self.ref):
                    found[os.path.realpath(folder)] = directory
        return found


class RemoteBranch(Branch):
    poll_s = 15.0

    def __init__(self, repository: Repository, name: str, remote: str) -> None:
        super().__init__(repository, name)
        self._remote, self._local = remote, LocalBranch(repository, name)
        self.title = f"{name} of {re.sub(r'(?<=//)[^/]*@', '', remote)}"
        self._complete = ""
        """A commit that is known to be here with all its files. One in mid-fetch may not be."""

    def open(self) -> list[str]:
        self._require_valid_name()
        warnings = []
        if not self._listed_tip():
            start = self._local.find_tip() or self._repository.require("HEAD")
            warnings.append(f"{self.title} was missing, so your commit {start.id[:7]} was pushed")
            refusal = self._push("", start)
            if refusal and not self._listed_tip():  # Another worker may have made it.
                raise GitError(refusal, "Make the branch there, or name another.")
        return warnings + self._lag_warnings()

    def tip(self) -> Commit:
        if not (listed := self._listed_tip()):
            raise GitError(f"the branch {self.title} is gone", "Push it again.")
        if listed != self._complete:
            flags = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            self._repository.git("fetch", *flags, "--refmap=", "--", self._remote, self.ref)
            self._complete = listed
        return self._repository.require(listed)

    def move(self, old: Commit, new: Commit, worktree: Callable[[], str] = str) -> str:
        folder = worktree() if self._repository.has_hook("pre-push") else ""
        if refusal := self._push(old.id, new, folder):
            return refusal
        self._complete = new.id
        return ""

    def follow(self, landed: Commit) -> None:
        """The remote's branch is the one that counts, so the local one follows only if it can."""
        with suppress(GitError):
            while (local := self._local.find_tip()) != landed:
                if not local:
                    self._local.create(landed)
                elif self._repository.is_ancestor(local.id, landed.id):
                    self._local.move(local, landed)
                if self._local.find_tip() == local:  # Otherwise another job may have moved it.
                    return

    def _listed_tip(self) -> str:
        listed = self._repository.try_git("ls-remote", "--", self._remote, self.ref)
        if listed.code:
            cause = f"{self.title} cannot be reached ({one_line(''.join(listed.causes()[:1]))})"
            raise GitError(cause, "See that git fetch works there without asking for anything.")
        rows = (line.partition("\t") for line in listed.text.split("\n"))
        return next((commit for commit, _, ref in rows if ref == self.ref), "")

    def _push(self, old_id: str, new: Commit, folder: str = "") -> str:
        flags = ("--quiet", "--porcelain", "--no-follow-tags", "--recurse-submodules=check")
        words = (f"--force-with-lease={self.ref}:{old_id}", "--", self._remote)
        repository = self._repository
        settings = {"core.hooksPath": repository.hooks_directory(folder)}
        if folder:  # A remote's relative path is meant from the person's checkout.
            url = repository.git("ls-remote", "--get-url", "--", self._remote).text
            if os.path.isdir(path := f"{repository.top}/{url}") and "=" not in path:
                settings[f"url.{path}.insteadOf"] = url
        refspec = f"{new.id}:{self.ref}"
        pushed = repository.try_git(
            "push", *flags, *words, refspec, folder=folder, settings=settings
        )
        # If the connection broke, the remote may have taken the commit, or may yet.
        if pushed.code != 1 or "[remote failure]" in pushed.text:
            succeeded(pushed)
            return ""
        if re.search("hung up|unexpected disconnect", pushed.stderr):
            raise failure(pushed)
        return f"the push to {self.title} was refused: {_why_refused(pushed)}"


def _why_refused(pushed: GitOutput) -> str:
    said = [cause for cause in pushed.causes() if not cause.startswith("failed to push")]
    if verdicts := re.findall(r"^!\t.*\t(.*)", pushed.text, re.MULTILINE):
        reasons = [*said, *verdicts]
    else:  # The remote was never asked.
        reasons = ["the pre-push hook failed", *[*pushed.text.splitlines(), *said][-5:]]
    return one_line("; ".join(reasons), 600)


def _is_rebasing(directory: str, ref: str) -> bool:
    """HEAD is detached meanwhile, but the rebase would fail, or its abort undo the landing."""
    return any(
        first_line(f"{directory}/rebase-{kind}/head-name") == ref for kind in ("merge", "apply")
    )
