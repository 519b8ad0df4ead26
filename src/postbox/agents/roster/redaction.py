"""Hide secrets that were written directly into a roster, so that it can be displayed."""

from __future__ import annotations

import hmac
import os
import re
from contextlib import suppress

import tomllib

from postbox.agents.roster.schema import VARIABLE

STAND_IN = re.compile(r"HIDDEN-[0-9a-f]{12}")
_SECRET_NAME = r"(?:key|token|secret|password|passwd|authorization|cookie|credentials?)"
# No possessive quantifier: around a lookahead, Python 3.11.2 matches one character too many.
_QUOTED = (
    r"""(?P<quote>(?P<long>"{3}|'{3})|["'])(?(long)\n?)"""
    r"(?P<secret>(?:\\.|(?!(?P=quote))(?(long)[\s\S]|.)){1,8192})"
)
# These match the raw text, so they also work in comments and in a file that is not valid TOML.
_SECRET_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"""{_SECRET_NAME}["']?[ \t]*=[ \t]*(?!""\s|''\s){_QUOTED}""",
        rf"""-{_SECRET_NAME}["'],\s*{_QUOTED}""",
        rf"""{_SECRET_NAME}(?:=| = (?=\S{{1,500}}\n))(?P<secret>[^\s"'&\[{{]+)""",
        rf"""--(?:\w{{1,12}}-)?{_SECRET_NAME} (?P<secret>[^\s"']+)""",
        r"""\bBearer (?P<secret>[^\s"']{8,})""",
        r"""://[^\s/:@"']{0,200}:(?P<secret>[^\s/@"']{1,500})@""",
        r"\b(?P<secret>(?:sk-|tvly-|xox[a-z]-|gh[a-z]_|github_pat_)[\w-]{16,})",
    )
]
# The salt keeps a placeholder from revealing anything about its secret.
_SALT = os.urandom(16)


class Redaction:
    """`text` has a placeholder for each secret. `restore` puts the secrets back after an edit."""

    def __init__(self, text: str) -> None:
        self._secrets: dict[str, str] = {}
        if given := _given_to_servers(text):
            values = re.compile(rf"=[ \t]*{_QUOTED}")
            text = values.sub(lambda f: self._hide(f) if f["secret"] in given else f[0], text)
        for pattern in _SECRET_PATTERNS:
            text = pattern.sub(self._hide, text)
        self.text = text

    def __len__(self) -> int:
        return len(self._secrets)

    def restore(self, edited: str) -> str:
        return STAND_IN.sub(lambda found: self._secrets.get(found[0], found[0]), edited)

    def _hide(self, found: re.Match[str]) -> str:
        secret, start = found["secret"], found.start()
        if VARIABLE.search(secret) or STAND_IN.search(secret):
            return found[0]
        stand_in = f"HIDDEN-{hmac.digest(_SALT, secret.encode(), 'sha256').hex()[:12]}"
        self._secrets[stand_in] = secret
        before, after = found.start("secret") - start, found.end("secret") - start
        return found[0][:before] + stand_in + found[0][after:]


def _given_to_servers(text: str) -> set[str]:
    """Whatever its name, a value in a server's `env` or `headers` may be a secret."""
    values: set[str] = set()
    with suppress(ValueError, RecursionError, AttributeError):
        for server in tomllib.loads(text).get("mcp", {}).values():
            for table in (server.get("env", {}), server.get("headers", {})):
                values.update(str(value) for value in table.values() if len(str(value)) >= 12)
    return values
