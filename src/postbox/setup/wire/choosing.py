"""Which folders a `wire` means: the named ones, those under `--all`, and the caller's own."""

from __future__ import annotations

import os
import stat

from postbox.config import find
from postbox.errors import UsageError
from postbox.model.location import CLAIMED, READY
from postbox.model.names import address_key
from postbox.setup.wire.members import is_same, is_within

_NEVER = ("node_modules", "__pycache__")
_PROJECT_MARKS = (".git", "CLAUDE.md", "AGENTS.md")


def resolve(cwd: str, path: str) -> str:
    """A slash command meets no shell, so `~` is still there."""
    return os.path.realpath(os.path.join(cwd, os.path.expanduser(path)))


class Exclusions:
    """Each is a folder's name or its path."""

    def __init__(self, cwd: str, words: list[str]) -> None:
        self._cwd = cwd
        self._words = words
        self.unused = list(words)

    def __contains__(self, folder: str) -> bool:
        name, real = address_key(os.path.basename(folder)), os.path.realpath(folder)
        matching = [
            word
            for word in self._words
            if address_key(word.rstrip("/")) == name or resolve(self._cwd, word) == real
        ]
        self.unused = [word for word in self.unused if word not in matching]
        return bool(matching)


def children(parent: str, mailbox: str) -> list[str]:
    try:
        names = sorted(os.listdir(parent))
    except OSError as error:
        raise UsageError(f"{parent}: {error.strerror}", "Give --all a folder of folders.") from None
    paths = [os.path.join(parent, n) for n in names if not n.startswith(".") and n not in _NEVER]
    return [p for p in paths if os.path.isdir(p) and not is_same(p, mailbox) and not is_mailbox(p)]


def own_folder(cwd: str, mailbox: str, parent: str | None, chosen: list[str]) -> str | None:
    """The folder that the caller sends from, unless it is covered or is no place to wire."""
    folder = find.in_main_checkout(cwd)
    if any(is_within(folder, other) for other in chosen) or is_within(folder, mailbox):
        return None
    if not _is_project(folder) and (above := find.find_config(folder)):
        if not (parent and is_same(folder, parent)):
            return os.path.dirname(above)
    # Every project below it would take its name and its mail.
    if is_within(os.path.expanduser("~"), folder) or os.stat(folder).st_mode & stat.S_ISVTX:
        return None
    if parent and is_same(folder, parent) and not _is_project(folder):
        finds_it = is_same(mailbox, os.path.join(folder, find.DEFAULT_MAILBOX))
        if finds_it and not find.find_config(folder):
            return None
    return folder


def _is_project(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in _PROJECT_MARKS)


def is_mailbox(folder: str) -> bool:
    return all(os.path.isdir(os.path.join(folder, name)) for name in (READY, CLAIMED))
