"""The message of a task's commit, whose last trailer names the task."""

from __future__ import annotations

import re

from postbox.model.text import one_line, printable, unix_lines

_MAX_SUBJECT_LENGTH, _MAX_BODY_LENGTH = 200, 4000
SUBJECT_HINT = (
    "The commit's first line is the task's subject, unless a line of your answer gives another, "
    'as "Commit subject: TEXT"'
)
_OWN_SUBJECT = re.compile(
    r"^[*` ]*commit subject:[*` ]*(\S.*?)[*` ]*$\n?", re.IGNORECASE | re.MULTILINE
)
# A line that would pass for our trailer, and git's two marks for the end of a message.
_MISLEADING = re.compile(r"^(?=\s*postbox-task\s*:|---|.* >8 )", re.IGNORECASE | re.MULTILINE)
_TRAILERS_AT_END = re.compile(r"\n(?:\n[\w-]+: .*)+\Z")


def trailer(task_id: str) -> str:
    return f"Postbox-Task: {task_id}"


def compose(subject: str, outcome: str, task_id: str) -> str:
    body = printable(unix_lines(outcome))
    if len(body) > _MAX_BODY_LENGTH:  # An answer usually comes last.
        body = f"…{body[-_MAX_BODY_LENGTH:]}"
    if own := _OWN_SUBJECT.findall(body):
        subject, body = own[-1], _OWN_SUBJECT.sub("", body)
    text = f"{one_line(subject, _MAX_SUBJECT_LENGTH)}\n\n{body.strip()}".strip()
    quoted = "\n".join(_MISLEADING.sub("> ", line) for line in text.split("\n"))
    return f"{quoted}\n\n{trailer(task_id)}\n"


def with_trailer_last(message: str, task_id: str) -> str:
    """For a message that a hook has edited, which may have added trailers of its own."""
    text = "\n".join(line for line in message.split("\n") if line != trailer(task_id)).strip()
    gap = "\n" if _TRAILERS_AT_END.search(text) else "\n\n"
    return f"{text}{gap}{trailer(task_id)}\n"


def is_of_task(message: str, task_id: str) -> bool:
    return message.rstrip().endswith(f"\n{trailer(task_id)}")
