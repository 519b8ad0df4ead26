"""Source lines as pieces of text, each with the kind that gives it its colour."""

from __future__ import annotations

import os
import re
import time
from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Token, _TokenType

Piece = tuple[str, str]
"""A kind, which is empty for plain text, and the text."""

_KINDS = {
    Token.Comment: "comment",
    Token.Comment.Preproc: "keyword",
    Token.Generic.Heading: "name",
    Token.Generic.Subheading: "name",
    Token.Keyword: "keyword",
    Token.Literal: "string",
    Token.Name.Attribute: "constant",
    Token.Name.Builtin: "constant",
    Token.Name.Class: "name",
    Token.Name.Constant: "constant",
    Token.Name.Decorator: "name",
    Token.Name.Function: "name",
    Token.Name.Tag: "name",
    Token.Number: "constant",
    Token.Operator.Word: "keyword",
}
# Some lexers take far more than linear time on a long line.
_MAX_COLOURED_LINE = 2000
# Characters that a reader could not see, or that would reorder what is around them. The last
# range is how Python holds a byte that is not UTF-8.
_UNSEEN = re.compile(
    "([\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\U000e0000-\U000e007f\udc80-\udcff])"
)


def coloured(path: str, lines: list[str], deadline: float) -> list[list[Piece]]:
    """The lines are lexed as one text. Past `deadline`, a `thread_time`, the rest stay plain."""
    has_time = time.thread_time() < deadline
    is_tame = has_time and all(len(line) <= _MAX_COLOURED_LINE for line in lines)
    lexer = _lexer(os.path.basename(path)) if is_tame and lines else None
    lexed = _lexed(lexer, lines, deadline) if lexer else []
    pieces = []
    for index, line in enumerate(lines):
        # A lexer may drop or change text, and a review must show the line as it is.
        is_faithful = index < len(lexed) and "".join(text for _, text in lexed[index]) == line
        plain_or_coloured = lexed[index] if is_faithful else [("", line)]
        pieces.append(_revealed(plain_or_coloured) if _UNSEEN.search(line) else plain_or_coloured)
    return pieces


def visible(name: str) -> str:
    """A file's name on one line, with nothing hidden in it."""
    one_line = name.replace("\n", "\\n").replace("\t", "\\t")
    return _UNSEEN.sub(lambda found: _code_of(found[0]), one_line)


def _lexed(lexer: Lexer, lines: list[str], deadline: float) -> list[list[Piece]]:
    lexed: list[list[Piece]] = [[]]
    for _, token, value in lexer.get_tokens_unprocessed("\n".join(lines) + "\n"):
        kind = _kind(token)
        for index, text in enumerate(value.split("\n")):
            if index:
                if time.thread_time() > deadline:
                    return lexed
                lexed.append([])
            line = lexed[-1]
            if line and (line[-1][0] == kind or text.isspace()):
                line[-1] = (line[-1][0], line[-1][1] + text)
            elif text:
                line.append((kind, text))
    return lexed


def _revealed(pieces: list[Piece]) -> list[Piece]:
    return [
        ("unseen", _code_of(part)) if index % 2 else (kind, part)
        for kind, text in pieces
        for index, part in enumerate(_UNSEEN.split(text))
        if part
    ]


def _code_of(character: str) -> str:
    code = ord(character)
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code - 0xDC00:02x}"
    return "\\r" if character == "\r" else f"<U+{code:04X}>"


@lru_cache(maxsize=1024)
def _lexer(file_name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(file_name)
    return found() if found else None


@lru_cache(maxsize=1024)
def _kind(token: _TokenType) -> str:
    return _KINDS.get(token) or (_kind(token.parent) if token.parent else "")
