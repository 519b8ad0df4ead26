"""The `send` verb."""

from __future__ import annotations

from postbox.errors import UsageError, WaitTimeout
from postbox.model.lanes import BOSS
from postbox.model.location import state_in_words
from postbox.model.names import address_key, display, short_id
from postbox.model.text import listed
from postbox.model.times import clock_time, duration_ms
from postbox.tasks.sending import DEFAULT_OPTIONS, SendOptions
from postbox.verbs.spec import Call, Result
from postbox.verbs.texts import files, items, text_of
from postbox.verbs.views import moved_data

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from postbox.desk import Desk
    from postbox.model.task import Task


def send(
    call: Call,
    *,
    target: str,
    text: str | None,
    body_file: str | None,
    wait: bool,
    quiet: bool,
    timeout: str | None,
    after: list[str] | None,
    supersedes: list[str] | None,
    attach: list[str] | None,
    no_dedupe: bool,
    **flags: Any,
) -> Result:
    """Each of `flags` is a send option that needs no conversion, or None if it was not given."""
    call.wants_json &= call.asked_for_json or not quiet  # An error must not pass for an id.
    box, body = call.box, text_of(call, text, body_file)
    if quiet and (wait or timeout is not None or call.asked_for_json):
        raise UsageError("--quiet prints only the id", "Drop it, or --wait, --timeout and --json.")
    if timeout is not None:
        duration_ms(timeout)  # Reject an invalid timeout before anything is sent.
    given: Any = {name: value for name, value in flags.items() if value is not None}
    options: SendOptions = {
        **DEFAULT_OPTIONS,
        **given,
        "after": items(after) or (),
        "supersedes": items(supersedes) or (),
        "attach": files(call, attach),
        "dedupe": not no_dedupe,
    }
    existed = box.exists()
    box.introduce(options["session"])
    tasks = box.send_typed(target, body, options)
    if not existed:
        call.warn_of_new_mailbox()
    if wait or timeout is not None:
        return _awaited(call, tasks, options["session"], options["source"], timeout)
    if quiet:
        return Result(lambda: _data(tasks), lambda: [task.id for task in tasks])

    def lines() -> Iterator[str]:
        yield from (_sent(box, task) for task in tasks)
        if tasks[1:]:
            yield f"To follow them all: postbox status {tasks[-1].group}"

    return Result(lambda: _data(tasks), lines)


def _data(tasks: list[Task]) -> dict[str, Any]:
    """The top-level keys describe the first task, so a script need not count the targets."""
    sent = [{**moved_data(task), "target": task.target} for task in tasks]
    several = {"ids": [task.id for task in tasks], "sent": sent} if tasks[1:] else {}
    return {**sent[0], "group": tasks[-1].group, **several}


def _awaited(
    call: Call, tasks: list[Task], session: str | None, source: str | None, timeout: str | None
) -> Result:
    from postbox.tasks.waiting import Awaited
    from postbox.verbs.waiting import outcomes

    ids = [task.id for task in tasks]
    hint = f"It was sent; to go on waiting: postbox wait {' '.join(map(short_id, ids))}"
    awaited = Awaited(call.box.context, ids)
    try:
        found = call.box.wait_or_be_asked(awaited, False, timeout, session, source)
        result = outcomes(awaited, *found)
    except KeyboardInterrupt:
        call.warn(f"interrupted. {hint}")
        raise
    except WaitTimeout as error:
        error.fix, error.details["id"] = hint, ids[0]
        raise
    data = {**_data([call.box.show(task_id) for task_id in ids]), **result.data()}
    return Result(lambda: data, result.lines, exit_code=result.exit_code)


def _sent(box: Desk, task: Task) -> str:
    from postbox.tasks.pausing import is_paused

    short, target = short_id(task.id), display(task.target)
    if task.repeated:
        again = "" if task.envelope.fields.get("key") else " To send it anyway, add --no-dedupe."
        state = state_in_words(task.state)
        return f"That was sent before, as {short} to {target}; it is {state}.{again}"
    line = f"Sent {short} to {target}"
    if task.blocked_by:
        line += f", to start after {listed([short_id(i) for i in task.blocked_by])}"
    if task.not_before_ms:
        line += f", not before {clock_time(task.not_before_ms, box.now_ms())}"
    if task.needs_review:
        line += ", for you to review"
    if replaced := task.envelope.fields["supersedes"]:
        line += f", in place of {listed([short_id(i) for i in replaced])}"
    if is_paused(box.context, task.target):
        line += " (it is paused there; it will wait for postbox resume)"
    elif address_key(task.target) == BOSS:
        pass  # The person reads at the board, which opens no session.
    elif not (task.blocked_by or task.not_before_ms) and box.is_away(task.target):
        line += " (no session is open there; it will wait)"
    return line + "."
