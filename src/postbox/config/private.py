"""The user's own settings for one mailbox: commands, URLs, secrets and wake permission.

A `.postbox.toml`, or the mailbox itself, may come with a cloned repository, so neither holds these.
"""

from __future__ import annotations

import os

from postbox.errors import ConfigError
from postbox.model.names import file_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Private:
    """A directory that only the user can read, with a JSON file per subject."""

    def __init__(self, mailbox: str) -> None:
        home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        self.directory = f"{home}/postbox/mailboxes/{file_key(os.path.realpath(mailbox))}"

    def path(self, subject: str) -> str:
        return f"{self.directory}/{subject}.json"

    def read(self, subject: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        path, fix = self.path(subject), "Correct the file, or delete it."
        if not os.path.exists(path):
            return {}
        import json

        try:
            with open(path, "rb") as file:
                settings = json.load(file)
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{path} is not JSON ({error})", fix) from None
        if not isinstance(settings, dict):
            raise ConfigError(f"{path} should hold one JSON object", fix)
        return settings

    def write(self, subject: str, settings: dict[str, Any]) -> None:
        """Write the file atomically, or delete it if `settings` is empty."""
        import json

        from postbox.runtime import files

        path = self.path(subject)
        if settings:
            files.replace(path, json.dumps(settings, indent=2).encode() + b"\n", sync=True)
        else:
            files.remove(path)
