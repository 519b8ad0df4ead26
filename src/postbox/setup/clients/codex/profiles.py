"""Codex's permission profiles. Once `default_permissions` names one, it decides the sandbox."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from postbox.config.find import ancestors
from postbox.errors import ConfigError
from postbox.model.text import with_tilde
from postbox.setup import edits
from postbox.setup.parts import Part, TomlMember
from postbox.setup.toml_text import TomlText, dotted

_LABEL = "permission profile's rule"
_WORKSPACE, _UNRESTRICTED = ":workspace", ":danger-full-access"
# Codex reads a path with one of these as a pattern, and does not start if that is to be writable.
_PATTERN = re.compile(r"[*?\[\]]")


class PermissionProfile:
    """The one that these files select, the first file winning. Raises ConfigError."""

    def __init__(self, paths: list[str]) -> None:
        self._files = {path: TomlText(path, edits.read(path) or "") for path in paths}
        self.name = self._text("default_permissions")
        """Empty if the older sandbox settings apply."""
        keys = ("permissions", self.name) if self._is_custom else ("default_permissions",)
        self.path = next((p for p, file in self._files.items() if file.has(keys)), paths[-1])
        """The file in which the user can change it."""

    @classmethod
    def in_folder(cls, cwd: str, user_settings: str) -> PermissionProfile:
        """A project's own settings count up to the top of its repository."""
        folders = ancestors(cwd)
        top = next((n for n, f in enumerate(folders) if os.path.exists(f"{f}/.git")), 0)
        return cls([*(f"{f}/.codex/config.toml" for f in folders[: top + 1]), user_settings])

    def rule_for(self, mailbox: str) -> Part | None:
        """The rule that opens the mailbox, or None if the profile cannot be given one."""
        file, keys = self._files[self.path], ("permissions", self.name, "filesystem", mailbox)
        if not (self._is_custom and file.has(keys[:2])) or _PATTERN.search(mailbox):
            return None
        if with_tilde(mailbox) != mailbox and file.has((*keys[:-1], with_tilde(mailbox))):
            return None  # The user has a rule for it, in the other spelling.
        try:
            file.with_value(keys, "write")
        except ConfigError:
            return None  # An inline table must not keep Codex from the rest of the set-up.
        return TomlMember(_LABEL, self.path, "write", list(keys))

    def lets_write(self, mailbox: str, cwd: str) -> bool:
        names = list(self._lineage())
        if not names or _UNRESTRICTED in names:
            return True
        for folder in ancestors(mailbox):  # The rule for the longest path wins.
            for name in names:
                for spelled in (folder, with_tilde(folder)):
                    if access := self._text("permissions", name, "filesystem", spelled):
                        return access == "write"
            if folder == cwd and _WORKSPACE in names:
                return True
        return False

    def remedy(self, mailbox: str) -> str:
        if _PATTERN.search(mailbox):
            return "move the mailbox to a path without * ? [ or ], which a profile cannot open"
        name = self.name if self._is_custom else "mine"
        rule = (
            f'{dotted((mailbox,))} = "write" under [{dotted(("permissions", name, "filesystem"))}]'
        )
        if self._is_custom:
            return f"set {rule}"
        return (
            f'it is built in, so set default_permissions = "{name}", '
            f'extends = "{self.name}" under [permissions.{name}], and {rule}'
        )

    @property
    def _is_custom(self) -> bool:
        return bool(self.name) and not self.name.startswith(":")

    def _lineage(self) -> Iterator[str]:
        """Its name, and then those of the profiles that it extends."""
        name, seen = self.name, set()
        while name and name not in seen:
            seen.add(name)
            yield name
            name = self._text("permissions", name, "extends")

    def _text(self, *keys: str) -> str:
        values = (file.get(*keys) for file in self._files.values())
        return next((value for value in values if isinstance(value, str)), "")
