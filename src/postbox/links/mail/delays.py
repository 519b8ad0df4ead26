"""Tells a person, once, that the task which they mailed is held up."""

from __future__ import annotations

from postbox.links.mail.mail_context import MailContext
from postbox.model.history import LAPSED, last_move
from postbox.model.location import DEAD, DONE, READY
from postbox.model.message import POSTBOX, Message
from postbox.model.task import Task, field_text
from postbox.model.times import read_time
from postbox.talk.people import People, is_status_report
from postbox.tasks.delegating import SNOOZED
from postbox.tasks.obstacles import Obstacles

_TOLD = "told of delay"
# The cause is not given, since an error from a model's provider or a command may hold a secret.
_TEXT = (
    "Your mail has arrived, but the work on it is delayed: {}. You need not send it again;"
    " you will get an answer here once it has been dealt with."
)
_UNCLAIMED, _IN_TROUBLE = "no agent has been free to take it up", "an agent has run into a problem"
_MAX_DEPTH = 10


def announce(mail_context: MailContext) -> None:
    """Queues the word as a message, which then leaves like any other."""
    box, ledger = mail_context.box, mail_context.ledger
    if (after_ms := mail_context.settings.late_after_ms) is None:
        return
    before_ms = box.now_ms() - after_ms
    for task_id in People(box.context).waiting(mail_context.session, before_ms):
        task = None if ledger.get(_TOLD, task_id) else mail_context.item(task_id)
        if isinstance(task, Task) and (why := _held_up(mail_context, task, before_ms, 0)):
            desk = mail_context.as_address(POSTBOX)
            desk.context.attended = True
            People(desk.context).report_status(desk.reader(POSTBOX), task, _TEXT.format(why))
            ledger.put(_TOLD, task_id, True)


def is_outdated(item: Task | Message, root: Task | Message | None) -> bool:
    """Whether it is word of a delay that could not leave before the task had ended."""
    is_word = isinstance(item, Message) and item.source == POSTBOX and is_status_report(item)
    return is_word and isinstance(root, Task) and root.state in (DONE, DEAD)


def _held_up(mail_context: MailContext, task: Task, before_ms: int, depth: int) -> str:
    """Returns why it has made no headway since `before_ms`, unless that is as intended."""
    if task.state != READY or depth > _MAX_DEPTH:
        return ""
    box, last = mail_context.box, last_move(task)
    blockers = [it for it in map(mail_context.item, task.blocked_by) if isinstance(it, Task)]
    if (obstacle := Obstacles(box.context.store).before(task)) and not obstacle.is_start_time:
        reasons = (_held_up(mail_context, each, before_ms, depth + 1) for each in blockers)
        return next(filter(None, reasons), "")
    snoozed_ms, start_ms = read_time(field_text(task, SNOOZED)) or 0, task.not_before_ms or 0
    is_put_off = start_ms != snoozed_ms and start_ms >= last.at_ms
    if last.holder and (is_put_off or last.text("note") or last.reason == LAPSED):
        return _IN_TROUBLE if max(task.created_ms, snoozed_ms) <= before_ms else ""
    if last.holder and box.site_of(task.target):
        return ""  # Another site does not say whether it snoozed the task or waits for a coworker.
    moves_ms = [last_move(each).at_ms for each in (task, *blockers)]
    return _UNCLAIMED if max(task.created_ms, snoozed_ms, start_ms, *moves_ms) <= before_ms else ""
