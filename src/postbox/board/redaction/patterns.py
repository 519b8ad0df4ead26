"""Recognise secrets inside a piece of text, such as a command, a URL or a sentence."""

from __future__ import annotations

import re
from collections.abc import Iterator

from postbox.board.redaction.values import Span

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_WORD = re.compile(r".*(?:token|secret|password|passwd|passphrase|credentials?|apikey)")
_SECRET_LAST_WORD = re.compile(r".*key|auth|authorization|bearer|cookie|dsn|pass|pat|pwd|sig")
# With one of these at its end, a name says where a secret is, or counts a model's tokens.
_HARMLESS_LAST_WORDS = ("env", "file", "path", "url", "limit", "stdin")

_SCHEME = r"(?:(?i:Bearer|Basic|Token)[ \t]+)"
_NO_LITERAL = re.compile(rf"{_SCHEME}?(?:\$\{{[A-Za-z_]\w*\}}|[\s:/,;.])*", re.ASCII)
_SHELL_VARIABLE = re.compile(r"\$[A-Z_]+")

_NAMED = re.compile(
    r"""(?<![\w-])(?:(?P<name>[\w-]{1,80})\\?["']?[ \t]*(?:=|:(?!//))[ \t]*"""
    r"""|(?P<flag>--?\w[\w-]{0,80})(?:["'][ \t]*,[\s#]*(?=["'])|[ \t]+)(?!["']?--))"""
)
QUOTED = (
    r'"""(?P<a>[\s\S]*?)(?:"""(?!")|\Z)|'
    r"'''(?P<b>[\s\S]*?)(?:'''(?!')|\Z)|"
    r'\\"(?P<c>.*?)\\"|"(?P<d>(?:\\.|[^"\\\n])*)|'
    r"'(?P<e>[^'\n]*)"
)
_ARGUMENT = re.compile(rf"""{QUOTED}|{_SCHEME}?(?P<bare>[^\s"'\[{{][^\s"']*)""")
_QUERY_VALUE = re.compile(r"""(?P<bare>[^\s"'&#]+)""")
_BEARER = re.compile(r"""\bBearer[ \t]+([^\s"']+)""", re.IGNORECASE)
_ASSIGNED = re.compile(r"""(?:(?<=\w=)|(?<==["'])|(?<== ["']))(?!value\b|<)""")
_LOGIN = re.compile(r"""(?<!\S)(?:-u|--user)[ =]["']?[^\s:"']{1,200}:([^\s"']+)""")
_URL = re.compile(r"""://[^\s"'<>]+""")
_URL_PART = re.compile(r"(?<=[/=])[\w%+~-]{20,}={0,2}(?![^/?&#])")
_CERTAIN = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"""://[^\s/:"]{0,200}:(?!\d+/)([^\s"]{1,2000})@""",
        r"""\bhttps?://([^\s/:@"']{8,2000})@""",
        r"\b((?:sk-|[sr]k_(?:live|test)_|tvly-|xox[a-z]-|xapp-|gh[a-z]_|github_pat_|glpat-"
        r"|whsec_|AIza)[\w-]{16,})",
        r"\b((?:hf|npm|gsk|ntn|lin_api)_[A-Za-z0-9]{30,}|A[KS]IA[A-Z0-9]{16,})",
        r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([\s\S]+?)(?:-----END|\Z)",
    )
]


def is_secret_name(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[0] in ("no", "max") or words[-1] in _HARMLESS_LAST_WORDS:
        return False
    return bool(_SECRET_LAST_WORD.fullmatch(words[-1])) or any(map(_SECRET_WORD.fullmatch, words))


def is_literal(value: str) -> bool:
    """Whether it has more to it than variables, as `Bearer ${TOKEN}` does not."""
    return not _NO_LITERAL.fullmatch(value)


def looks_random(word: str) -> bool:
    """Whether it is unlike a word of a sentence."""
    is_mixed = any(map(str.isdigit, word)) and any(map(str.isalpha, word))
    is_long = len(word) >= 20 and word[1:] not in (word[1:].lower(), word[1:].upper())
    return len(word) >= 7 and " " not in word and (is_mixed or is_long)


def in_code(text: str) -> list[Span]:
    """The secrets in a command, a URL or a setting."""
    return _literals(text, [*_certain(text), *_announced(text), *_long_url_parts(text)])


def in_prose(text: str) -> list[Span]:
    """A sentence may speak of `--token` or of Bearer authentication, so what follows must fit."""
    likely = [
        (a, b) for a, b in _announced(text) if looks_random(text[a:b]) or _ASSIGNED.match(text, a)
    ]
    return _literals(text, [*_certain(text), *likely])


def masked(text: str, spans: list[Span]) -> str:
    """For text that is only read, and so needs no placeholders."""
    for start, end in reversed(merged(spans)):
        text = f"{text[:start]}HIDDEN{text[end:]}"
    return text


def merged(spans: list[Span]) -> list[Span]:
    """In order, with those that touch or overlap made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            start, other_end = result.pop()
            end = max(end, other_end)
        result.append((start, end))
    return result


def _literals(text: str, spans: list[Span]) -> list[Span]:
    return [
        (a, b)
        for a, b in spans
        if is_literal(text[a:b]) and not _SHELL_VARIABLE.fullmatch(text, a, b)
    ]


def _certain(text: str) -> Iterator[Span]:
    return (found.span(1) for pattern in _CERTAIN for found in pattern.finditer(text))


def _announced(text: str) -> Iterator[Span]:
    """Whatever follows a name or a flag that suggests a secret."""
    end = 0
    for named in _NAMED.finditer(text):
        if named.start() >= end and is_secret_name(named["name"] or named["flag"]):
            in_query = text.endswith(("?", "&"), 0, named.start())
            if value := (_QUERY_VALUE if in_query else _ARGUMENT).match(text, named.end()):
                start, end = value.span(value.lastgroup or 0)
                yield start, end
    for pattern in (_BEARER, _LOGIN):
        yield from (found.span(1) for found in pattern.finditer(text))


def _long_url_parts(text: str) -> Iterator[Span]:
    """Some services put the token in the URL's path, with no name."""
    for url in _URL.finditer(text):
        parts = _URL_PART.finditer(text, url.start() + 4, url.end())
        yield from (part.span() for part in parts if looks_random(part[0]))
