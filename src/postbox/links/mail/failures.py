"""The outcomes and messages that did not reach a person, and that can be sent again."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import asdict, dataclass

from postbox.config.links import Link
from postbox.desk import Desk
from postbox.errors import UsageError
from postbox.links.mail.ledger import MailLedger, ledger_of
from postbox.model.names import short_id
from postbox.model.text import listed, one_line
from postbox.model.times import DAY

KEPT_MS = 30 * DAY
_FAILED, _RESEND = "failed", "resend"
# The line of a link in `status` is cut at 400 characters.
_MAX_NAMED = 12


@dataclass
class FailedMail:
    item: str
    person: str
    why: str
    at_ms: int


def add(ledger: MailLedger, item_id: str, person: str, why: str, now_ms: int) -> None:
    ledger.put(_FAILED, f"{item_id} {person}", asdict(FailedMail(item_id, person, why, now_ms)))
    ledger.drop(_RESEND, f"{item_id} {person}")


def forget(ledger: MailLedger, item_id: str, person: str) -> None:
    for kind in (_FAILED, _RESEND):
        ledger.drop(kind, f"{item_id} {person}")


def is_resent(ledger: MailLedger, item_id: str, person: str) -> bool:
    return bool(ledger.get(_RESEND, f"{item_id} {person}"))


def to_resend(ledger: MailLedger) -> list[list[str]]:
    """Returns [item id, person] of each that the user has asked for."""
    return [name.split(" ", 1) for name in ledger.each(_RESEND)]


def summary(ledger: MailLedger, link_name: str, now_ms: int) -> str:
    if not (ids := list(dict.fromkeys(short_id(each.item) for each in _current(ledger, now_ms)))):
        return ""
    more = [f"{len(ids) - _MAX_NAMED} more"] if ids[_MAX_NAMED:] else []
    return (
        f"Not delivered: {listed(ids[:_MAX_NAMED] + more)} (see postbox link verify {link_name})."
        f" To send again: postbox link sync {link_name} --resend all."
    )


def in_full(box: Desk, link: Link) -> list[str]:
    with ledger_of(box.directory, link.name) as ledger:
        failed = _current(ledger, box.now_ms())
    return [f"{short_id(each.item)} did not reach {each.person}: {each.why}" for each in failed]


def resend(box: Desk, links: list[Link], typed: list[str]) -> None:
    """Has the next sync send the mails with these ids, or `all`, again."""
    with ExitStack() as stack:
        names = (link.name for link in links if link.kind == "mail")
        ledgers = [stack.enter_context(ledger_of(box.directory, name)) for name in names]
        failed = [(ledger, each) for ledger in ledgers for each in _current(ledger, box.now_ms())]
        chosen = []
        for word in map(str.lower, typed):
            found = [it for it in failed if word in ("all", it[1].item, short_id(it[1].item))]
            if not found and word != "all":
                cause = f'"{one_line(word, 40)}" is not the id of an undelivered mail'
                raise UsageError(cause, "postbox link verify lists them. For a task, use retry.")
            chosen += found
        for ledger, each in chosen:
            ledger.put(_RESEND, f"{each.item} {each.person}", True)


def _current(ledger: MailLedger, now_ms: int) -> list[FailedMail]:
    """The oldest first. Those that have expired are forgotten."""
    every = [FailedMail(**fields) for fields in ledger.each(_FAILED).values()]
    for each in every:
        if now_ms - each.at_ms > KEPT_MS:
            forget(ledger, each.item, each.person)
    return [each for each in every if now_ms - each.at_ms <= KEPT_MS]
