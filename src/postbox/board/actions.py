"""The boss's actions. The library enforces the rules; `said` is the text that the page shows."""

from __future__ import annotations

from postbox.board.boss import BOSS, Boss, Data
from postbox.board.diff import shown_commit
from postbox.board.request_data import RequestData
from postbox.errors import TaskChanged, UsageError
from postbox.model.location import DONE
from postbox.model.message import Message
from postbox.model.names import address_key, check_name, display, short_id
from postbox.model.text import listed
from postbox.talk import questions, telling
from postbox.tasks import steering


def move(boss: Boss, given: RequestData) -> Data:
    lane, to = given.text("lane") or None, given.text("to") or None
    task = boss.desk.move(
        given.text("id"),
        lane,
        to=to,
        force=given.flag("force"),
        revision=boss.revision_despite_notes(given),
        session=BOSS,
    )
    where = f"is now for {display(task.target)}" if to else f"moved to {task.lane}"
    return {"said": f"{short_id(task.id)} {where}."}


def accept(boss: Boss, given: RequestData) -> Data:
    revision = given.text("revision")
    _require_shown_commit(boss, given, revision)
    task = boss.desk.accept(given.text("id"), revision=revision, session=BOSS)
    then = "" if task.state == DONE else " It is done once it has landed."
    return {"said": f"Accepted {short_id(task.id)}.{then}"}


def reject(boss: Boss, given: RequestData) -> Data:
    if not given.text("text").strip():
        raise UsageError("the feedback has no text", "Say what should change.")
    revision = boss.revision_despite_notes(given)
    _require_shown_commit(boss, given, revision)
    task = boss.desk.reject(given.text("id"), given.text("text"), revision=revision, session=BOSS)
    return {"said": f"Sent {short_id(task.id)} back."}


def cancel(boss: Boss, given: RequestData) -> Data:
    ids, revision = boss.desk.identify(given.text("id"), BOSS), boss.revision_despite_notes(given)
    task = steering.cancel(boss.desk.context, *ids, given.text("text"), revision, also_failed=True)
    return {"said": f"Cancelled {short_id(task.id)}."}


def retry(boss: Boss, given: RequestData) -> Data:
    ids = boss.desk.identify(given.text("id"), BOSS)
    task = steering.retry(boss.desk.context, *ids, given.text("revision") or None)
    return {"said": f"Queued {short_id(task.id)} again."}


def reply(boss: Boss, given: RequestData) -> Data:
    sent = boss.desk.reply(given.text("id"), given.text("text"), session=BOSS)
    return {"said": f"Answered {display(sent.target)}."}


def write(boss: Boss, given: RequestData) -> Data:
    """The boss is a third party to the thread, so the page says whom the text is for."""
    desk, to = boss.desk, address_key(check_name(given.text("to"), "a recipient"))
    thread = desk.item(given.text("id"))
    sent = telling.remark(desk.context, desk.reader(BOSS), thread, [to], given.text("text"))
    return {"said": f"Sent to {display(sent.target)}."}


def ack(boss: Boss, given: RequestData) -> Data:
    """A question to another agent only leaves the boss's list."""
    message = boss.desk.item(given.text("id"))
    if isinstance(message, Message) and BOSS not in message.recipients:
        questions.dismiss(boss.desk.context, message)
    else:
        boss.desk.ack(message.id, session=BOSS)
    return {}


def dismiss_worker(boss: Boss, given: RequestData) -> Data:
    boss.desk.dismiss_dead_worker(given.text("kind"), given.text("name"))
    return {}


def pause(boss: Boss, given: RequestData) -> Data:
    for target in (targets := given.texts("targets")):
        boss.desk.pause(target, now=given.flag("now"), session=BOSS)
    return {"said": f"Paused {listed([*map(display, targets)])}."}


def resume(boss: Boss, given: RequestData) -> Data:
    """An empty target lifts every pause."""
    for target in (targets := given.texts("targets")):
        boss.desk.resume(target or None, session=BOSS)
    return {"said": f"Resumed {listed([display(t) if t else 'every address' for t in targets])}."}


def _require_shown_commit(boss: Boss, given: RequestData, revision: str) -> None:
    """A verdict is about one commit, and the library's check of the revision keeps it so."""
    task = boss.desk.show(given.text("id"))
    if task.revision == revision and shown_commit(task) != given.text("commit"):
        cause = f"the change of {short_id(task.id)} is not the one that was shown"
        raise TaskChanged(cause, "Open its card, and look at it again.")
