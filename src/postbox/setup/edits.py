"""The only place that changes a user's own files. Each change is whole or not made."""

from __future__ import annotations

import errno
import json
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from postbox.errors import ConfigError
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
        mark = _BOM if self._text.startswith(_BOM) else ""
        return mark + json_text.rewritten(self._text.removeprefix(_BOM), self.values)

    def save(self) -> None:
        replace(self.path, encoded(self.text()))

    def get(self, *keys: str) -> Any:
        value: Any = self.values
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def container(self, keys: Sequence[str], innermost: type) -> Any:
        """The list or the object there, which is made if it is missing."""
        value: Any = self.values
        for depth, key in enumerate(keys, 1):
            kind = innermost if depth == len(keys) else dict
            if value.get(key) is None:
                value[key] = kind()
            value = value[key]
            if not isinstance(value, kind):
                where, called = ".".join(keys[:depth]), "a list" if kind is list else "an object"
                raise ConfigError(f"{self.path}: {where} is not {called}", "Mend it.")
        return value

    def prune(self, keys: Sequence[str], earlier: JsonFile | None = None) -> None:
        """Drop what is empty on the way to these keys, unless `earlier` had it too."""
        for depth in range(len(keys), 0, -1):
            way = keys[:depth]
            if self.get(*way) in ([], {}) and (not earlier or earlier.get(*way) is None):
                del self.get(*way[:-1])[way[-1]]

    def _parse(self, comments: bool) -> dict[str, Any]:
        text = self._text.removeprefix(_BOM)
        text = json_text.without_comments(text) if comments else text
        try:
            values = json.loads(text, object_pairs_hook=self._object) if text.strip() else {}
        except json.JSONDecodeError as error:
            cause = f"{self.path} is not JSON (line {error.lineno}: {error.msg})"
            raise ConfigError(cause, "Mend that line.") from None
        except (RecursionError, ValueError):
            values = None
        if not isinstance(values, dict):
            raise ConfigError(f"{self.path} does not hold a JSON object", "Mend it.")
        return values

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in pairs:
            if key in values:  # Which of the two counts is up to each reader.
                raise ConfigError(f'{self.path} has "{key}" twice', "Merge the two.")
            values[key] = value
        return values


def read(path: str) -> str | None:
    """With its mark and its line ends; None if there is no such file. Raises ConfigError."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_FILE_BYTES:
            raise ConfigError(f"{path} is not a file of at most 64 MiB", "Move it away.")
        with open(path, encoding="utf-8", newline="") as file:
            return file.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}", "Make it readable.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8", "Save it as UTF-8.") from None


def encoded(text: str) -> bytes:
    """Half a surrogate pair goes back as the escape that it came from."""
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
    """A link stays a link, and the file behind it changes: dotfile managers rely on that."""
    path = os.path.realpath(path)
    before = os.stat(path) if os.path.exists(path) else None
    if before and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with _staged(path, data, before, mode) as staged:
        os.replace(staged, path)


def remove(path: str) -> None:
    """A link goes, and not the file behind it."""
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
    # Settings may hold secrets, so the copy is never more open than the original.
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
