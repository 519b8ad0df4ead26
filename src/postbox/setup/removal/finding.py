"""Find the user's mailboxes and wired folders. No list of them is kept, so each leads to others."""

from __future__ import annotations

import os

from postbox.config import find, private
from postbox.config.load import folder_config
from postbox.config.settings import Config
from postbox.desk import Desk
from postbox.errors import ConfigError
from postbox.model.names import from_file_key
from postbox.setup import clients
from postbox.setup.install.ledger import SetupLedger
from postbox.setup.removal import claude_code
from postbox.setup.removal.inventory import Inventory
from postbox.setup.wire.choosing import is_mailbox, resolve
from postbox.talk import who


class Whereabouts:
    """Folders and mailboxes are real paths. It reads files, and changes none."""

    def __init__(self, inventory: Inventory, cwd: str, named: str | None) -> None:
        self._inventory = inventory
        self.mailboxes: list[str] = []
        self.unmixed: list[str] = []
        """The mailboxes that hold nothing but postbox's files."""
        self.wired: list[str] = []
        """The folders that have a .postbox.toml, whether or not it can be read."""
        self.folders: list[str] = []
        """Every folder that was looked at."""
        self.has_worker = False
        """Whether a worker runs on one of the mailboxes."""
        self._add_folder(cwd)
        for path in filter(None, (named, os.environ.get("POSTBOX_DIR"))):
            self._add_mailbox(resolve(cwd, path))
        for directory in private_directories():
            self._add_mailbox(mailbox_of(directory))
        with inventory.trying(claude_code.state_path()):
            for folder in claude_code.projects():
                self._add_folder(folder)

    def add_from(self, ledger: SetupLedger) -> None:
        for owner, entries in ledger.owners.items():
            if owner.startswith("project:"):
                self._add_folder(owner.removeprefix("project:"))
            for part in (part for entry in entries.values() for part in entry.parts):
                if part.label == clients.SANDBOX:
                    self._add_mailbox(part.value)

    def _add_folder(self, folder: str) -> None:
        if not os.path.isdir(folder) or (folder := os.path.realpath(folder)) in self.folders:
            return
        self.folders.append(folder)
        if path := find.find_config(folder):
            if os.path.dirname(path) != folder:
                self._add_folder(os.path.dirname(path))
                return
            self.wired.append(folder)
        try:
            mailbox = folder_config(folder).directory
        except ConfigError:
            return  # It is reported when the folder is unwired.
        self._add_mailbox(mailbox)

    def _add_mailbox(self, path: str) -> None:
        if not (path and is_mailbox(path)) or (path := os.path.realpath(path)) in self.mailboxes:
            return
        self.mailboxes.append(path)
        # Another user's mailbox may be unreadable, and that is no reason to fail.
        if os.access(path, os.R_OK):
            with self._inventory.trying(path):
                # This is outside `guard`, which would start the work that is due.
                box = Desk(Config(path, path))
                self.unmixed += [] if box.has_foreign_files() else [path]
                self.has_worker |= who.has_worker(box.context)
                for folder in who.wired_folders(box.context):
                    self._add_folder(folder)


def private_directories() -> list[str]:
    return children(private.root())


def mailbox_of(private_directory: str) -> str:
    """Empty if the path was too long to be kept in the directory's name."""
    return from_file_key(os.path.basename(private_directory)) or ""


def children(directory: str) -> list[str]:
    names = os.listdir(directory) if os.path.isdir(directory) else []
    return [os.path.join(directory, name) for name in sorted(names)]
