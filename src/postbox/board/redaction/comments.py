"""Find the secrets in a roster's comments, which are often settings that were switched off."""

from __future__ import annotations

import re
from collections.abc import Iterator

from postbox.board.redaction import patterns
from postbox.board.redaction.settings import holds_secrets
from postbox.board.redaction.values import Span, Value

_KEYS = r"""[\w"'-]{1,80}(?:[ \t]*\.[ \t]*[\w"'-]{1,80}){0,8}"""
_HEADER = re.compile(rf"[ \t]*(?P<off>#[# \t]*)?\[\[?[ \t]*(?P<keys>{_KEYS})[ \t]*\]")
_SETTING = re.compile(
    rf"""(?<![\w."'-])(?P<keys>{_KEYS})[ \t]*=[ \t]*"""
    rf"""(?:(?P<table>\{{)|{patterns.QUOTED}|(?P<bare>[^\s"'\[]+)[ \t]*$)""",
    re.MULTILINE,
)
_WORD = re.compile(r"""[^\s"'=,;()]{8,}""")
# These only speak of a secret: "Bearer authentication", "the key: keep it", "pass --token to it".
_IN_SENTENCE = re.compile(
    r"(?<=[Bb]earer )(?:auth[a-z]*|tokens?|scheme|headers?)[.,]?\s?"
    r"|(?<=: )[A-Za-z][a-z]* "
    r"|(?<= )(?:and|as|flag|for|from|if|in|is|on|option|or|to|when|with)[.,]?\s?"
)


def secrets_in(text: str, values: list[Value], known: set[str]) -> list[Span]:
    """`known` has the secrets that are in use, which a comment may repeat."""
    spans: list[Span] = []
    for start, block, table in _blocks(text, values):
        repeated = [w.span() for w in _WORD.finditer(block) if w[0] in known and not w[0].isalpha()]
        found = [*repeated, *_in_settings(block, table), *_in_words(block)]
        spans += [(start + a, start + b) for a, b in found]
    return spans


def _blocks(text: str, values: list[Value]) -> Iterator[tuple[int, str, tuple[str, ...]]]:
    """Yield each run of comments with its position, and the table whose settings it may hold."""
    parts, position = [], 0
    for value in values:
        parts += [text[position : value.start], "_" * len(value.spelling)]
        position = value.end
    # With the values blanked, a # begins a comment.
    text = "".join([*parts, text[position:]])
    in_force: tuple[str, ...] = ()
    table, start, end, position = in_force, 0, 0, 0
    for line in text.split("\n"):
        header = _HEADER.match(line)
        if header and header["keys"].strip("_\"'") == "":
            header = None  # It is an array inside an array.
        is_setting = line.lstrip()[:1] not in ("", "#")
        if (header or is_setting) and start < end:
            yield start, text[start:end], table
            start = end
        if header:
            named = _split(header["keys"])
            in_force = in_force if header["off"] else named
            table = named
        elif is_setting:
            table = in_force
        if "#" in line:
            start = start if start < end else position + line.index("#")
            end = position + len(line)
        position += len(line) + 1
    yield start, text[start:end], table


def _in_settings(block: str, table: tuple[str, ...]) -> Iterator[Span]:
    inline: tuple[str, ...] = ()
    end = 0
    for setting in _SETTING.finditer(block):
        if "}" in block[end : setting.start()]:
            inline = ()
        keys, end = (*inline, *_split(setting["keys"])), setting.end()
        if setting["table"]:
            inline = keys[:8]
        elif holds_secrets((*table, *keys)) or holds_secrets(keys):
            if patterns.is_literal(setting[setting.lastgroup or 0]):
                yield setting.span(setting.lastgroup or 0)


def _in_words(block: str) -> Iterator[Span]:
    for start, end in patterns.in_code(block):
        if not _IN_SENTENCE.fullmatch(block, start, end + 1):
            yield start, end


def _split(keys: str) -> tuple[str, ...]:
    return tuple(key.strip(" \t\"'") for key in keys.split("."))
