"""A secret that the user keeps in a file."""

from __future__ import annotations

import os

from postbox.errors import UsageError
from postbox.model.text import one_line

_MAX_SECRET_LENGTH = 1024


def read_secret(path: str) -> str:
    """Read a secret from a one-line file. `-` means stdin."""
    name, source = ("stdin", 0) if path == "-" else (one_line(path), os.path.expanduser(path))
    try:
        with open(source, encoding="utf-8-sig", closefd=source != 0) as file:
            secret = file.read(2 * _MAX_SECRET_LENGTH).strip()
    except OSError as error:
        # Do not print the path: the user may have typed the secret itself by mistake.
        cause = f"the secret's file cannot be read ({error.strerror})"
        raise UsageError(cause, "Give --secret-file a file's path, or - for stdin.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8", "Save it as UTF-8.") from None
    if not (0 < len(secret) <= _MAX_SECRET_LENGTH and secret.isprintable()):
        fix = f"Put it alone on one line, of at most {_MAX_SECRET_LENGTH} characters."
        raise UsageError(f"{name} does not hold a secret", fix)
    return secret
