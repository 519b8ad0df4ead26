"""Swap a roster's secrets for placeholders, and put them back after an edit."""

from __future__ import annotations

import hmac
import re
from bisect import bisect_right
from contextlib import suppress
from typing import NamedTuple

from postbox.board.redaction import comments, settings
from postbox.board.redaction.patterns import merged
from postbox.board.redaction.values import NotToml, Value, values_in
from postbox.errors import ConfigError

# It also matches one that lost or gained a character, which must not be saved over its secret.
_PLACEHOLDER = re.compile(r"HIDDEN-[0-9a-f]{8,}")
# Each line of a secret is hidden by itself, so that the lines keep their numbers.
_LINE = re.compile(r"\S(?:.*\S)?")
_COMMENTED_LINE = re.compile(r"(?:^[ \t]*#+|(?=\S))[ \t]*(\S(?:.*\S)?)?", re.MULTILINE)
_REST_OF_WORD = re.compile(r"[0-9a-f]*")


class _Secret(NamedTuple):
    spelling: str
    quote: str
    """The quotation mark around it, if its spelling would mean something else inside the other."""


class Redaction:
    """`text` has a placeholder for each secret. Raises NotToml.

    A placeholder is a keyed hash of its secret. So it stands for no other secret, it is the same
    after a restart, and it confirms no guess to someone who lacks the key.
    """

    def __init__(self, text: str, key: bytes) -> None:
        self._secrets: dict[str, _Secret] = {}
        values = values_in(text)
        spans = [span for value in values for span in settings.secrets_in(value)]
        lines = [line.span() for span in merged(spans) for line in _LINE.finditer(text, *span)]
        for span in merged(comments.secrets_in(text, values, {text[a:b] for a, b in lines})):
            lines += [line.span(1) for line in _COMMENTED_LINE.finditer(text, *span) if line[1]]
        # What only looks like a placeholder needs one too, or saving it would be refused.
        lines += [found.span() for found in _PLACEHOLDER.finditer(text)]
        parts, position = [], 0
        for start, end in merged([(a, _word_end(text, b)) for a, b in lines]):
            spelling = text[start:end]
            is_plain = not any(mark in spelling for mark in "\\\"'")
            secret = _Secret(spelling, "" if is_plain else _quote_at(values, start))
            digest = hmac.digest(key, f"secret {secret.quote} {spelling}".encode(), "sha256")
            placeholder = f"HIDDEN-{digest.hex()[:16]}"
            self._secrets[placeholder] = secret
            parts += [text[position:start], placeholder]
            position = end
        self.text = "".join([*parts, text[position:]])

    def __len__(self) -> int:
        return len(self._secrets)

    def restore(self, edited: str) -> str:
        """Raises ConfigError if a placeholder cannot become the secret that it stood for."""
        quoted: list[tuple[int, re.Match[str]]] = []
        growth = 0

        def spelling(found: re.Match[str]) -> str:
            nonlocal growth
            if not (secret := self._secrets.get(found[0])):
                fix = "Type it again, or better, write ${VARIABLE}."
                raise _refusal(
                    found, f"the value that {found[0]} stood for is no longer known", fix
                )
            if secret.quote:
                quoted.append((found.start() + growth, found))
            growth += len(secret.spelling) - len(found[0])
            return secret.spelling

        text = _PLACEHOLDER.sub(spelling, edited)
        with suppress(NotToml):  # The roster's own check says what is wrong with it.
            values = values_in(text) if quoted else []
            for position, found in quoted:
                quote = self._secrets[found[0]].quote
                if _quote_at(values, position) not in (quote, ""):
                    cause = f"{found[0]} would be another value inside these quotes"
                    raise _refusal(found, cause, f"Put it between {quote} and {quote} again.")
        return text


def _word_end(text: str, end: int) -> int:
    """A hexadecimal digit that followed a placeholder would be read as part of it."""
    rest = _REST_OF_WORD.match(text, end)
    return rest.end() if rest else end


def _quote_at(values: list[Value], position: int) -> str:
    index = bisect_right(values, position, key=lambda value: value.start) - 1
    return values[index].quote[:1] if index >= 0 and position < values[index].end else ""


def _refusal(found: re.Match[str], cause: str, fix: str) -> ConfigError:
    line = found.string.count("\n", 0, found.start()) + 1
    return ConfigError(f"line {line}: {cause}", fix, line=line)
