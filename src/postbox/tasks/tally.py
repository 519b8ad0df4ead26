"""Count the tasks that are done, reading only those that have ended since the last count."""

from __future__ import annotations

from postbox.model.change import LANDED
from postbox.model.location import DONE, Location
from postbox.model.names import is_id
from postbox.model.progress import UNLANDED
from postbox.tasks import listing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context

_STANDINGS = (DONE, LANDED, UNLANDED)


def of_done(context: Context, most: int) -> tuple[dict[str, int], list[Location]]:
    """The number of each standing, and the `most` that ended last, the latest first."""
    bookmark = listing.bookmark_for(context, "tally", most)
    summaries = listing.summaries(context, DONE, None, bookmark=bookmark)
    try:
        counts, latest = _parsed(bookmark.answer)
    except ValueError:  # The bookmark is damaged.
        bookmark.forget()
        (counts, latest), summaries = _parsed(""), listing.summaries(context, DONE, None)
    for summary in summaries:
        counts[summary.standing] += 1
        latest.append((-summary.changed_ms, summary.location.task_id))
        if len(latest) > 20 * most:
            latest = sorted(latest)[:most]
    latest = sorted(latest)[:most]
    bookmark.save(" ".join(map(str, [*counts.values(), *(word for row in latest for word in row)])))
    return counts, [Location(DONE, task_id) for _, task_id in latest]


def _parsed(answer: str) -> tuple[dict[str, int], list[tuple[int, str]]]:
    done, landed, unlanded, *rows = answer.split() or ["0"] * len(_STANDINGS)
    latest = [
        (int(time), task_id) for time, task_id in zip(rows[::2], rows[1::2]) if is_id(task_id)
    ]
    return dict(zip(_STANDINGS, map(int, (done, landed, unlanded)))), latest
