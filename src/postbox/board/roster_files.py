"""The board's restricted access to the roster and its knowledge files."""

from __future__ import annotations

import hmac
import os
from collections.abc import Iterator
from contextlib import contextmanager

from postbox.agents.roster import files, schema
from postbox.errors import ConfigError, PostboxError, StorageError, UsageError
from postbox.model.text import one_line

ABSENT = ""


class FileChanged(PostboxError):
    reason = "file-changed"


class RosterFiles:
    """A file is called `agents.toml`, `NAME.md` or `AGENT/NAME.md`, whatever its path."""

    def __init__(self, path: str, *, editable: bool) -> None:
        self.path, self.editable = path, editable

    def knowledge(self) -> list[str]:
        """The knowledge files' names, including those of agents no longer in the roster."""
        with _as_storage_error(self._root(), "read"):
            folders = os.listdir(self._root()) if os.path.isdir(self._root()) else []
            return files.knowledge_names(self.path, [folder.lower() for folder in folders])

    def read(self, name: str) -> str | None:
        path = self._checked_path(name)
        if name == files.NAME:
            return files.read_text(path) if os.path.exists(path) else None
        try:
            return files.read_knowledge(self.path, name)
        except ConfigError:
            if os.path.lexists(path):
                raise
            return None

    def read_unchanged(self, name: str, revision: str, key: bytes) -> str | None:
        text = self.read(name)
        if revision_of(text, key) != revision:
            since = "was removed" if text is None else "has changed"
            cause = f"{name} {since} since you opened it" if revision else f"{name} exists already"
            raise FileChanged(cause, "It was left as it is.")
        return text

    def write(self, name: str, text: str) -> None:
        with _as_storage_error(self._checked_path(name), "saved"):
            if name == files.NAME:
                files.save(self.path, text)
            else:
                files.save_knowledge(self.path, name, text)

    def remove(self, name: str) -> None:
        with _as_storage_error(self._checked_path(name), "removed"):
            files.delete_knowledge(self.path, name)

    def _root(self) -> str:
        return f"{schema.folder_of(self.path)}/{files.KNOWLEDGE}"

    def _checked_path(self, name: str) -> str:
        if not self.editable:
            cause = "this board may not open the agents' files"
            raise UsageError(cause, "Start it again with --edit-agents.")
        if name == files.NAME:
            return self.path
        path = f"{self._root()}/{name}"
        if not (name.isprintable() and os.path.realpath(path).startswith(f"{self._root()}/")):
            cause = f'"{one_line(name, 60)}" is not a file inside {self._root()}'
            raise UsageError(cause, "The board does not follow symlinks out of that folder.")
        return path


def revision_of(text: str | None, key: bytes) -> str:
    """A plain hash would confirm a guess at a hidden secret, since the page has the rest."""
    return ABSENT if text is None else hmac.digest(key, f"file {text}".encode(), "sha256").hex()


@contextmanager
def _as_storage_error(path: str, done: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{path} cannot be {done} ({error.strerror})"
        raise StorageError(cause, "Fix that, and try again.") from None
