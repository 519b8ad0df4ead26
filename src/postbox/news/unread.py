"""Count the items that wait for one address."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import Reader, needles
from postbox.model.location import DEAD, DONE, READY, REVIEW
from postbox.model.matching import Audience
from postbox.model.names import address_key
from postbox.model.summary import Summary
from postbox.talk.message_inbox import MessageInbox
from postbox.tasks import listing
from postbox.tasks.delivery import Deliveries
from postbox.tasks.obstacles import Obstacles


def count(context: Context, key: str) -> int:
    """Tasks to claim or review, messages not acknowledged, and outcomes not yet seen."""
    obstacles, deliveries = Obstacles(context.store), Deliveries(context.store)
    wanted = needles([key])
    tasks = sum(
        address_key(summary.target) == key and not obstacles.before(summary)
        for summary in listing.summaries(context, READY, wanted)
    )

    def is_unseen(summary: Summary) -> bool:
        is_in_review = summary.location.state == REVIEW
        return summary.source_key == key and (
            is_in_review or deliveries.is_owed(summary, summary.marker, 0)
        )

    outcomes = sum(
        1
        for state in (REVIEW, DONE, DEAD)
        for _ in listing.outstanding(context, state, wanted, is_unseen, "unread")
    )
    no_session = "/"
    reader = Reader(Audience([key]), [key], no_session, no_session)
    return tasks + outcomes + len(MessageInbox(context, reader).waiting())
