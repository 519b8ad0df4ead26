"""Read a task with only its latest notes, so that one more costs no parsing of all the others."""

from __future__ import annotations

from postbox.model.envelope import parse_envelope, serialize_envelope
from postbox.model.task import NOTE_KINDS, Task, location_of

_FIELD, _ITEM = "\nnotes:", "\n  - at: "


def cut(text: str) -> tuple[str, str]:
    """The text without its earlier notes, and those notes. Both are as postbox writes them."""
    start = text.find(_FIELD + _ITEM, 0, text.find("\n---\n")) + len(_FIELD)
    if start < len(_FIELD):
        return text, ""
    # The field ends at the first line that is neither indented nor blank.
    joined, end = text.replace("\n ", "  "), start
    while joined[(end := joined.find("\n", end) + 1)] in " \n":
        pass
    # `Task.resume` goes by the last note of these kinds.
    decisive = max(text.rfind(f"\n    kind: {kind}\n", start, end) for kind in NOTE_KINDS)
    kept = text.rfind(_ITEM, start, decisive if decisive > 0 else end)
    return text[:start] + text[kept:], text[start:kept]


def put_back(task: Task, earlier: str) -> None:
    """Have the notes that were cut written again with those of the task's `fields`."""
    notes, spelling = task.envelope._spelling["notes"]
    task.envelope._spelling["notes"] = notes, spelling.replace(":", f":{earlier}", 1)


class Unabridged(Task):
    """An abridged task as callers see it: whole, but parsed only if they look."""

    __slots__ = ("_abridged",)

    def __init__(self, abridged: Task) -> None:
        super().__init__(abridged.envelope, location_of(abridged), abridged.path)
        self._abridged = abridged
        del self.envelope

    def __getattr__(self, name: str) -> object:
        if name != "envelope":
            raise AttributeError(name)
        self.envelope = parse_envelope(serialize_envelope(self._abridged.envelope))
        return self.envelope

    @property
    def resume(self) -> str:
        return self._abridged.resume
