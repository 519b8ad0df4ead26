"""The text of the mail for a task, an outcome or a message."""

from __future__ import annotations

from postbox.model.history import last_record
from postbox.model.location import DEAD, DONE
from postbox.model.message import Message
from postbox.model.task import Task
from postbox.model.text import listed

_ENDINGS = {"cancelled": "This was cancelled.", "superseded": "This was replaced by another task."}


def text_of(item: Task | Message) -> str:
    if isinstance(item, Message) or item.state not in (DONE, DEAD):
        return as_first_mailed(item)
    if item.state == DONE:
        return item.outcome or "Done."
    ending = _ENDINGS.get(item.dead_reason or "", "This could not be done.")
    return f"{ending}\n\n{_as_sentence(last_record(item).text('note'))}".strip()


def as_first_mailed(item: Task | Message) -> str:
    """What a person was told or asked, whatever has become of it since."""
    if isinstance(item, Message):
        return item.body or item.subject
    again = f"Your answer was sent back: {item.feedback}\n\n" if item.feedback else ""
    return f"{again}{item.body or item.subject}\n\nYour reply to this mail completes the task."


def is_markdown(item: Task | Message) -> bool:
    """The reason for a failure is often a command's output."""
    return isinstance(item, Message) or item.state != DEAD


def left_out(names: list[str], why: str) -> str:
    return f"\n\n[{why}: {listed(names)}]" if names else ""


def _as_sentence(note: str) -> str:
    """A worker's reason is a clause. A command's output, such as `grep: …`, stays as it is."""
    if "\n" in note or not (note[:1].islower() and note.partition(" ")[0].isalpha()):
        return note
    return note[0].upper() + note[1:] + ("" if note.endswith((".", "!", "?")) else ".")
