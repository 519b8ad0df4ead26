"""The key behind placeholders and revisions. It is never sent to the page."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cache

from postbox.config.private import Private
from postbox.runtime import files

_LENGTH = 32


@cache
def key_for(mailbox: str) -> bytes:
    """It is kept in a private file, so that edits in an open tab can be saved after a restart."""
    path, fresh = f"{Private(mailbox).directory}/board-key", os.urandom(_LENGTH)
    with suppress(OSError):
        if not os.path.exists(path):
            files.write_once(path, fresh)
        with open(path, "rb") as file:
            if len(kept := file.read(_LENGTH)) == _LENGTH:
                return kept
    # A key for this run alone hides as well. Its placeholders are refused after a restart.
    return fresh
