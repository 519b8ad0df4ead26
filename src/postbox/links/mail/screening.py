"""Reads a mail's headers to tell whether a program sent it, and whether its sender is genuine."""

from __future__ import annotations

import re
from itertools import takewhile

from postbox.links.mail.reading import Incoming
from postbox.model.text import one_line

# For a server, such as Microsoft's, that does not put its name in Authentication-Results.
UNNAMED = "unnamed"
_DAEMON = re.compile(r"\bmailer-daemon\b|(^|<)postmaster@", re.IGNORECASE)
_NO_REPLY = re.compile(r"(do[._-]?not|no)[._-]?reply([._+-].*)?@")
_OF_LISTS = ("list-id", "list-unsubscribe", "list-post", "mailing-list")
_OF_RESPONDERS = ("x-autoreply", "x-autorespond", "x-auto-reply")
_QUOTED_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|\((?:[^()\\]|\\.)*\)')
_PROOFS = {"dmarc": ("header.from",), "dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}


def is_from_a_daemon(mail: Incoming) -> bool:
    is_report = "delivery-status" in mail.header("content-type").lower()
    is_daemon = _DAEMON.search(mail.header("from"))
    return bool(is_report or is_daemon or mail.header("x-failed-recipients"))


def bounce_reason(mail: Incoming) -> str | None:
    """Returns why a mail bounced, or None if the report is only of a delay or a delivery."""
    text = mail.data[: 256 << 10].decode(errors="replace")
    if actions := re.findall(r"(?im)^action: *(\w+)", text):
        if "failed" not in map(str.lower, actions):
            return None
    elif re.search(r"(?i)warning|delay", mail.subject):
        return None
    reason = re.search(r"(?im)^diagnostic-code: *(?:smtp; *)?(.+(?:\n[ \t].+)*)", text)
    reason = reason or re.search(r"\b(5\d\d[ -].+)", text)
    return one_line(reason[1] if reason else mail.subject or "it bounced", 300)


def is_automatic(mail: Incoming) -> bool:
    """An auto-reply, a notification or list mail: by RFC 3834, and by common habit."""
    return bool(
        not (mail.header("auto-submitted") or "no").lower().startswith("no")
        or mail.header("precedence").lower() in ("bulk", "list", "junk", "auto_reply")
        or mail.header("return-path").replace(" ", "") == "<>"
        or mail.header("content-type").lower().startswith("multipart/report")
        or any(map(mail.headers, (*_OF_LISTS, *_OF_RESPONDERS)))
        or _NO_REPLY.match(mail.sender)
    )


def is_authentic(mail: Incoming, server: str) -> bool:
    """Only the topmost results count, as the sender can write any below the server's own."""
    headers = [_clauses(header) for header in mail.headers("authentication-results")]
    if server == UNNAMED:
        trusted = headers[:1]
    else:
        trusted = list(takewhile(lambda clauses: clauses[0][:1] == [server], headers))
    domain = mail.sender.partition("@")[2]
    return any(
        words[:1] == [f"{method}=pass"] and name in names and value.rpartition("@")[2] == domain
        for clauses in trusted
        for words in clauses
        for method, names in _PROOFS.items()
        for name, _, value in (word.partition("=") for word in words[1:])
    )


def _clauses(header: str) -> list[list[str]]:
    """Splits the header into clauses, without comments and quoted text, which a sender can set."""
    text = header.lower()
    for _ in range(3):  # Comments nest.
        text = _QUOTED_OR_COMMENT.sub("", text)
    return [clause.split() for clause in re.split('[("]', text)[0].split(";")]
