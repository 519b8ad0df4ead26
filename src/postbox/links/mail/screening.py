"""Reads a mail's headers to tell whether a program sent it, and whether its sender is genuine."""

from __future__ import annotations

import re
from itertools import takewhile

from postbox.links.mail.reading import Incoming
from postbox.links.mail.settings import list_id
from postbox.model.text import one_line

# For a server, such as Microsoft's, that does not put its name in Authentication-Results.
UNNAMED = "unnamed"
_EXCHANGE = (UNNAMED, "mx.microsoft.com")
_DAEMON = re.compile(r"\bmailer-daemon\b|(^|<)postmaster@", re.IGNORECASE)
_NO_REPLY = re.compile(r"(do[._-]?not|no)[._-]?reply([._+-].*)?@")
_OF_LISTS = ("list-id", "list-unsubscribe", "list-post", "mailing-list")
_OF_RESPONDERS = ("x-autoreply", "x-autorespond", "x-auto-reply")
_AWAY = ("auto_reply", "auto-reply", "junk")
# Were an escaped mark a start too, a run of them would cost the square of its length.
_QUOTED_OR_COMMENT = re.compile(r'(?<!\\)(?:"(?:[^"\\]|\\.)*"|\((?:[^()\\]|\\.)*\))')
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
    """An auto-reply or a notification: by RFC 3834, and by common habit."""
    # Exchange names the mailbox whose rule acted, which for a redirected mail is not its sender.
    ruled_by = [value.lower() for value in mail.headers("x-ms-exchange-inbox-rules-loop")]
    return bool(
        not (mail.header("auto-submitted") or "no").lower().startswith("no")
        or any(each in _AWAY for each in _precedence(mail))
        or mail.header("return-path").replace(" ", "") == "<>"
        or mail.header("content-type").lower().startswith("multipart/report")
        or any(map(mail.headers, _OF_RESPONDERS))
        or mail.sender in ruled_by
        or (ruled_by and mail.subject.lower().startswith("automatic reply"))
        or _NO_REPLY.match(mail.sender)
    )


def list_of(mail: Incoming) -> str | None:
    """The id of the list that it came by: "" for bulk mail with none, None for personal mail."""
    is_bulk = any(each in ("bulk", "list") for each in _precedence(mail))
    return list_id(mail.header("list-id")) if is_bulk or any(map(mail.headers, _OF_LISTS)) else None


def is_from_its_list(mail: Incoming) -> bool:
    """A list may put its own address in From, and so hide who wrote."""
    own = re.findall(r"mailto:([^>?]+)", mail.header("list-post").lower())
    return mail.sender in own or list_id(mail.sender) == list_of(mail)


def is_authentic(mail: Incoming, server: str) -> bool:
    """Only the topmost results count, as the sender can write any below the server's own."""
    headers = [_clauses(header) for header in mail.headers("authentication-results")]
    if server in _EXCHANGE and _is_internal(mail, headers[0] if headers else []):
        return True
    if server == UNNAMED:
        trusted = headers[:1]
    elif f".{(host := checked_by(mail))}".endswith(f".{server.lstrip('*.')}"):
        # Fastmail signs as whichever of its hosts took the mail, and in several headers.
        trusted = list(takewhile(lambda clauses: clauses[0][:1] == [host], headers))
    else:
        return False
    domain = mail.sender.partition("@")[2]
    verdicts = {
        words[0]
        for clauses in trusted
        for words in filter(None, clauses)
        for name, _, value in (word.partition("=") for word in words[1:])
        if name in _PROOFS.get(words[0].partition("=")[0], ())
        and value.rpartition("@")[2] == domain
    }
    # A pass beside a failure of DMARC is one that the sender wrote, in the server's name.
    return "dmarc=fail" not in verdicts and any(f"{it}=pass" in verdicts for it in _PROOFS)


def checked_by(mail: Incoming) -> str:
    """The server that the topmost Authentication-Results names, or "" if there is no header."""
    name = "".join(_clauses(mail.header("authentication-results"))[0][:1])
    return UNNAMED if "=" in name else name


def _is_internal(mail: Incoming, results: list[list[str]]) -> bool:
    """Exchange checks no mail from a colleague, but marks it, and strips that mark from others'.

    Mail from outside always has a verdict on SPF, so a mark beside one is not believed.
    """
    marks = [mark.lower() for mark in mail.headers("x-ms-exchange-organization-authas")]
    verdicts = {words[0] for words in results if words and "=" in words[0]}
    return marks == ["internal"] and verdicts <= {"dkim=none", "dmarc=none"}


def _precedence(mail: Incoming) -> list[str]:
    return [mail.header(name).lower() for name in ("precedence", "x-precedence")]


def _clauses(header: str) -> list[list[str]]:
    """Splits the header into clauses, without comments and quoted text, which a sender can set."""
    text = header.lower()
    for _ in range(3):  # Comments nest.
        text = _QUOTED_OR_COMMENT.sub("", text)
    return [clause.split() for clause in re.split('[("]', text)[0].split(";")]
