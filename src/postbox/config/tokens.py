"""The access token that a local server requires from its callers."""

from __future__ import annotations

import hmac
import os
import secrets

from postbox.config.private import Private
from postbox.errors import ConfigError
from postbox.runtime import files

MIN_LENGTH = 16


class Token:
    """`origin` is the variable or the file that it came from, and is safe to print."""

    def __init__(self, value: object, origin: str, fix: str) -> None:
        text = value.strip() if isinstance(value, str) else ""
        if len(text) < MIN_LENGTH or not all("!" <= character <= "~" for character in text):
            cause = f"the token in {origin} is not {MIN_LENGTH} or more visible ASCII characters"
            raise ConfigError(cause, fix)
        self.value = text
        self.origin = origin

    def matches(self, offered: str | None) -> bool:
        """Compares in constant time, to prevent timing attacks."""
        return hmac.compare_digest((offered or "").encode(errors="replace"), self.value.encode())


def token_for(mailbox: str, subject: str, variable: str) -> Token:
    """From the environment variable, else from a private file that is made on first use."""
    if given := os.environ.get(variable):
        return Token(given, f"${variable}", "Set a longer one, or unset it to have one made.")
    private, name = Private(mailbox), f"{subject}-token"
    path, fix = private.path(name), "Delete the file, and a new token is made."
    try:
        if not os.path.exists(path):
            # If another server starts at the same moment, both use the same token.
            files.write_once(path, b'{"token": "%s"}\n' % secrets.token_urlsafe(32).encode())
        if os.stat(path).st_mode & 0o077:
            raise ConfigError(f"other users may read the token in {path}", fix)
        return Token(private.read(name).get("token"), path, fix)
    except OSError as error:
        cause = f"the token cannot be kept in {path} ({error.strerror})"
        raise ConfigError(cause, f"Make that path writable, or set ${variable}.") from None
