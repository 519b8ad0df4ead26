"""The `search` verb."""

from __future__ import annotations

from postbox.model.message import Message
from postbox.model.names import display, short_id
from postbox.model.text import one_line
from postbox.model.times import clock_time
from postbox.verbs.spec import Call, Result
from postbox.verbs.views import message_data, task_data

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


def search(
    call: Call,
    *,
    words: list[str] | None,
    source: str | None,
    target: str | None,
    state: str | None,
    since: str | None,
    until: str | None,
) -> Result:
    text, now_ms = " ".join(words or ()), call.box.now_ms()
    found = call.box.search(
        text, source=source, target=target, state=state, since=since, until=until
    )

    def lines() -> Iterator[str]:
        nothing = True
        for task in found:
            nothing = False
            route = f"{display(task.source)} → {display(task.target)}"
            sent, subject = clock_time(task.created_ms, now_ms), one_line(task.subject, 80)
            state = "message" if isinstance(task, Message) else task.state
            yield f"{state:<8} {short_id(task.id)}  {sent}  {route}: {subject}"
        if nothing:
            yield "Nothing matches."

    results = (message_data(i) if isinstance(i, Message) else task_data(i) for i in found)
    return Result(lambda: {"results": results}, lines)
