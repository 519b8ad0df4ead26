"""The form in which the boss writes a new task, or edits one that waits."""

from __future__ import annotations

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from postbox.board.boss import BOSS, Boss, Data
from postbox.board.request_data import RequestData
from postbox.errors import Fix, Flag, UnknownTarget, UsageError
from postbox.model.names import address_key, display, short_id
from postbox.model.text import listed, one_line
from postbox.model.times import due_ms, iso
from postbox.talk import who
from postbox.tasks.sending import DEFAULT_OPTIONS, SendOptions


def send(boss: Boss, given: RequestData) -> Data:
    options: SendOptions = {
        **DEFAULT_OPTIONS,
        "priority": given.text("priority") or "normal",
        "after": _names(given.text("after")),
        "due": _due(boss, given) or None,
        "group": given.text("group").strip() or None,
        "review": given.flag("review"),
        "force": given.flag("force"),
        "session": BOSS,
    }
    desk = boss.desk
    sent = desk.send_typed(_targets(boss, given), given.text("text"), options)
    # Register the boss so that `tell all` reaches it. If nobody is registered, any name works.
    if (known := desk.agents()) and BOSS not in (address_key(agent.address) for agent in known):
        who.register_folder(desk.context, BOSS, "")
    new, old = (listed([display(t.target) for t in sent if t.repeated == r]) for r in (False, True))
    already = f"The same task is already open for {old}, so nothing new was sent there."
    return {"said": " ".join(filter(None, (new and f"Sent to {new}.", old and already)))}


def edit(boss: Boss, given: RequestData) -> Data:
    """The page sends only the fields that the person changed."""

    def changed(name: str) -> str | None:
        return given.text(name) if name in given else None

    task = boss.desk.edit(
        given.text("id"),
        changed("text"),
        subject=changed("subject"),
        priority=changed("priority"),
        after=_names(given.text("after")) if "after" in given else None,
        due=_due(boss, given) if "due" in given else None,
        revision=boss.revision_despite_notes(given),
        session=BOSS,
    )
    return {"said": "Nothing was changed." if task.repeated else f"Saved {short_id(task.id)}."}


def _names(typed: str) -> list[str]:
    return [name.strip() for name in typed.split(",") if name.strip()]


def _targets(boss: Boss, given: RequestData) -> str:
    """People leave out the commas, but a name may also hold a space."""
    typed = given.text("to")
    if given.flag("force") or not any(len(name.split()) > 1 for name in _names(typed)):
        return typed
    known, targets = {address_key(agent.address) for agent in boss.facts.agents}, []
    for name in _names(typed):
        words = [name] if address_key(name) in known or name[0] in "/*?" else name.split()
        if len(words) > 1 and not known.issuperset(map(address_key, words)):
            fix = Fix("To send it anyway, add ", Flag("force"), ".")
            cause = f'nobody is called "{one_line(name, 80)}", and several names need commas'
            raise UnknownTarget(cause, fix)
        targets += words
    return ",".join(targets)


def _due(boss: Boss, given: RequestData) -> str:
    """A time of day is the person's, and the server may be in another zone."""
    if not (typed := given.text("due").strip()):
        return ""
    try:
        zone = ZoneInfo(given.text("zone")) if given.text("zone") else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        cause = f'the time zone of this browser, "{one_line(given.text("zone"), 60)}", is not known'
        raise UsageError(cause, "Set another one, or leave Due empty.") from None
    at_ms = due_ms(typed, boss.desk.now_ms(), zone)
    if at_ms < boss.desk.now_ms() and not given.flag("force"):
        fix = Fix("To keep it, add ", Flag("force"), ".")
        raise UsageError(f"the due time, {one_line(typed, 40)}, has already passed", fix)
    return iso(at_ms)
