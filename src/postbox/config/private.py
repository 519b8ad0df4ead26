"""The user's own settings for one mailbox: commands, URLs, secrets and wake permission.

A `.postbox.toml`, or the mailbox itself, may come with a cloned repository, so neither holds these.
"""

from __future__ import annotations

import os

from postbox.config.find import first_line
from postbox.errors import ConfigError
from postbox.model.names import file_key
from postbox.runtime import macos
from postbox.store.layout import MAILBOX_ID

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# The subject that says which mailbox the others were made for.
RECORD = "mailbox"


class Private:
    """A directory that only the user can read, with a JSON file per subject."""

    def __init__(self, mailbox: str) -> None:
        self.mailbox = macos.real_path(mailbox)
        self.directory = _directory_of(self.mailbox)
        # Earlier releases went by the spelling that was typed, which on a Mac may be another.
        if macos.is_macos() and not os.path.exists(self.directory):
            if os.path.exists(_directory_of(typed := os.path.realpath(mailbox))):
                self.mailbox, self.directory = typed, _directory_of(typed)

    @classmethod
    def of_real_path(cls, mailbox: str) -> Private:
        """For a path that was a mailbox's, and may be a link now."""
        private = cls.__new__(cls)
        private.mailbox, private.directory = mailbox, _directory_of(mailbox)
        return private

    def has_settings(self) -> bool:
        """Whether it holds more than an agenda and the mailbox's record, which come unasked."""
        names = os.listdir(self.directory) if os.path.isdir(self.directory) else []
        return bool({*names} - {"due", "refused", f"{RECORD}.json"})

    def is_for_another(self) -> bool:
        """Whether another mailbox has come to this path, and not because the user made it here."""
        try:
            record = self.read(RECORD)
        except ConfigError:
            return False  # It is written again.
        path = f"{self.mailbox}/{MAILBOX_ID}"
        token = "" if os.path.islink(path) else first_line(path)
        return "id" in record and not (token and token in (record["id"], record.get("remade")))

    def path(self, subject: str) -> str:
        return f"{self.directory}/{subject}.json"

    def read(self, subject: str) -> dict[str, Any]:
        return read_settings(self.path(subject))

    def write(self, subject: str, settings: dict[str, Any]) -> None:
        """Write the file atomically, or delete it if `settings` is empty."""
        import json

        from postbox.runtime import files

        path = self.path(subject)
        if settings:
            files.replace(path, json.dumps(settings, indent=2).encode() + b"\n", sync=True)
        else:
            files.remove(path)


def root() -> str:
    """It has a directory for each mailbox."""
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return f"{home}/postbox/mailboxes"


def _directory_of(mailbox: str) -> str:
    return f"{root()}/{file_key(mailbox)}"


def read_settings(path: str) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not os.path.exists(path):
        return {}
    import json

    fix = "Correct the file, or delete it."
    try:
        with open(path, "rb") as file:
            settings = json.load(file)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not JSON ({error})", fix) from None
    if not isinstance(settings, dict):
        raise ConfigError(f"{path} should hold one JSON object", fix)
    return settings
