"""A folder's branch and commit, read from git's files. Running git would double a report's time."""

from __future__ import annotations

import os

from postbox.config.find import ancestors, common_directory, first_line, git_directory
from postbox.model.text import one_line


class Checkout:
    """The repository that contains a folder. Each call searches for it until one finds it."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._git = self._common = ""

    def position(self) -> dict[str, str]:
        """The `branch` and the `commit`. Either key is left out if it has no value."""
        if not self._git:
            self._git = next(filter(None, map(git_directory, ancestors(self._folder))), "")
            self._common = self._git and common_directory(self._git)
        head = self._git and first_line(f"{self._git}/HEAD")
        return _position(self._folder, self._common, head) if head else {}


def _position(folder: str, common: str, head: str) -> dict[str, str]:
    reference, commit = "", head
    if head == "ref: refs/heads/.invalid":  # the reftable format, which only git reads
        reference = _ask_git(folder, "symbolic-ref", "--quiet", "HEAD")
        commit = _ask_git(folder, "rev-parse", "--quiet", "--verify", "HEAD")
    elif head.startswith("ref: refs/") and ".." not in head:
        reference = head.removeprefix("ref: ")
        commit = first_line(f"{common}/{reference}") or _packed(common, reference)
    found = {"branch": one_line(reference.removeprefix("refs/heads/"), 255)}
    if len(commit) in (40, 64) and not commit.strip("0123456789abcdef"):
        found["commit"] = commit
    return {key: value for key, value in found.items() if value}


def _packed(common: str, reference: str) -> str:
    ending = os.fsencode(f" {reference}\n")
    try:
        with open(os.path.join(common, "packed-refs"), "rb") as file:
            return next((os.fsdecode(r[: -len(ending)]) for r in file if r.endswith(ending)), "")
    except OSError:
        return ""


def _ask_git(folder: str, *arguments: str) -> str:
    import subprocess

    command = ["git", *arguments]
    try:
        answer = subprocess.run(command, cwd=folder, capture_output=True, timeout=5, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(answer.stdout).strip()
