"""Read a SQLite file without touching it."""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from postbox.errors import PostboxError
from postbox.pulse import time_of

_PARTS = ("", "-wal", "-journal")
_TRIES = 10


@contextmanager
def copy_of(path: str) -> Iterator[sqlite3.Connection]:
    """Open a copy. SQLite writes beside a WAL database even to read; `immutable` skips the WAL."""
    with tempfile.TemporaryDirectory(prefix="postbox-") as folder:
        try:
            with closing(sqlite3.connect(_copy(path, folder))) as database:
                database.row_factory = sqlite3.Row
                yield database
        except sqlite3.Error as error:
            fix = "Nothing was imported; see whether its own tool still opens it."
            raise PostboxError(f"{path} cannot be read ({error})", fix) from None


def _copy(path: str, folder: str) -> str:
    for attempt in range(_TRIES):
        copy, before = f"{folder}/{attempt}.db", [time_of(path + part) for part in _PARTS]
        for part in _PARTS:
            try:
                shutil.copyfile(path + part, copy + part)
            except FileNotFoundError:
                continue
            except OSError as error:
                cause = f"{os.path.basename(path + part)} cannot be copied ({error})"
                raise PostboxError(cause, "Nothing was imported.") from None
        time.sleep(0.02)  # So that a write during the copy shows as a new file time.
        if before == [time_of(path + part) for part in _PARTS]:
            return copy
    raise PostboxError(f"{path} keeps changing", "Stop the tool that uses it, and try again.")
