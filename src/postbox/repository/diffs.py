"""Read a change as a patch.

A task names the repository, and so may name one that came with a clone. Only commands that run
nothing which its settings name are used, and they may reach no remote.
"""

from __future__ import annotations

import os
from typing import NamedTuple

from postbox.repository.repository import succeeded
from postbox.runtime import git
from postbox.runtime.git import GitOutput


class Span(NamedTuple):
    """`old` is empty for a first commit. `commit` is empty unless `new` is one."""

    repository: str
    old: str
    new: str
    commit: str = ""


def up_to(repository: str, commit: str, since_ms: int) -> Span | None:
    """A commit, with those before it that were made after `since_ms`. None if it is not there."""
    asked = ("rev-list", "--first-parent", "--parents")
    own = _git(repository, *asked, "-1", commit, "--") if os.path.isdir(repository) else None
    if not own or own.code:
        return None
    oldest = own.text
    if since_ms:
        # A commit's time is in whole seconds, so one of the claim's own second may be older.
        since = _git(repository, *asked, f"--since=@{since_ms // 1000 + 1}", commit, "--")
        oldest = since.text.rpartition("\n")[2] or oldest
    return Span(repository, "".join(oldest.split()[1:2]), commit, commit)


def patch(span: Span) -> str:
    old = span.old or succeeded(_git(span.repository, "hash-object", "-t", "tree", "--stdin")).text
    flags = ("--patch", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color")
    shown = _git(
        span.repository, "diff-tree", *flags, "--ignore-submodules=none", old, span.new, "--"
    )
    return succeeded(shown).stdout.decode(errors="replace")


def _git(repository: str, *words: str) -> GitOutput:
    return git.run(words, repository, variables={"GIT_DIR": repository, "GIT_ALLOW_PROTOCOL": ""})
