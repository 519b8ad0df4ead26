"""The `pause` and `resume` verbs."""

from __future__ import annotations

from postbox.model.history import last_claim
from postbox.model.names import display, short_id
from postbox.model.text import count, listed
from postbox.model.times import iso, span
from postbox.tasks import pausing
from postbox.tasks.under_way import UnderWay, claimed
from postbox.verbs.spec import Call, Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from postbox.model.task import Task
    from postbox.store.pauses import Pause

_MAX_NAMED = 5


def pause(call: Call, *, target: str | None, now: bool, session: str | None) -> Result:
    box, context = call.box, call.box.context
    box.require()
    box.introduce(session)
    before = claimed(context)
    made, is_change = pausing.pause(context, target, now, context.owner(session))
    work = UnderWay(context, made, before)
    if made.now:
        work.await_stop()
    wider = [each for each in pausing.in_force(context) if each.target is None]

    def data() -> dict[str, Any]:
        tasks = {"given_back": work.given_back, "running": work.running, "held": work.held}
        ids = {key: [task.id for task in some] for key, some in tasks.items()}
        return {"ok": True, **_pause_data(made), "changed": is_change, **ids}

    def lines() -> Iterator[str]:
        if is_change:
            which = "its tasks" if made.target else "a task"
            yield f"Paused {_name(made)}. No worker or woken session takes {which}."
        else:
            yield f"{pausing.in_words([made])} {span(box.now_ms() - made.at_ms)} ago; that stands."
        yield from _work_lines(work, made)
        yield f"To go on: {pausing.resume_command([*wider, made])}"

    return Result(data, lines)


def resume(call: Call, *, target: str | None, session: str | None) -> Result:
    box, context = call.box, call.box.context
    box.require()
    box.introduce(session)
    lifted = pausing.resume(context, target, context.owner(session))
    left = pausing.in_force(context)

    def data() -> dict[str, Any]:
        resumed, paused = ([_pause_data(each) for each in some] for some in (lifted, left))
        return {"ok": True, "changed": bool(lifted), "resumed": resumed, "paused": paused}

    def lines() -> Iterator[str]:
        if not lifted:
            yield f"{display(target)} was not paused." if left else "Nothing was paused."
        elif lifted[0].target is None and lifted[1:]:
            yield f"Resumed every address, also {_names(lifted[1:])}."
        else:
            yield f"Resumed {_names(lifted)}."
        if left:
            yield f"Still paused: {_names(left)}. To lift every pause: postbox resume"

    return Result(data, lines)


def _work_lines(work: UnderWay, made: Pause) -> Iterator[str]:
    if work.given_back:
        yield f"Stopped and given back, with no attempt spent: {_ids(work.given_back)}."
    if work.running and made.now:
        advice = "If postbox status goes on showing that, stop its worker."
        yield f"Not stopped yet: {_ids(work.running)}. {advice}"
    elif work.running:
        tasks = count(len(work.running), "running task")
        yield f"{tasks} will finish: {_ids(work.running)}. To stop running work, add --now."
    if work.held:
        named = [f"{short_id(task.id)} ({last_claim(task).actor})" for task in work.held]
        yield f"Left with the sessions that hold them, which no pause stops: {_few(named)}."


def _pause_data(pause: Pause) -> dict[str, Any]:
    return {"target": pause.target, "by": pause.by, "since": iso(pause.at_ms), "now": pause.now}


def _name(pause: Pause) -> str:
    return display(pause.target) if pause.target else "every address"


def _names(pauses: list[Pause]) -> str:
    return _few([_name(each) for each in pauses])


def _ids(tasks: list[Task]) -> str:
    return _few([short_id(task.id) for task in tasks])


def _few(names: list[str]) -> str:
    rest = [f"{len(names) - _MAX_NAMED} more"] if names[_MAX_NAMED:] else []
    return listed([*names[:_MAX_NAMED], *rest])
