"""Yield notices as they happen."""

from __future__ import annotations

import sys
from itertools import islice

from postbox.model import notices
from postbox.model.notices import Notice
from postbox.news.pending import News
from postbox.talk.message_inbox import MessageInbox
from postbox.tasks.sweeping import sweep_in_passing
from postbox.tasks.waiting import polls, timed_out

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.context.context import Context
    from postbox.context.reader import Reader

# The most notices that one wait returns. The rest stay unmarked for the next wait.
_MAX_NEWS = 100


def next_news(context: Context, reader: Reader, timeout_ms: int | None) -> list[Notice]:
    coming = news(context, reader, timeout_ms, mark=True, once=True, most=_MAX_NEWS)
    if not (found := list(islice(coming, _MAX_NEWS))):
        raise timed_out("nothing new came", timeout_ms)
    return found


def news(
    context: Context,
    reader: Reader,
    timeout_ms: int | None,
    *,
    mark: bool,
    once: bool = False,
    most: int = sys.maxsize,
) -> Iterator[Notice]:
    """Without `mark`, no receipts are written; only this generator remembers what it yielded.

    With `once`, it ends after the first scan that finds news. The caller takes at most `most`.
    """
    yielded: set[str] = set()
    for pulse in polls(context, timeout_ms):
        reader.watch(context, pulse)
        sweep_in_passing(context.store, pulse)
        scan, inbox = News(context, reader, pulse), MessageInbox(context, reader)
        unshown, found_any = inbox.unshown(), False
        for message in inbox.read(i for i in unshown if i not in yielded):
            if mark:
                inbox.shown.add(message.id)
                inbox.mark_read(message)
            found_any = True
            yield notices.of_message(message, context.now_ms())
        pending_notices = scan.pending_notices(most=len(yielded) + most, of_groups=True)
        for pending in pending_notices:
            if pending.marker not in yielded and (notice := scan.notice(pending)):
                if mark:
                    scan.acknowledge(pending)
                found_any = True
                yield notice
        if once and found_any:
            return
        if scan.left_out:
            pulse.wake_at(0)  # The scan was cut off at `most`, so scan again at once.
        yielded = {*unshown, *(pending.marker for pending in pending_notices)}
        del pending_notices  # Free the list: it may be huge, and the next scan hours away.
