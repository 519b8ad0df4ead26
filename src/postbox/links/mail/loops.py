"""End an exchange with a responder that answers every mail and does not say that it is one.

A round is a mail of ours and a prompt mail back. Past the bound, mail is still taken in, so that
nothing is lost, but nothing is sent in answer to it, which is all that a responder needs.
"""

from __future__ import annotations

from postbox.links.mail.ledger import MailLedger
from postbox.model.times import MINUTE

MAX_ROUNDS = 30
# A run is a thread, or one person's new threads, or the first mails of all who never wrote before.
STRANGERS = "strangers"
_RUN = "run"


def record_answer(ledger: MailLedger, run: str, now_ms: int) -> None:
    rounds, _, _ = ledger.get(_RUN, run) or (0, 0, False)
    ledger.put(_RUN, run, [rounds, now_ms, True])


def is_echo(ledger: MailLedger, run: str, now_ms: int) -> bool:
    """Counts a mail that has come."""
    rounds, answered_ms, was_answered = ledger.get(_RUN, run) or (0, 0, False)
    is_prompt = now_ms - answered_ms < (2 if run == STRANGERS else 10) * MINUTE
    rounds = rounds + was_answered if is_prompt else 0
    ledger.put(_RUN, run, [rounds, answered_ms, False])
    return bool(rounds >= MAX_ROUNDS)
