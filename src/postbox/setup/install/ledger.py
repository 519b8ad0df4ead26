"""What `setup` added to which file, and a backup of each file as it was before."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field

from postbox.config.find import ancestors
from postbox.errors import ConfigError
from postbox.setup import edits
from postbox.setup.parts import KINDS, Part


def config_home() -> str:
    return os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")


@dataclass
class LedgerEntry:
    existed: bool
    parts: list[Part] = field(default_factory=list)


class SetupLedger:
    """An owner is a client, a project or a shell. The methods raise OSError and ConfigError."""

    def __init__(self) -> None:
        self.directory = os.path.join(config_home(), "postbox", "setup")
        self._path = os.path.join(self.directory, "ledger.json")
        stored = edits.JsonFile(self._path).values
        try:
            self._made = [str(directory) for directory in stored.get("directories", ())]
            self.owners = {
                owner: {
                    path: LedgerEntry(e["existed"], [KINDS[p.pop("kind")](**p) for p in e["parts"]])
                    for path, e in entries.items()
                }
                for owner, entries in stored.get("owners", {}).items()
            }
        except (AttributeError, KeyError, TypeError):
            cause = f"{self._path} is damaged, or was written by a newer postbox"
            raise ConfigError(cause, "Upgrade postbox, or delete that file.") from None

    def original(self, path: str) -> str | None:
        return edits.read(self._backup(path))

    def back_up(self, path: str, text: str) -> None:
        self._write(self._backup(path), text)

    def record_directories(self, path: str) -> None:
        """Remember the directories that writing `path` will create, for uninstall to remove."""
        for directory in ancestors(os.path.dirname(os.path.realpath(path))):
            if not (os.path.exists(directory) or directory in self._made):
                self._made.append(directory)

    def forget(self, owner: str, path: str) -> None:
        self.owners[owner].pop(path, None)
        edits.remove(self._backup(path))

    def save(self) -> None:
        """Write the ledger, or delete its file if it has no owners left."""
        if not self.owners:
            edits.remove(self._path)
            return
        self.record_directories(self._path)
        owners = {
            owner: {
                path: {
                    "existed": entry.existed,
                    "parts": [{"kind": type(p).__name__, **asdict(p)} for p in entry.parts],
                }
                for path, entry in entries.items()
            }
            for owner, entries in self.owners.items()
        }
        self._write(self._path, json.dumps({"owners": owners, "directories": self._made}, indent=1))

    def remove_empty_directories(self) -> None:
        for directory in sorted(self._made, reverse=True):
            edits.remove_if_empty(directory)
        self._made = list(filter(os.path.exists, self._made))

    def _backup(self, path: str) -> str:
        key = hashlib.sha256(os.fsencode(path)).hexdigest()[:12]
        return os.path.join(self.directory, f"{key}-{os.path.basename(path)}")

    def _write(self, path: str, text: str) -> None:
        self.record_directories(path)
        edits.replace(path, edits.encoded(text), 0o600)  # Settings may hold secrets.
