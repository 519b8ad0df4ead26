"""The folders in which the user lets postbox start a model's turn, and spend tokens, unprompted."""

from __future__ import annotations

from postbox.config.private import Private
from postbox.errors import ConfigError
from postbox.runtime import macos

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# Permission to wake an idle session, and to pass messages to the teammates that a session leads.
WAKE, TEAMS = KINDS = ("wake", "teams")
# The hooks' shell command checks for this subject's file before it starts Python.
SUBJECT = "wake"


class WakePermission:
    """Folders are real paths in the main checkout. Its methods raise ConfigError and OSError."""

    def __init__(self, mailbox: str) -> None:
        self._private = Private(mailbox)
        self._settings = self._private.read(SUBJECT)
        for kind in KINDS:
            folders = self._settings.get(kind, [])
            if not (isinstance(folders, list) and all(isinstance(f, str) for f in folders)):
                cause = f'{self.path_for(mailbox)}: "{kind}" is not a list of folders'
                raise ConfigError(cause, "Correct the file, or delete it.")

    @staticmethod
    def path_for(mailbox: str) -> str:
        return Private(mailbox).path(SUBJECT)

    def folders(self, kind: str) -> list[str]:
        return list(self._settings.get(kind, ()))

    def covers(self, kind: str, folder: str) -> bool:
        return _is_among(folder, self.folders(kind))

    def grant(self, kind: str, folders: Iterable[str], *, save: bool = True) -> list[str]:
        """Returns the folders that did not have the permission yet."""
        new = [folder for folder in folders if not self.covers(kind, folder)]
        if new and save:
            self._save({kind: self.folders(kind) + new})
        return new

    def withdraw(self, folders: Iterable[str], *, save: bool = True) -> list[str]:
        """Withdraw every kind of permission. Returns the folders that had any."""
        had = [folder for folder in folders if any(self.covers(k, folder) for k in KINDS)]
        if had and save:
            self._save({k: [f for f in self.folders(k) if not _is_among(f, had)] for k in KINDS})
        return had

    def _save(self, changed: dict[str, list[str]]) -> None:
        merged = {**self._settings, **changed}
        self._settings = {key: value for key, value in merged.items() if value != []}
        self._private.write(SUBJECT, self._settings)


def _is_among(folder: str, folders: list[str]) -> bool:
    return any(macos.is_same_path(folder, other) for other in folders)
