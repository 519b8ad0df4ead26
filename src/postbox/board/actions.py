"""The boss's actions. The library enforces the rules; `said` is the text that the page shows."""

from __future__ import annotations

from postbox.board.boss import BOSS, Boss, Data
from postbox.board.request_data import RequestData
from postbox.model.names import address_key, display, short_id
from postbox.model.text import listed
from postbox.talk import telling, who
from postbox.tasks import steering
from postbox.tasks.sending import DEFAULT_OPTIONS, SendOptions


def send(boss: Boss, given: RequestData) -> Data:
    options: SendOptions = {
        **DEFAULT_OPTIONS,
        "priority": given.text("priority") or "normal",
        "after": [name.strip() for name in given.text("after").split(",") if name.strip()],
        "due": given.text("due").strip() or None,
        "group": given.text("group").strip() or None,
        "review": given.flag("review"),
        "force": given.flag("force"),
        "session": BOSS,
    }
    desk = boss.desk
    sent = desk.send_typed(given.text("to"), given.text("text"), options)
    # Register the boss so that workers can write back. If nobody is registered, any name works.
    if (known := desk.agents()) and BOSS not in (address_key(agent.address) for agent in known):
        who.register_folder(desk.context, BOSS, "")
    names = listed([display(task.target) for task in sent])
    if all(task.repeated for task in sent):
        return {"said": f"The same task is already open for {names}, so nothing new was sent."}
    return {"said": f"Sent to {names}."}


def move(boss: Boss, given: RequestData) -> Data:
    lane, to = given.text("lane") or None, given.text("to") or None
    task = boss.desk.move(
        given.text("id"), lane, to=to, force=given.flag("force"), **_as_boss(given)
    )
    where = f"is now for {display(task.target)}" if to else f"moved to {task.lane}"
    return {"said": f"{short_id(task.id)} {where}."}


def accept(boss: Boss, given: RequestData) -> Data:
    task = boss.desk.accept(given.text("id"), given.text("text"), **_as_boss(given))
    return {"said": f"Accepted {short_id(task.id)}."}


def reject(boss: Boss, given: RequestData) -> Data:
    task = boss.desk.reject(given.text("id"), given.text("text"), **_as_boss(given))
    return {"said": f"Sent {short_id(task.id)} back."}


def cancel(boss: Boss, given: RequestData) -> Data:
    ids = boss.desk.identify(given.text("id"), BOSS)
    task = steering.cancel(boss.desk.context, *ids, given.text("text"), given.text("revision"))
    return {"said": f"Cancelled {short_id(task.id)}."}


def retry(boss: Boss, given: RequestData) -> Data:
    ids = boss.desk.identify(given.text("id"), BOSS)
    task = steering.retry(boss.desk.context, *ids, given.text("revision") or None)
    return {"said": f"Queued {short_id(task.id)} again."}


def reply(boss: Boss, given: RequestData) -> Data:
    """The boss is a third party to the thread, so the page says whom the reply is for."""
    desk, to = boss.desk, given.text("to")
    item = desk.item(given.text("id"))
    sent = telling.reply(desk.context, desk.reader(BOSS), item, given.text("text"), (), to)
    return {"said": f"Sent to {display(sent.target)}."}


def ack(boss: Boss, given: RequestData) -> Data:
    boss.desk.ack(given.text("id"), session=BOSS)
    return {}


def _as_boss(given: RequestData) -> Data:
    return {"revision": given.text("revision"), "session": BOSS}
