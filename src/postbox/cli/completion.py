"""Answer a shell's completion script. setup/install/completion_scripts.py has the format."""

from __future__ import annotations

import shlex

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from postbox.verbs.spec import Call

_LISTING = str(ord("?"))  # bash's COMP_TYPE when it shows the choices and inserts none.


def answer(call: Call, words: list[str]) -> Iterator[str]:
    from postbox.cli.suggestions import suggest

    shell, *words = words or [""]
    is_bash = shell == "bash" and len(words) == 3
    found = suggest(call, _split(words[0])[0][1:] if is_bash else words)
    yield "files" if found is None else "words"
    if is_bash and found:
        yield from _for_bash(found, *words)
    elif found:
        yield from (f"{word}\t{meaning}" for word, meaning in found.items())


def _for_bash(found: dict[str, str], line: str, replaced: str, comp_type: str) -> Iterator[str]:
    """bash inserts a reply unescaped, and replaces only what follows a quote, `:`, `=` or `@`."""
    kept, quote = _split(line.removesuffix(replaced))
    for word, meaning in found.items():
        if comp_type == _LISTING:
            yield f"{word}  {meaning}".rstrip()
        else:
            yield "".join(map(_escaper(quote), word[len(kept[-1]) :]))


def _escaper(quote: str) -> Callable[[str], str]:
    if quote == "'":
        return lambda char: "'\\''" if char == "'" else char
    if quote == '"':
        return lambda char: '"\\!"' if char == "!" else f"\\{char}" if char in '"$`\\' else char
    return lambda char: char if char.isalnum() or char in "-_.,:=@/+" else f"\\{char}"


def _split(line: str) -> tuple[list[str], str]:
    """Returns an unfinished line's words (the last may be empty) and its unclosed quote, if any."""
    for quote in ("", "'", '"'):
        try:
            *earlier, last = shlex.split(f"{line}.{quote}")
        except ValueError:
            continue
        return [*earlier, last[:-1]], quote
    return ["", ""], ""
