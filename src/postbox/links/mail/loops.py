"""Stops a mail loop with an auto-responder that does not identify itself as one.

A round is one mail of ours and a prompt reply. After `MAX_ROUNDS`, mail is still taken in, so that
nothing is lost, but it is no longer answered, which ends the loop.
"""

from __future__ import annotations

from postbox.links.mail.ledger import MailLedger
from postbox.model.times import MINUTE

MAX_ROUNDS = 30
# Rounds are counted per run: a thread, one person's new threads, or all first-time senders.
STRANGERS = "strangers"
_RUN = "run"


def record_answer(ledger: MailLedger, run: str, now_ms: int) -> None:
    rounds, _, _ = ledger.get(_RUN, run) or (0, 0, False)
    ledger.put(_RUN, run, [rounds, now_ms, True])


def is_looping(ledger: MailLedger, run: str, now_ms: int) -> bool:
    """Counts an incoming mail, and returns whether its run has reached `MAX_ROUNDS`."""
    rounds, answered_ms, was_answered = ledger.get(_RUN, run) or (0, 0, False)
    is_prompt = now_ms - answered_ms < (2 if run == STRANGERS else 10) * MINUTE
    rounds = rounds + was_answered if is_prompt else 0
    ledger.put(_RUN, run, [rounds, answered_ms, False])
    return bool(rounds >= MAX_ROUNDS)
