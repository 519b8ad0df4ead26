"""Decide from its place in a roster how much of a value is secret."""

from __future__ import annotations

import re

from postbox.board.redaction import patterns
from postbox.board.redaction.values import Span, Value

_PROSE = ("instructions", "description")
_PASSED_ON = {"env", "environment", "headers"}
# Any other key of a server is its env, its headers, or a misspelling of one of them.
_PLAIN_SERVER_KEYS = ("command", "args", "url", "only")
_NAMED_TABLES = ("agents", "mcp", "providers", "workers")
# After these, a command gets a variable, a header or a login as a name and a value.
_PAIR_FLAGS = ("-e", "--env", "-H", "--header", "-u", "--user")
_PAIR = re.compile(r"[\w.@${}-]+[:=] *(.+)", re.DOTALL)
_FLAG = re.compile(r"--?\w[\w-]*")


def secrets_in(value: Value) -> list[Span]:
    if _is_all_secret(value):
        return [(value.start, value.end)] if patterns.is_literal(value.text) else []
    if value.keys[-1].lower() in _PROSE:
        return value.locate(patterns.in_prose(value.text))
    spans = patterns.in_code(value.text)
    if value.previous in _PAIR_FLAGS and (pair := _PAIR.match(value.text)):
        spans += [pair.span(1)] if patterns.is_literal(pair[1]) else []
    return value.locate(spans)


def holds_secrets(keys: tuple[str, ...]) -> bool:
    """Whether any value at these keys may be a secret, whatever it looks like."""
    section, *rest = (key.lower() for key in keys)
    if section == "mcp" and len(rest) > 1 and rest[1] not in _PLAIN_SERVER_KEYS:
        return True
    # An agent or a server may be called "auth" or "env".
    settings = rest[1:] if section in _NAMED_TABLES else [section, *rest]
    return not _PASSED_ON.isdisjoint(settings) or patterns.is_secret_name(keys[-1])


def is_key_itself(variable: str) -> bool:
    """Whether what should be the name of a key's variable seems to be the key."""
    is_odd = patterns.looks_random(variable) and not (variable.isupper() and "_" in variable)
    return is_odd or not variable.strip().isidentifier()


def _is_all_secret(value: Value) -> bool:
    if _FLAG.fullmatch(value.previous) and patterns.is_secret_name(value.previous):
        if not value.text.startswith("--"):
            return True
    if value.keys[-1].lower() == "key_env":
        return is_key_itself(value.text)
    return holds_secrets(value.keys)
