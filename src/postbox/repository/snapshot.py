"""Turn the files of a worktree into a tree, without what its set-up made."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from postbox.repository.repository import Commit, failure, succeeded
from postbox.runtime.git import GitOutput

GitInWorktree = Callable[..., GitOutput]

_GITLINK, _FILES = "160000", ("100644", "100755")
_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_EMPTY_CLONE = re.compile(r"^error: '(.*)/' does not have a commit checked out", re.MULTILINE)
# A larger file is taken to be data, and is not searched for conflict markers.
_MAX_SEARCHED_BYTES = 16 << 20


class Prepared(NamedTuple):
    """What preparing a worktree did to it."""

    made: list[str]
    """The untracked files, and the ignored folders, each with a `/` at its end."""
    edited: dict[str, str]
    """A checksum of each tracked file that it changed."""


@dataclass(frozen=True)
class Snapshot:
    base: Commit
    tree: str
    paths: list[str]
    summary: str
    """The lines added and removed, such as `+120 -4`."""
    with_markers: list[str]
    nested_clones: list[str]
    """These are left out of `tree`."""
    moves_submodule: bool


class _Difference(NamedTuple):
    path: str
    old_mode: str
    new_mode: str
    old_id: str
    added: int
    removed: int


def what_was_prepared(git: GitInWorktree, folder: str) -> Prepared:
    rows = status_rows(git, "--ignored=matching")
    made = [path for state, path in rows if state in ("??", "!!")]
    tracked = (path for state, path in rows if state not in ("??", "!!"))
    return Prepared(made, {path: checksum(f"{folder}/{path}") for path in tracked})


def status_rows(git: GitInWorktree, *flags: str) -> list[tuple[str, str]]:
    asked = ("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=none")
    return [(row[:2], row[3:]) for row in succeeded(git(*asked, *flags)).entries]


def is_prepared(prepared: Prepared, folder: str) -> Callable[[str, bool], bool]:
    """Returns a test of whether a path, which may be new, is as the set-up made it."""
    made, folders = set(prepared.made), tuple(p for p in prepared.made if p.endswith("/"))

    def test(path: str, is_new: bool) -> bool:
        if is_new:
            return path in made or f"{path}/".startswith(folders)
        return path in prepared.edited and prepared.edited[path] == checksum(f"{folder}/{path}")

    return test


def take(git: GitInWorktree, folder: str, base: Commit, prepared: Prepared) -> Snapshot:
    """It changes the index, and no file."""
    added = git("add", "--all", "--ignore-errors", settings={"core.safecrlf": "false"})
    empty_clones = _EMPTY_CLONE.findall(added.stderr)
    if added.code and len(empty_clones) < added.stderr.count("error: '") + (not empty_clones):
        raise failure(added)
    is_set_up, differences = is_prepared(prepared, folder), _differences(git, base)
    new_links = [d for d in differences if d.new_mode == _GITLINK != d.old_mode]
    submodules = submodule_paths(git, folder) if new_links else []
    clones = [d for d in new_links if d.path not in submodules]
    left_out = {*clones, *(d for d in differences if is_set_up(d.path, not int(d.old_mode)))}
    if left_out:
        restored = "".join(f"{d.old_mode} {d.old_id}\t{d.path}\0" for d in left_out)
        succeeded(git("update-index", "-z", "--index-info", stdin=restored))
    kept = [d for d in differences if d not in left_out]
    nested = [*empty_clones, *(clone.path for clone in clones)]
    return Snapshot(
        base=base,
        tree=succeeded(git("write-tree")).text if kept else base.tree,
        paths=[d.path for d in kept],
        summary=f"+{sum(d.added for d in kept)} -{sum(d.removed for d in kept)}",
        with_markers=[d.path for d in kept if _gains_markers(git, folder, d)],
        nested_clones=[path for path in nested if not is_set_up(path, True)],
        moves_submodule=any(d.new_mode == _GITLINK for d in kept),
    )


def submodule_paths(git: GitInWorktree, folder: str) -> list[str]:
    if not os.path.isfile(f"{folder}/.gitmodules"):
        return []
    listed = git("config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    return [entry.partition("\n")[2] for entry in listed.entries]


def checksum(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return f"{zlib.crc32(file.read()):08x}"


def _differences(git: GitInWorktree, base: Commit) -> list[_Difference]:
    asked = ("diff-index", "--cached", "-z", "--raw", "--numstat", "--no-renames")
    fields = succeeded(git(*asked, "--ignore-submodules=none", base.id, "--")).entries
    # Each file has two fields in the first part, and one in the second.
    raw, counts = fields[: len(fields) // 3 * 2], fields[len(fields) // 3 * 2 :]
    found = []
    for row, path, counted in zip(raw[::2], raw[1::2], counts):
        old_mode, new_mode, old_id = row[1:].split()[:3]
        added, removed = (int(n) if n.isdecimal() else 0 for n in counted.split("\t")[:2])
        found.append(_Difference(path, old_mode, new_mode, old_id, added, removed))
    return found


def _gains_markers(git: GitInWorktree, folder: str, file: _Difference) -> bool:
    path = f"{folder}/{file.path}"
    if not (file.added and file.new_mode in _FILES and os.path.isfile(path)):
        return False
    with open(path, "rb") as opened:
        markers = len(_MARKER.findall(opened.read(_MAX_SEARCHED_BYTES)))
    if markers and file.old_mode in _FILES:
        markers -= len(_MARKER.findall(succeeded(git("cat-file", "blob", file.old_id)).stdout))
    if markers <= 0:
        return False
    # This attribute is git's own way to say that a file holds such lines on purpose.
    size = succeeded(git("check-attr", "-z", "conflict-marker-size", "--", file.path)).entries[2]
    return not size.isdecimal() or int(size) == 7
