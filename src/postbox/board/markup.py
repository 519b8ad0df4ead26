"""Markdown as HTML in which nothing runs and nothing is fetched."""

from __future__ import annotations

import html
from functools import lru_cache

import nh3
from markdown_it import MarkdownIt

# Past this many characters it is a log rather than prose, and is shown as it is.
_MAX_CHARACTERS = 50_000
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable("image")
_CLEANER = nh3.Cleaner(
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
    set_tag_attribute_values={"a": {"target": "_blank"}},
)


def rendered(text: str) -> str:
    is_log = len(text) > _MAX_CHARACTERS
    return f"<pre>{html.escape(text)}</pre>" if is_log else _from_markdown(text)


@lru_cache(maxsize=512)  # An open card is asked for again after every change.
def _from_markdown(text: str) -> str:
    return _CLEANER.clean(_MARKDOWN.render(text))
