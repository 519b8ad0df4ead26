"""Where the settings are. Hooks ask this in every folder, wired or not, so it needs only `os`."""

from __future__ import annotations

import os

CONFIG_NAME = ".postbox.toml"
DEFAULT_MAILBOX = "_briefs"


def ancestors(folder: str) -> list[str]:
    """The folder itself, then each one above it."""
    folders = [folder]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def find_config(folder: str) -> str | None:
    """The nearest file upward. A git worktree without its own uses its main checkout's."""
    for current in ancestors(folder):
        if os.path.lexists(path := os.path.join(current, CONFIG_NAME)):
            return path
        if main_checkout(current) and (path_there := find_config(in_main_checkout(folder))):
            return path_there
    return None


def in_main_checkout(folder: str) -> str:
    """Map a folder in a git worktree to the main checkout. Other folders are returned as is."""
    for current in ancestors(folder):
        if main := main_checkout(current):
            return os.path.normpath(os.path.join(main, os.path.relpath(folder, current)))
    return folder


def find_unconfigured_mailbox(folder: str) -> str | None:
    """A `_briefs` that postbox made in this folder or above, used without any settings."""
    for current in ancestors(folder):
        if os.path.exists(os.path.join(current, DEFAULT_MAILBOX, ".format")):
            return os.path.join(current, DEFAULT_MAILBOX)
    return None


def is_wired(folder: str) -> bool:
    named = os.environ.get("POSTBOX_DIR")
    return bool(named or find_config(folder) or find_unconfigured_mailbox(folder))


def git_directory(folder: str) -> str | None:
    """`.git`, or where a worktree's or a submodule's `.git` file points."""
    path = os.path.join(folder, ".git")
    if os.path.isdir(path):
        return path
    pointer = first_line(path)
    if not pointer.startswith("gitdir: "):
        return None
    return os.path.normpath(os.path.join(folder, pointer.removeprefix("gitdir: ")))


def common_directory(git: str) -> str:
    """The git directory that all of a repository's worktrees share."""
    return os.path.normpath(os.path.join(git, first_line(os.path.join(git, "commondir"))))


def main_checkout(folder: str) -> str | None:
    """If this is the top of a linked worktree, the top of the checkout that it was made from."""
    if not os.path.isfile(os.path.join(folder, ".git")):
        return None
    git = git_directory(folder)
    if not git or (common := common_directory(git)) == git:
        return None
    main, name = os.path.split(common)
    is_checkout = name == ".git" and os.path.isdir(common)
    return main if is_checkout and folder not in ancestors(main) else None


def first_line(path: str) -> str:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return os.fsdecode(os.read(descriptor, 4096).partition(b"\n")[0]).strip()
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return ""
