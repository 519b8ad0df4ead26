"""Text as HTML for the page. What Markdown gives is cleaned once more, and opens links apart."""

from __future__ import annotations

import html
from functools import lru_cache

import nh3

from postbox.runtime import markdown

_CLEANER = nh3.Cleaner(
    url_schemes=set(markdown.SCHEMES),
    url_relative="deny",
    set_tag_attribute_values={"a": {"target": "_blank"}},
)


def rendered(text: str, *, plain: bool = False) -> str:
    if text and (plain or len(text) > markdown.MAX_CHARACTERS):
        return f'<pre class="plain">{html.escape(text)}</pre>'
    return _from_markdown(text)


@lru_cache(maxsize=512)  # An open card is asked for again after every change.
def _from_markdown(text: str) -> str:
    return _CLEANER.clean(markdown.to_html(text))
