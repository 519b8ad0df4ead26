"""The only code that changes a user's own files. Every write is atomic."""

from __future__ import annotations

import errno
import json
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from postbox.errors import ConfigError
from postbox.runtime.json_comments import without_comments
from postbox.setup import json_text

_BOM = "\ufeff"
_MAX_FILE_BYTES = 64 << 20


class JsonFile:
    """A JSON object. Saving changes only what was changed in `values`."""

    def __init__(self, path: str, text: str | None = None, *, comments: bool = False) -> None:
        """A missing or blank file is an empty object. Raises ConfigError."""
        self.path = path
        self._text = (read(path) or "") if text is None else text
        self.values = self._parse(comments)

    def text(self) -> str:
        bom = _BOM if self._text.startswith(_BOM) else ""
        return bom + json_text.rewritten(self._text.removeprefix(_BOM), self.values)

    def save(self) -> None:
        replace(self.path, encoded(self.text()))

    def get(self, *keys: str) -> Any:
        value: Any = self.values
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def container(self, keys: Sequence[str], innermost: type) -> Any:
        """Return the list or object at this key path, creating it if it is missing."""
        value: Any = self.values
        for depth, key in enumerate(keys, 1):
            kind = innermost if depth == len(keys) else dict
            if value.get(key) is None:
                value[key] = kind()
            value = value[key]
            if not isinstance(value, kind):
                where, wanted = ".".join(keys[:depth]), "a list" if kind is list else "an object"
                raise ConfigError(f"{self.path}: {where} is not {wanted}", "Correct it.")
        return value

    def prune(self, keys: Sequence[str], earlier: JsonFile | None = None) -> None:
        """Remove the empty containers along this key path, except those that `earlier` has."""
        for depth in range(len(keys), 0, -1):
            prefix = keys[:depth]
            if self.get(*prefix) in ([], {}) and (not earlier or earlier.get(*prefix) is None):
                del self.get(*prefix[:-1])[prefix[-1]]

    def _parse(self, comments: bool) -> dict[str, Any]:
        text = self._text.removeprefix(_BOM)
        text = without_comments(text) if comments else text
        try:
            values = json.loads(text, object_pairs_hook=self._object) if text.strip() else {}
        except json.JSONDecodeError as error:
            cause = f"{self.path} is not JSON (line {error.lineno}: {error.msg})"
            raise ConfigError(cause, "Correct that line.") from None
        except (RecursionError, ValueError):
            values = None
        if not isinstance(values, dict):
            raise ConfigError(f"{self.path} does not hold a JSON object", "Correct it.")
        return values

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in pairs:
            if key in values:  # JSON parsers disagree on which duplicate wins.
                raise ConfigError(f'{self.path} has "{key}" twice', "Merge the two.")
            values[key] = value
        return values


def read(path: str) -> str | None:
    """The text with its BOM and line endings, or None if it is missing. Raises ConfigError."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_FILE_BYTES:
            raise ConfigError(f"{path} is over 64 MiB, or is not a regular file", "Move it away.")
        with open(path, encoding="utf-8", newline="") as file:
            return file.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}", "Make it readable.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8", "Save it as UTF-8.") from None


def encoded(text: str) -> bytes:
    """Encode as UTF-8. A lone surrogate is written as the JSON escape that it was read from."""
    return text.encode(errors="backslashreplace")


def create(path: str, data: bytes) -> None:
    """Raises FileExistsError rather than overwrite."""
    with _staged(path, data) as staged:
        try:
            os.link(staged, path)
        except OSError:
            if os.path.lexists(path):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path) from None
            os.rename(staged, path)  # Some file systems have no hard links.


def replace(path: str, data: bytes, mode: int = 0o666) -> None:
    """If `path` is a symlink, its target is replaced. Dotfile managers rely on that."""
    path = os.path.realpath(path)
    before = os.stat(path) if os.path.exists(path) else None
    if before and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with _staged(path, data, before, mode) as staged:
        os.replace(staged, path)


def rename(source: str, destination: str) -> None:
    os.rename(source, destination)


def remove(path: str) -> None:
    """If `path` is a symlink, this removes the link and not its target."""
    with suppress(FileNotFoundError):
        os.unlink(path)


def remove_if_empty(directory: str) -> None:
    with suppress(OSError):
        os.rmdir(directory)


@contextmanager
def _staged(
    path: str, data: bytes, like: os.stat_result | None = None, mode: int = 0o666
) -> Iterator[str]:
    staged = f"{path}.{os.urandom(4).hex()}.tmp"
    # Settings may hold secrets, so the copy never has wider permissions than the original.
    descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if like else mode)
    try:
        with open(descriptor, "wb") as file:
            if like:
                with suppress(PermissionError):
                    os.fchown(descriptor, like.st_uid, like.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(like.st_mode))
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        yield staged
    finally:
        with suppress(FileNotFoundError):
            os.unlink(staged)
