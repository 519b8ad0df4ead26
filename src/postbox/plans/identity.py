"""Recognise the items that were sent before, however the plan has been edited since."""

from __future__ import annotations

import hashlib
import json
import unicodedata

from postbox.errors import MalformedEnvelope
from postbox.model.location import READY, Location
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
    """What is remembered of an item: `number`, `id`, `gone` and the keys of `traits`."""

_TYPES = {"number": int, "id": str, "label": str, "words": str, "place": str, "gone": bool}


def digest(*texts: str) -> str:
    data = "\0".join(texts).encode(errors="replace")
    return "h" + hashlib.sha256(data).hexdigest()[:16]  # The letter keeps it text in YAML.


def traits(item: PlanItem) -> dict[str, str]:
    """`place` only tells apart items that have the same words and no label."""
    words = unicodedata.normalize("NFC", item.text.partition("\n")[0]).casefold().split()
    place = digest(item.section.heading, *item.marked_targets, item.details)
    return {"label": item.label.lower(), "words": digest(*words), "place": place}


class SentItems:
    """What the earlier applications of one plan have recorded."""

    def __init__(self, context: Context, group: str) -> None:
        self._context = context
        self.entries: dict[int, Entry] = {}
        self.applications, self.file = 0, ""
        for path, data in plans.records(context.store, group):
            self.applications += 1
            self.file, entries = _parse(path, data)
            self.entries.update((entry["number"], entry) for entry in entries)

    def record(self, file: str, entries: Iterable[Entry]) -> bytes:
        """The next application's record. Empty if it would hold nothing new."""
        new = [entry for entry in entries if entry != self.entries.get(entry["number"])]
        return json.dumps({"file": file, "items": new}).encode() if new else b""

    def match(self, items: dict[PlanItem, dict[str, str]]) -> dict[PlanItem, Entry]:
        """Pair items, given with their traits, with entries: by label, and else by their words."""
        matched: dict[PlanItem, Entry] = {}
        free = dict(self.entries)

        # A label may have been added or taken away, but two labels are two items.
        for keys in (("label",), ("words", "place"), ("words",)):
            waiting: dict[tuple[object, ...], list[Entry]] = {}
            for entry in sorted(free.values(), key=lambda e: (not e["gone"], -e["number"])):
                waiting.setdefault((bool(entry["label"]), *map(entry.get, keys)), []).append(entry)
            for item, its in items.items() if waiting else ():
                values = [its[key] for key in keys]
                found = waiting.get((False, *values))
                if not found and bool(its["label"]) == (keys == ("label",)):
                    found = waiting.get((True, *values))
                if found and item not in matched and all(values):
                    matched[item] = free.pop(found.pop()["number"])
        return matched

    def task_of(self, entry: Entry) -> Task | None:
        """The entry's task, or the one that has replaced it. None once cleanup has deleted it."""
        found = finding.find(self._context.store, entry["id"], Location(READY, entry["id"]))
        return groups.current(self._context, found.task) if found else None


def _parse(path: str, data: bytes) -> tuple[str, list[Entry]]:
    try:
        record = json.loads(data)
        entries = record["items"]
        if all(type(e[k]) is t for e in entries for k, t in _TYPES.items()):
            if all(is_id(entry["id"]) for entry in entries):
                return str(record["file"]), entries
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    fix = "Restore it from a backup, or send the unticked items anew under another --group."
    raise MalformedEnvelope(f"{path}, which says what this plan has sent, is damaged", fix)
