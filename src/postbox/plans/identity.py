"""Recognise the items that were sent before, however the plan has been edited since."""

from __future__ import annotations

import hashlib
import json
import unicodedata

from postbox.errors import MalformedEnvelope
from postbox.model.location import DONE, READY, Location
from postbox.model.names import is_id
from postbox.store import finding, plans
from postbox.tasks import groups

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from postbox.context.context import Context
    from postbox.model.task import Task
    from postbox.plans.items import PlanItem

    Entry = dict[str, Any]
    """What is remembered of an item. Its `id` is empty if it was ticked before it was sent."""

_TYPES = {"number": int, "id": str, "label": str, "words": str, "place": str, "gone": bool}


def digest(*texts: str) -> str:
    data = "\0".join(texts).encode(errors="replace")
    return "h" + hashlib.sha256(data).hexdigest()[:16]  # The letter keeps it text in YAML.


def traits(item: PlanItem) -> dict[str, str]:
    """`place` only tells apart items that have the same words and no label."""
    words = unicodedata.normalize("NFC", item.text.partition("\n")[0]).casefold().split()
    place = digest(item.section.heading[:200], *item.marked_targets, item.details)
    return {"label": item.label.lower(), "words": digest(*words), "place": place}


class SentItems:
    """What the earlier applications of one plan have recorded."""

    def __init__(self, context: Context, group: str) -> None:
        self._context = context
        self._tasks: dict[str, Task | None] = {"": None}
        self.entries: dict[int, Entry] = {}
        self.applications, self.file, self.was_parallel = 0, "", False
        for path, data in plans.records(context.store, group):
            record = _parse(path, data)
            self.applications += 1
            self.file, self.was_parallel = str(record.get("file")), bool(record.get("parallel"))
            self.entries.update((entry["number"], entry) for entry in record["items"])

    def record(self, file: str, entries: Iterable[Entry], *, parallel: bool) -> bytes:
        """The next application's record. Empty if it would hold nothing new."""
        new = [entry for entry in entries if entry != self.entries.get(entry["number"])]
        if not new and (parallel == self.was_parallel or not self.entries):
            return b""
        return json.dumps({"file": file, "parallel": parallel, "items": new}).encode()

    def match(self, items: dict[PlanItem, dict[str, str]]) -> dict[PlanItem, Entry]:
        """Pair items, given with their traits, with entries: by label, and else by their words."""
        matched: dict[PlanItem, Entry] = {}
        free = dict(self.entries)
        # Of items with the same words, the ticked ones are those whose work is over.
        ordered = sorted(items, key=lambda item: not item.is_ticked) if free else []
        for keys in (("label",), ("words", "place"), ("words",)):
            waiting: dict[tuple[object, ...], list[Entry]] = {}
            for entry in sorted(free.values(), key=self._precedence, reverse=True):
                waiting.setdefault((bool(entry["label"]), *map(entry.get, keys)), []).append(entry)
            for item in ordered:
                values = [items[item][key] for key in keys]
                # A label may have been added or taken away, but two labels are two items.
                found = waiting.get((False, *values))
                if not found and bool(item.label) == (keys == ("label",)):
                    found = waiting.get((True, *values))
                if found and item not in matched and all(values):
                    while found[1:2] and not (item.is_ticked or found[-1]["id"]):
                        found.pop()  # It was a ticked item's, and this item has a task.
                    matched[item] = free.pop(found.pop()["number"])
        return matched

    def task_of(self, entry: Entry) -> Task | None:
        """The entry's task, or the one that has replaced it. None once cleanup has deleted it."""
        if (task_id := entry["id"]) not in self._tasks:
            found = finding.find(self._context.store, task_id, Location(READY, task_id))
            self._tasks[task_id] = groups.current(self._context, found.task) if found else None
        return self._tasks[task_id]

    def _precedence(self, entry: Entry) -> tuple[bool, bool, bool, int]:
        is_unfinished = (task := self.task_of(entry)) is not None and task.state != DONE
        return entry["gone"], bool(entry["id"]), is_unfinished, entry["number"]


def _parse(path: str, data: bytes) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(data)
        entries = record["items"]
        if all(type(e[k]) is t for e in entries for k, t in _TYPES.items()):
            if all(is_id(entry["id"]) for entry in entries if entry["id"]):
                return record
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    fix = "Restore it from a backup, or send the unticked items anew under another --group."
    raise MalformedEnvelope(f"{path}, which says what this plan has sent, is damaged", fix)
