"""Read a change as a patch.

A task names the repository, and so may name one that came with a clone. Only commands that run
nothing which its settings name are used, and they may reach no remote.
"""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from postbox.repository.repository import succeeded
from postbox.runtime import git
from postbox.runtime.git import GitOutput

RENAMED, RETYPED = "R", "T"


class Span(NamedTuple):
    """`old` is empty for a first commit. `commit` is empty unless `new` is one.

    `may_be_older` says that no commit is known to have been made in the time that was asked for.
    """

    repository: str
    old: str
    new: str
    commit: str = ""
    may_be_older: bool = False


class ChangedFile(NamedTuple):
    """`status` is git's letter for it. Each pair has the old value first."""

    status: str
    paths: tuple[str, str]
    modes: tuple[str, str]
    objects: tuple[str, str]
    added: int
    removed: int
    is_binary: bool


def up_to(repository: str, commit: str, since_ms: int) -> Span | None:
    """A commit, with those before it that were made after `since_ms`. None if it is not there."""
    asked = ("rev-list", "--first-parent", "--parents")
    own = _git(repository, *asked, "-1", commit, "--") if os.path.isdir(repository) else None
    if not own or own.code:
        return None
    oldest, may_be_older = own.text, False
    if since_ms:
        # A commit's time is in whole seconds, so one of the claim's own second may be older.
        since = _git(repository, *asked, f"--since=@{since_ms // 1000 + 1}", commit, "--")
        oldest, may_be_older = since.text.rpartition("\n")[2] or oldest, not since.text
    return Span(repository, "".join(oldest.split()[1:2]), commit, commit, may_be_older)


def patch(span: Span) -> bytes:
    return _diff(span, ["--patch"]).stdout


def changed_files(span: Span) -> list[ChangedFile]:
    """Git lists each file twice, in one order: first its objects, and then its counts."""
    entries = deque(_diff(span, ["-r", "-z", "--raw", "--numstat"]).entries)
    listed = []
    while entries and entries[0].startswith(":"):
        old_mode, new_mode, old, new, status = entries.popleft()[1:].split()
        old_path = entries.popleft()
        new_path = entries.popleft() if status[0] == RENAMED else old_path
        listed.append((status[0], (old_path, new_path), (old_mode, new_mode), (old, new)))
    files = []
    for heading in listed:
        added, removed, path = entries.popleft().split("\t", 2)
        if not path:  # A rename's two paths follow.
            del entries[0], entries[0]
        counts = (0, 0) if added == "-" else (int(added), int(removed))
        files.append(ChangedFile(*heading, *counts, is_binary=added == "-"))
    return files


def object_sizes(span: Span, files: list[ChangedFile]) -> dict[str, int]:
    """In bytes. A submodule's commit and the absent side of a new file are left out."""
    asked = "".join(f"{name}\n" for file in files for name in file.objects).encode()
    said = succeeded(_git(span.repository, "cat-file", "--batch-check", stdin=asked)).text
    rows = map(str.split, said.splitlines())
    return {row[0]: int(row[2]) for row in rows if row[1] == "blob"}


def hunks(span: Span, files: list[ChangedFile]) -> dict[ChangedFile, bytes]:
    """Each file's part of the patch, from its first `@@` on.

    The parts are matched by their objects, since a patch quotes its paths in several ways.
    """
    paths = [path for file in files for path in dict.fromkeys(file.paths)]
    whole = _diff(span, ["--patch", "--full-index"], paths).stdout if files else b""
    by_objects = {}
    for part in re.split(rb"\n(?=diff --git )", whole):
        if found := re.search(rb"\nindex (\w+)\.\.(\w+)[^\n]*\n[^\n]*\n[^\n]*\n(?=@@ )", part):
            by_objects[found[1].decode(), found[2].decode()] = part[found.end() :] + b"\n"
    found_hunks = {}
    for file in files:
        (old, new), absent = file.objects, "0" * len(file.objects[0])
        # When a file becomes a link, git shows a removal and then an addition.
        pairs = [(old, absent), (absent, new)] if file.status == RETYPED else [(old, new)]
        if parts := [by_objects[pair] for pair in pairs if pair in by_objects]:
            found_hunks[file] = b"".join(parts)
    return found_hunks


def _diff(span: Span, form: list[str], paths: Sequence[str] = ()) -> GitOutput:
    old = span.old or succeeded(_git(span.repository, "hash-object", "-t", "tree", "--stdin")).text
    flags = ("--find-renames", "--no-ext-diff", "--no-textconv", "--no-color")
    words = ("diff-tree", *form, *flags, "--ignore-submodules=none", old, span.new, "--", *paths)
    return succeeded(_git(span.repository, "--literal-pathspecs", *words))


def _git(repository: str, *words: str, stdin: bytes = b"") -> GitOutput:
    variables = {"GIT_DIR": repository, "GIT_ALLOW_PROTOCOL": ""}
    return git.run(words, repository, stdin=stdin, variables=variables)
