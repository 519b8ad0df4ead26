"""The `edit` verb at a terminal, where it can open a task's text in the person's editor."""

from __future__ import annotations

import os

from postbox.errors import PostboxError, UsageError
from postbox.model.names import short_id
from postbox.model.text import one_line, stored
from postbox.verbs import editing
from postbox.verbs.spec import Call, Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.model.task import Task

_SET_ANOTHER = "Set $VISUAL or $EDITOR to an editor, or give the text as an argument."


def edit(
    call: Call,
    *,
    task_id: str,
    text: str | None,
    subject: str | None,
    priority: str | None,
    after: list[str] | None,
    not_before: str | None,
    due: str | None,
    revision: str | None,
    body_file: str | None,
    session: str | None,
) -> Result:
    changes: dict[str, Any] = {"text": text, "body_file": body_file, "subject": subject}
    changes |= {"priority": priority, "after": after, "not_before": not_before, "due": due}
    at_terminal = call.for_person and not call.in_client and os.isatty(0)
    if not at_terminal or any(value is not None for value in changes.values()):
        return editing.edit(call, task_id=task_id, revision=revision, session=session, **changes)
    # An edit of nothing is refused for the same reasons, and before the person has typed.
    task = call.box.edit(task_id, revision=revision, session=session)
    editor, draft = _editor(), _write_draft(task)
    try:
        edited = _edit_draft(call, task, editor, draft, session)
    except BaseException as error:
        if not _holds_typing(draft, task):
            _remove(draft)
        elif isinstance(error, PostboxError):
            stop = "" if error.fix.endswith(".") or not error.fix else "."
            error.fix = f"{error.fix}{stop} Your text is kept in {draft}".lstrip()
            error.details["kept"] = draft
        else:
            call.warn(f"your text is kept in {draft}")
        raise
    _remove(draft)
    return editing.answer(call, edited)


def _edit_draft(call: Call, task: Task, editor: str, draft: str, session: str | None) -> Task:
    if status := _run(editor, draft):
        how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
        raise UsageError(f"the editor ({one_line(editor)}) {how}", "Nothing was changed.")
    try:
        with open(draft, encoding="utf-8-sig") as file:
            # One character over the limit, so that the library can refuse it.
            text = file.read(max(call.box.config.max_envelope_bytes, len(task.body) + 1) + 1)
    except FileNotFoundError:
        text = ""
    except UnicodeDecodeError:
        raise UsageError("the editor did not save it as UTF-8", "Nothing was changed.") from None
    if stored(text) == task.body:
        return task
    if not text.strip():
        fix = f"Nothing was changed. To withdraw the task: postbox cancel {short_id(task.id)}"
        raise UsageError("the text is empty", fix)
    return call.box.edit(task.id, text, revision=task.revision, session=session)


def _editor() -> str:
    import shutil

    named = (os.environ.get(name, "").strip() for name in ("VISUAL", "EDITOR"))
    editor = next(filter(None, named), "vi")
    program = editor.split()[0]
    # Only the shell can tell what a word with quotes or variables in it stands for.
    if all(char.isalnum() or char in "/._-" for char in program) and not shutil.which(program):
        raise UsageError(f"the editor {one_line(program)} was not found", _SET_ANOTHER)
    return editor


def _run(editor: str, draft: str) -> int:
    """As in git, the editor's name is a shell command, so it may have arguments."""
    import signal
    import subprocess

    # Ctrl-C reaches both processes, and is the editor's to act on. The editor would inherit
    # SIG_IGN, but does not inherit a handler. The same goes for the shell between them.
    keys = (signal.SIGINT, signal.SIGQUIT)
    before = [signal.signal(key, lambda *_: None) for key in keys]
    try:
        return subprocess.call(["/bin/sh", "-c", f'trap : INT QUIT; {editor} "$@"', "sh", draft])
    finally:
        for key, handler in zip(keys, before):
            signal.signal(key, handler)


def _write_draft(task: Task) -> str:
    import tempfile

    descriptor, path = tempfile.mkstemp(".md", f"postbox-{short_id(task.id)}-")
    with open(descriptor, "wb") as file:
        file.write(_as_file(task))
    return path


def _holds_typing(draft: str, task: Task) -> bool:
    try:
        with open(draft, "rb") as file:
            data = file.read(len(_as_file(task)) + 1)
            is_blank = not data.removeprefix(b"\xef\xbb\xbf").strip() and not file.read(1)
    except OSError:
        return os.path.exists(draft)
    return not is_blank and data != _as_file(task)


def _as_file(task: Task) -> bytes:
    return f"{task.body}\n".encode()


def _remove(draft: str) -> None:
    from contextlib import suppress

    from postbox.runtime import files

    with suppress(OSError):
        files.remove(draft)
