"""Each new thing as it happens."""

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

# What one wait brings. The rest stays unmarked, for the next.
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
    """Without `mark`, what was given is remembered only by this generator.

    With `once` it ends after the first look that finds any. `most` is all the caller will take.
    """
    given: set[str] = set()
    for pulse in polls(context, timeout_ms):
        reader.watch(context, pulse)
        sweep_in_passing(context.store, pulse)
        look, mail = News(context, reader, pulse), MessageInbox(context, reader)
        unshown, gave = mail.unshown(), False
        for message in mail.read(i for i in unshown if i not in given):
            if mark:
                mail.shown.add(message.id)
                mail.mark_read(message)
            gave = True
            yield notices.of_message(message, context.now_ms())
        pending_notices = look.pending_notices(most=len(given) + most)
        for lead in pending_notices:
            if lead.marker not in given and (notice := look.notice(lead)):
                if mark:
                    look.acknowledge(lead)
                gave = True
                yield notice
        if once and gave:
            return
        if look.left_out:
            pulse.wake_at(0)  # All that this look kept had moved on, and there is more.
        given = {*unshown, *(lead.marker for lead in pending_notices)}
        del pending_notices  # They may be very many, and the next look may be hours away.
