"""Keep the text of a report that could not be made, and have the refusal say where it is."""

from __future__ import annotations

import zlib

from postbox.config.private import Private
from postbox.errors import Command, Fix, LeaseNotOwned, PostboxError, UsageError
from postbox.model.names import is_id_ending, short_id
from postbox.model.text import one_line, stored
from postbox.runtime import files
from postbox.store import refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.model.task import Task


def keep_late(
    context: Context, task: Task, owner: str, verb: str, text: str, refusal: LeaseNotOwned
) -> None:
    """The task is there, but no longer this session's."""
    show = Command("show", short_id(task.id))
    try:
        refusal.details["kept"] = refused.keep(context.store, task, owner, verb, text)
    except OSError:
        _keep_outside(context, task.id, text, refusal)
        return
    said = Fix("Your text is kept: ", show)
    refusal.fix = said if refusal.fix.endswith(str(show)) else Fix(said, ". ", refusal.fix)


def keep_stranded(
    context: Context, typed_id: str, session: str | None, outcome: str, refusal: PostboxError
) -> None:
    """The task or the mailbox is gone, damaged or full. A mistake in the call is not kept."""
    if isinstance(refusal, (LeaseNotOwned, UsageError)) or not isinstance(outcome, str):
        return
    task_id, text = str(typed_id).strip().lower(), stored(outcome)
    if not (text and is_id_ending(task_id)):
        return
    try:
        if context.store.disk.exists(context.store.root):
            by = context.session(session)
            path = refused.keep_for(context.store, task_id, "unknown", by, "report", text)
            _tell(refusal, path)
            return
    except (OSError, PostboxError):
        pass
    _keep_outside(context, task_id, text, refusal)


def _keep_outside(context: Context, task_id: str, text: str, refusal: PostboxError) -> None:
    """Among the user's own files. To make the mailbox again would hide that it was lost."""
    data = f"{text}\n".encode(errors="replace")
    path = f"{Private(context.store.root).directory}/refused/{task_id}.{zlib.crc32(data):08x}.md"
    try:
        files.replace(path, data, sync=True)
    except OSError as error:
        _say(refusal, f"Your text could not be kept ({error.strerror})")
    else:
        _tell(refusal, path)


def _tell(refusal: PostboxError, path: str) -> None:
    refusal.details["kept"] = path
    _say(refusal, f"Your text is kept in {one_line(path, 1000)}")


def _say(refusal: PostboxError, sentence: str) -> None:
    refusal.fix = Fix(f"{sentence}. ", refusal.fix)
