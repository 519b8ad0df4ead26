"""Take postbox out of the user's own files, as `wire --remove` and `setup --uninstall` do."""

from __future__ import annotations

import glob
import os
from contextlib import suppress
from shlex import join, quote

from postbox.config.find import CONFIG_NAME
from postbox.errors import ConfigError
from postbox.model.problems import edit
from postbox.model.text import listed
from postbox.setup import clients, edits
from postbox.setup.clients import claude
from postbox.setup.install import blocks, completion_scripts, installing
from postbox.setup.install.ledger import SetupLedger
from postbox.setup.parts import Hook, Part, WholeFile
from postbox.setup.removal import claude_code
from postbox.setup.removal.finding import Whereabouts
from postbox.setup.removal.inventory import Inventory
from postbox.setup.wire import unwiring, worktrees
from postbox.setup.wire.choosing import Exclusions
from postbox.setup.wire.members import FAILED
from postbox.setup.wire.plan import Choice

_RECORDS = "setup's record and backups"


def unwire(inventory: Inventory, found: Whereabouts) -> None:
    chosen: list[str] = []
    for folder in found.wired:
        with inventory.trying(folder):  # This gives a git worktree's main checkout.
            chosen += unwiring.chosen(Choice(folder, [folder], None, Exclusions(folder, [])))
    edited = {path for folder in dict.fromkeys(chosen) for path in _unwire(inventory, folder)}
    for tree in (tree for folder in chosen for tree in worktrees.counterparts(folder)):
        if tree not in chosen and os.path.exists(path := os.path.join(tree, CONFIG_NAME)):
            inventory.leave(path, "a worktree's copy of the wiring", f"rm {quote(path)}")
    for folder in found.folders:
        for path in (claude.settings_path(folder), claude.local_settings_path(folder)):
            # In the home folder this is the file of `setup`, whose turn comes later.
            if path not in (*edited, claude.user_settings_path()):
                claude_code.list_settings(inventory, path)
        for copy in sorted(glob.glob(f"{glob.escape(folder)}/{CONFIG_NAME}.removed*")):
            inventory.leave(copy, "a copy, with settings or comments of yours", f"rm {quote(copy)}")


def _unwire(inventory: Inventory, folder: str) -> list[str]:
    """Returns the settings files that need no further look."""
    path, own_settings = os.path.join(folder, CONFIG_NAME), claude.settings_path(folder)
    if os.lstat(path).st_uid != os.geteuid():
        command = join(["postbox", "wire", "--remove", folder, "--apply"])
        inventory.leave(path, "another user's wiring", command)
        return [own_settings]
    removal = unwiring.unwire(folder, None, save=inventory.apply)
    for settings in removal.settings:
        inventory.removed(settings, "postbox's entries")
    if removal.state == FAILED:
        inventory.fail(path, f"{removal.note} {folder} is still wired.")
        return [own_settings, *removal.settings]
    inventory.removed(path, "the folder's wiring" + ("; a copy is kept" if removal.note else ""))
    return removal.settings


def uninstall(inventory: Inventory, ledger: SetupLedger) -> None:
    had_records = os.path.isdir(ledger.directory)
    changes = [
        change
        for owner in list(ledger.owners)
        for change in installing.uninstall(ledger, owner, [], save=inventory.apply)
    ]
    for change in changes:
        if change.error:
            inventory.fail(change.path, change.error)
        elif change.after != change.before:
            inventory.removed(change.path, f"the {listed(list(dict.fromkeys(change.labels)))}")
    if not any(change.error for change in changes):
        if had_records and not os.path.isdir(ledger.directory):
            inventory.removed(ledger.directory, _RECORDS)
        inventory.delete(ledger.directory, _RECORDS)
    _list_unrecorded(inventory, {change.path: change.after or "" for change in changes})


def _list_unrecorded(inventory: Inventory, texts: dict[str, str]) -> None:
    """List the parts that setup did not add, or that were edited. `texts` are the changed files."""
    parts = [part for client in clients.known().values() for part in client.wants(["postbox"], [])]
    for shell in completion_scripts.SHELLS:
        parts += blocks.for_completion(shell, "")
    for part in parts:
        with suppress(ConfigError):  # A broken file that setup never changed is not its concern.
            text = texts[part.path] if part.path in texts else edits.read(part.path) or ""
            if part.equivalents(text) if isinstance(part, Hook) else part.is_in(text):
                what = f"the {part.label}, which you added or edited"
                inventory.leave(part.path, what, _command_to_remove(part))


def _command_to_remove(part: Part) -> str:
    return f"rm {quote(part.path)}" if isinstance(part, WholeFile) else edit(part.path)
