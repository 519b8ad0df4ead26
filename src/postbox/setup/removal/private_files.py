"""Empty postbox's configuration directory of all but what the user wrote there."""

from __future__ import annotations

import os
from fnmatch import fnmatchcase
from shlex import join

from postbox.config.private import root as private_root
from postbox.repository.file_lock import FileLock
from postbox.setup.install.ledger import config_home
from postbox.setup.removal import finding
from postbox.setup.removal.inventory import Inventory

# What postbox makes among a mailbox's private settings. Anything else is the user's: a roster
# lies there, and so may its knowledge and its tools.
_OURS = {
    "mailbox.json": "the record by which a moved or lost mailbox is noticed",
    "wake.json": "the permission to wake sessions",
    "links.json": "the links; what they put on other machines stays there",
    "site.json": "this site's key, and the keys that it trusts",
    "*-token.json": "an access token",
    "board-key": "the key with which the board hides secrets",
    "webhook-*.json": "a webhook's queue of posts",
    "webhook-*.secret": "a webhook's secret",
    "mail-*.secret": "a mail link's password",
    "mail-*.db": "a mail link's record",
    "mail-*.db-journal": "a mail link's record",
    "clones": "the git links' clones",
    "due": "the times at which links and schedules are due",
    ".r" + "[0-9a-f]" * 16: "an interrupted write",
}
# It is longer than a runner of due work lingers after its last job.
_PATIENCE_S = 20


def directory() -> str:
    return os.path.join(config_home(), "postbox")


def remove(inventory: Inventory) -> None:
    for private in finding.private_directories():
        if os.path.islink(private) or not os.path.isdir(private):
            _leave(inventory, private)
            continue
        with inventory.trying(private):
            _remove_of_mailbox(inventory, private)
    inventory.prune(private_root())


def list_the_rest(inventory: Inventory) -> None:
    """Such as the files of keys for services."""
    for path in finding.children(directory()):
        name = os.path.basename(path)
        if name not in ("mailboxes", "setup") and not name.startswith("completion."):
            _leave(inventory, path)
    inventory.prune(directory())


def _remove_of_mailbox(inventory: Inventory, private: str) -> None:
    # A runner that is at work would write its files again.
    runner = FileLock(f"{private}/due/runner.lock")
    if inventory.apply and os.path.isdir(f"{private}/due") and not runner.acquire(_PATIENCE_S):
        inventory.fail(private, f"A link or a schedule is at work in {private}. Let it end.")
        return
    try:
        for path in finding.children(private):
            name = os.path.basename(path)
            if what := next((_OURS[shape] for shape in _OURS if fnmatchcase(name, shape)), ""):
                inventory.delete(path, what)
            else:
                _leave(inventory, path)
    finally:
        runner.release()
    inventory.prune(private)


def _leave(inventory: Inventory, path: str) -> None:
    inventory.leave(path, "yours", join(["rm", "-r", path]))
