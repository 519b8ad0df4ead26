"""A folder's counterparts in the other worktrees of its repository."""

from __future__ import annotations

import os

from postbox.config.find import ancestors, first_line, main_checkout


def counterparts(folder: str) -> list[str]:
    top = next((f for f in ancestors(folder) if os.path.exists(os.path.join(f, ".git"))), None)
    if top is None:
        return []
    records = os.path.join(top, ".git", "worktrees")
    try:
        names = sorted(os.listdir(records))
    except OSError:
        return []
    found = []
    for name in names:
        pointer = os.path.join(records, name, first_line(os.path.join(records, name, "gitdir")))
        worktree = os.path.realpath(os.path.dirname(pointer))
        there = os.path.normpath(os.path.join(worktree, os.path.relpath(folder, top)))
        # Git keeps a deleted worktree's record, and another folder may now have that path.
        if os.path.realpath(main_checkout(worktree) or worktree) == top and os.path.isdir(there):
            found.append(there)
    return found
