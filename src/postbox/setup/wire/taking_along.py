"""Move a mailbox's private settings from its old path to its new one.

Each file is renamed by itself, so an interrupted move can be run again. What was set up at the new
path in the meantime is kept.
"""

from __future__ import annotations

import os
import shutil

from postbox.config import links, wake_permission
from postbox.config.private import RECORD, Private
from postbox.runtime import files
from postbox.setup import edits

_RECORD, _LINKS, _WAKE = (
    f"{subject}.json" for subject in (RECORD, links.SUBJECT, wake_permission.SUBJECT)
)


def take(old: str, new: str, is_replaced: bool, *, save: bool) -> tuple[list[str], list[str]]:
    """Returns the names that were taken, and the paths that were left.

    If the mailbox `is_replaced`, the settings at `new` are an earlier one's, and are set aside.
    """
    source, goal = Private.of_real_path(old), Private.of_real_path(new)
    if not os.path.isdir(source.directory):
        return [], []
    if save:
        if is_replaced:
            edits.rename(goal.directory, f"{goal.directory}.{os.urandom(4).hex()}")
        os.makedirs(goal.directory, 0o700, exist_ok=True)
    # No link runs until the list of links is there, and by then its keys and its agenda are.
    names = sorted({*os.listdir(source.directory)} - {_RECORD}, key=lambda n: (n == _LINKS, n))
    left = []
    for name in names if save else ():
        if name in (_LINKS, _WAKE):
            _merge(source, goal, name.removesuffix(".json"))
        else:
            left += _move(f"{source.directory}/{name}", f"{goal.directory}/{name}")
    return [name for name in names if f"{source.directory}/{name}" not in left], left


def forget(private: Private) -> None:
    """Remove the record of the mailbox, and the directory if that was all."""
    files.remove(private.path(RECORD))
    edits.remove_if_empty(private.directory)


def _merge(source: Private, goal: Private, subject: str) -> None:
    """Of two links with one name the newer stays, and two lists of folders are joined."""
    merged = source.read(subject)
    for key, value in goal.read(subject).items():
        is_list = isinstance(value, list) and isinstance(merged.get(key), list)
        merged[key] = [*merged[key], *value] if is_list else value
    goal.write(subject, merged)
    source.write(subject, {})


def _move(source: str, goal: str) -> list[str]:
    """Returns the paths that were left, because their new names are taken."""
    name = os.path.basename(source)
    if not os.path.lexists(goal):
        edits.rename(source, goal)
    elif name in ("due", "clones"):
        for child in os.listdir(source):
            if not os.path.lexists(f"{goal}/{child}"):
                edits.rename(f"{source}/{child}", f"{goal}/{child}")
        shutil.rmtree(source)  # Only locks and clones are left, which are made again if need be.
    else:
        return [source]
    return []
