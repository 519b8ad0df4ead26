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


def record_answer(ledger: MailLedger, run: str, now_ms: int, extra: int = 0) -> None:
    """`extra` counts mails beside the answer, such as status reports and those to Cc.

    A responder would reply to each of them, so that its mail would multiply from round to round.
    """
    rounds, _, awaited = ledger.get(_RUN, run) or (0, 0, 0)
    ledger.put(_RUN, run, [rounds, now_ms, max(awaited, 1) + extra])


def is_looping(ledger: MailLedger, run: str, now_ms: int) -> bool:
    """Counts an incoming mail, and returns whether its run has reached `MAX_ROUNDS`."""
    rounds, answered_ms, awaited = ledger.get(_RUN, run) or (0, 0, 0)
    is_prompt = now_ms - answered_ms < (2 if run == STRANGERS else 10) * MINUTE
    rounds, awaited = (rounds + bool(awaited), max(awaited - 1, 0)) if is_prompt else (0, 0)
    ledger.put(_RUN, run, [rounds, answered_ms, awaited])
    return bool(rounds >= MAX_ROUNDS)
