"""Name the cause when two Unix users have used one mailbox. Its files are private to one."""

from __future__ import annotations

import os
import pwd
from shlex import quote

from postbox.config.find import ancestors
from postbox.store.layout import FORMAT, NAMES


class Mixup:
    """`command` mends it, or else shows how to run postbox here."""

    def __init__(self, cause: str, advice: str, command: str) -> None:
        self.cause, self.advice, self.command = cause, advice, command


def of_path(path: str, root: str) -> Mixup | None:
    """Why this process was denied `path`, if another user is the reason."""
    if root not in ancestors(path):
        return None
    if mixup := of_mailbox(root):
        return mixup
    if not os.path.exists(f"{root}/{FORMAT}"):
        return None
    theirs = next((p for p in ancestors(path) if os.path.lexists(p)), root)
    if root not in ancestors(theirs) or (owner := os.lstat(theirs).st_uid) == os.geteuid():
        return None
    return Mixup(
        f"{theirs} belongs to {_name(owner)}, who has run postbox in your mailbox",
        "One mailbox serves one Unix user. To take it back",
        _giving(root, os.geteuid()),
    )


def of_mailbox(root: str) -> Mixup | None:
    """The mailbox's user is whoever made it, even in a directory that a group may write in."""
    made = f"{root}/{FORMAT}"
    if not os.path.exists(made):
        # It is closed to this user, or else it is still empty and belongs to nobody yet.
        made = root if os.path.exists(root) and not os.access(root, os.W_OK | os.X_OK) else ""
    if not made or (owner := os.stat(made).st_uid) == os.geteuid():
        return None
    me, user = _name(os.geteuid()), quote(_name(owner))
    # A cloned mailbox may be a link to a directory of the system's, which must stay root's.
    if owner == 0 and (host := os.stat(os.path.dirname(os.path.realpath(root))).st_uid):
        cause = f"root has made {root} in a folder of another user, and its files are private"
        return Mixup(cause, "To hand it over", _giving(root, host))
    return Mixup(
        f"{root} belongs to {_name(owner)}, who cannot share its private files with {me}",
        f"Run postbox as that user (for Docker, with --user {owner}), as in",
        f"sudo -Hu {user} postbox status --dir {quote(root)}",
    )


def search(root: str) -> Mixup | None:
    """Look at the owner of every file. This is slow, so it needs a reason."""
    if mixup := of_mailbox(root):
        return mixup
    for directory, directories, files in os.walk(root):
        if directory == root:  # A volume of its own has root's lost+found, for example.
            directories[:], files[:] = NAMES.keys() & directories, NAMES.keys() & files
        for path in (f"{directory}/{name}" for name in (*directories, *files)):
            try:
                if os.lstat(path).st_uid != os.geteuid():
                    return of_path(path, root)
            except OSError:
                continue  # It has moved since it was listed.
    return None


def _giving(root: str, user: int) -> str:
    return f"sudo chown -R {user} {quote(os.path.realpath(root))}"


def _name(user: int) -> str:
    try:
        return pwd.getpwuid(user).pw_name
    except KeyError:
        return f"#{user}"  # This is how sudo takes a number.
