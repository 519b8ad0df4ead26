"""Find the tasks that schedules have sent and nobody has claimed.

`status` imports this module on every run, so it does not import the code for cron and time zones.
"""

from __future__ import annotations

from postbox.errors import MalformedEnvelope
from postbox.model.history import last_work
from postbox.model.location import READY
from postbox.model.names import display, short_id
from postbox.model.task import field_flag
from postbox.model.times import MINUTE, span
from postbox.store import catalog, reading
from postbox.store.schedule_files import ScheduleFiles
from postbox.store.services import Service

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.desk import Desk
    from postbox.model.summary import Summary
    from postbox.model.task import Task
    from postbox.store.layout import Store

SERVICE = "schedule"
_SESSION_PREFIX = "schedule-"
# With two waiting, the older one has gone unclaimed from one occurrence to the next.
_SMALLEST_PILE = 2
_MAX_UNSENT = 3


def session_of(schedule_id: str) -> str:
    """The session that a schedule's tasks are sent from, which is how they are found again."""
    return _SESSION_PREFIX + short_id(schedule_id)


def skips_if_waiting(template: Task) -> bool:
    return field_flag(template, "skip_if_waiting")


def by_session(store: Store) -> dict[str, list[Summary]]:
    """Every tenant's scheduled tasks that are ready and were never claimed."""
    found: dict[str, list[Summary]] = {}
    for summary in catalog.scan(store, READY, [f"\t{_SESSION_PREFIX}"]):
        if summary.source_session.startswith(_SESSION_PREFIX) and _is_unclaimed(store, summary):
            found.setdefault(summary.source_session, []).append(summary)
    return found


def piles(box: Desk) -> list[Service]:
    """A line for `status` about each schedule that has several unclaimed tasks, or is stuck.

    The lines are worked out on each call. One that a tick had recorded would outlast its pile,
    because the next tick may be a month away.
    """
    store, found = box.context.store, []
    files = ScheduleFiles(store)
    with box.guard:
        times = files.times()
        waiting = by_session(store) if times else {}
        found += _unsent(box, times)
        for schedule_id, at_ms in times.items():
            pile = waiting.get(session_of(schedule_id), [])
            if len(pile) < _SMALLEST_PILE:
                continue
            try:
                # A tick may have renamed the file since it was listed.
                template = files.read(schedule_id, at_ms) or files.read(
                    schedule_id, files.times().get(schedule_id, at_ms)
                )
            except MalformedEnvelope:
                continue  # The tick reports a damaged file.
            if template and box.config.tenant in (None, template.tenant):
                text = _in_words(template, pile, box.now_ms())
                found.append(Service(SERVICE, short_id(schedule_id), False, text, box.now_ms()))
    return found


def _unsent(box: Desk, times: dict[str, int]) -> list[Service]:
    """In a sandbox, a hook sends what is due, so a schedule is given a minute."""
    late = [i for i, at_ms in times.items() if at_ms < box.now_ms() - MINUTE]
    if not late or box.agenda.can_be_written():
        return []
    text = (
        "it is overdue, and this process cannot plan it, as it cannot write in its HOME. To send "
        "what is due: postbox sweep"
    )
    return [Service(SERVICE, short_id(i), False, text, times[i]) for i in late[:_MAX_UNSENT]]


def _is_unclaimed(store: Store, summary: Summary) -> bool:
    if not summary.revision:
        return True  # A task that has never moved need not be opened.
    task = reading.read_listed(store, summary.location)
    return task is not None and not last_work(task).revision


def _in_words(template: Task, pile: list[Summary], now_ms: int) -> str:
    longest = span(now_ms - min(summary.changed_ms for summary in pile))
    text = (
        f"{len(pile)} of its tasks for {display(template.target)} are unclaimed, the oldest for "
        f"{longest}. Start a session or a worker there, or postbox cancel those not needed."
    )
    if skips_if_waiting(template):
        return text
    return (
        f"{text} To keep only one waiting: postbox schedule remove {short_id(template.id)}, "
        "and add it again with --skip-if-waiting."
    )
