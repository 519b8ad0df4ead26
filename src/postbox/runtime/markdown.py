"""Markdown as HTML in which nothing runs, nothing is fetched, and no path or formula is changed."""

from __future__ import annotations

import re

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

# Past this many characters it is a log rather than prose, and is shown as it is.
MAX_CHARACTERS = 50_000
SCHEMES = ("http", "https", "mailto")
_OF_PLAIN_TEXT = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "hardbreak"}
_BEFORE_EMPHASIS, _AFTER_EMPHASIS = (
    re.compile(r"""[\s(\["'\u201c\u2018]"""),
    re.compile(r"""[\s)\].,:;!?"'\u201d\u2019]"""),
)


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A link that the page could not follow stays as it was typed, with its path."""
        return url.lower().startswith(tuple(f"{scheme}:" for scheme in SCHEMES))


def _keep_literal_marks(state: StateCore) -> None:
    """Agents write `__init__.py`, `2*3*4` and `src/**/*.py`. Only stars around words emphasise."""
    for tokens in filter(None, (block.children for block in state.tokens)):
        opened = []
        for index, token in enumerate(tokens):
            if token.type in ("em_open", "strong_open"):
                opened.append(index)
            elif token.type in ("em_close", "strong_close"):
                start = opened.pop()
                if not _is_emphasis(tokens, start, index):
                    for at in (start, index):
                        tokens[at] = Token("text", "", 0, content=tokens[at].markup)


def _is_emphasis(tokens: list[Token], start: int, end: int) -> bool:
    def text_at(index: int) -> str:
        is_text = 0 <= index < len(tokens) and tokens[index].type == "text"
        return (tokens[index].content if is_text else "") or " "

    return bool(
        tokens[start].markup[0] == "*"
        and _BEFORE_EMPHASIS.match(text_at(start - 1)[-1])
        and _AFTER_EMPHASIS.match(text_at(end + 1)[0])
        and not text_at(start + 1).startswith(("/", "."))
        and not text_at(end - 1).endswith("/")
    )


# Each of these rules would drop some of the text.
_MARKDOWN = _Markdown("js-default", {"breaks": True}).disable(
    ["image", "escape", "entity", "reference"]
)
_MARKDOWN.core.ruler.push("literal_marks", _keep_literal_marks)


def to_html(text: str) -> str:
    return str(_MARKDOWN.render(text))


def has_markup(text: str) -> bool:
    """Whether it is prose that HTML would show as more than paragraphs."""
    blocks = _MARKDOWN.parse(text) if len(text) <= MAX_CHARACTERS else []
    types = {token.type for block in blocks for token in (block, *(block.children or ()))}
    return not types <= _OF_PLAIN_TEXT
