"""Split what follows a slash command into the words of a command line. Free text stays whole."""

from __future__ import annotations

import io
import shlex

from postbox.cli.parse import is_flag, nearest_flag, options_of
from postbox.errors import UsageError
from postbox.verbs.spec import Verb

_IN_PLACE_OF_OPERAND = {"send": "--target", "cancel": "--group"}


def words_then_text(verb: Verb, typed: str, operands: int) -> list[str]:
    """Split off the leading flags and operands. The rest is one text argument, exactly as typed."""
    options, words, rest = options_of(verb), [], typed.lstrip()
    while rest:
        first = rest.split(None, 1)[0]
        name, equals, _ = first.partition("=")
        if first == "--":
            rest = rest[2:].lstrip()
            break
        # A likely typo of a flag goes to the parser, which refuses it. Other dashes begin the text.
        meant = nearest_flag(verb, name) if name.startswith("--") and is_flag(first) else None
        if meant and meant != "--json":
            option = options.get(name)
            wanted = 2 if option and option.value and not equals else 1
            if name == _IN_PLACE_OF_OPERAND.get(verb.name):
                operands -= 1
        elif operands > 0:
            operands, wanted = operands - 1, 1
        else:
            break
        for _ in range(wanted):
            word, rest = take_word(rest)
            words += [word] if word else []
    return [*words, "--", rest] if rest else words


def take_word(text: str) -> tuple[str, str]:
    stream = io.StringIO(text)
    lexer = shlex.shlex(stream, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return lexer.get_token() or "", stream.read().lstrip()
    except ValueError:
        raise UsageError("a quote is not closed", "Close it.") from None


def all_words(typed: str) -> list[str]:
    words = []
    while typed.strip():
        word, typed = take_word(typed)
        words.append(word)
    return words
