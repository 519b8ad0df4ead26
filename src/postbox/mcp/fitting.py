"""Keep a result within what a client takes. What is cut stays whole in the mailbox."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections.abc import Callable
from itertools import islice
from typing import Any

# For the whole result, which holds the answer twice: as text, and as structured content.
MAX_CHARACTERS = 100_000
# For the protocol's own fields, the warnings, and the words that say what was cut.
_RESERVED = 3_000
# A text is cut to this length before any row is left out. An id or a path is shorter.
_SHORTEST = 400
_MAX_FIELDS = 100
_READ_TEXTS = (
    "Texts are cut where they say so. To read one whole, call show with its id, and with part set "
    "to body, outcome or all."
)
_READ_LISTS = "show with part set to all has the whole of a task, and status the tasks of a group."


def fitted(answer: dict[str, Any], *, can_skip: bool, skipped: int) -> dict[str, Any]:
    """Cut long texts first, and then long lists. `cut` and `rest` say that, and how to go on."""
    if fits(answer):
        return answer
    depths = _depths_of_texts(answer)

    def does_fit(length: int, rows: int) -> bool:
        return fits(_Cutter(length, rows, depths).cut(answer))

    rows = most(lambda rows: does_fit(_SHORTEST, rows))
    length = _SHORTEST + most(lambda more: does_fit(_SHORTEST + more, rows))
    cutter = _Cutter(length, rows, depths)
    shorter, rest = cutter.cut(answer), [_READ_TEXTS] * cutter.has_cut_text
    if not fits(shorter):  # Only an envelope with very many or very deep fields gets here.
        shorter = {key: shorter[key] for key in ("ok", "reason", "id") if key in shorter}
    left_out = [
        f"{len(value) - len(shorter[key])} of {key[:40]}"
        for key, value in answer.items()
        if isinstance(value, (list, dict)) and len(shorter.get(key, value)) < len(value)
    ]
    if left_out:
        again = f"For those, call again with skip set to {skipped + rows}."
        rest += [f"Left out: {', '.join(left_out[:10])}.", again if can_skip else _READ_LISTS]
    if cutter.has_cut_inner_list:
        rest.append(f"A list within a row stops at {rows} items. {_READ_LISTS}")
    return {**shorter, "cut": True, "rest": " ".join(rest) or _READ_LISTS}


def fits(answer: dict[str, Any]) -> bool:
    text = json.dumps(answer, ensure_ascii=False)
    room = MAX_CHARACTERS - _RESERVED - len(text)
    return len(text) <= room and len(json.dumps(text, ensure_ascii=False)) <= room


def most(does_fit: Callable[[int], bool]) -> int:
    """The largest number that fits. It is sought from below, as a large try costs more."""
    high = 1
    while high < MAX_CHARACTERS and does_fit(high):
        high *= 2
    return bisect_left(range(high), True, high // 2, key=lambda n: n > 0 and not does_fit(n)) - 1


class _Cutter:
    def __init__(self, length: int, rows: int, depths: dict[str, int]) -> None:
        self._length, self._rows, self._depths = length, rows, depths
        self.has_cut_text = self.has_cut_inner_list = False

    def cut(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, str):
            is_copy = self._depths.get(value, depth) < depth
            length = _SHORTEST if is_copy else self._length
            if len(value) <= length:
                return value
            self.has_cut_text = True
            return f"{value[:length]}… [cut at {length} of {len(value)} characters]"
        if isinstance(value, list):
            self.has_cut_inner_list |= depth > 1 and len(value) > self._rows
            return [self.cut(item, depth + 1) for item in value[: self._rows]]
        if isinstance(value, dict):
            # A small mapping is a record, which needs all its fields. A large one is a list.
            items = islice(
                value.items(), self._rows if len(value) > _MAX_FIELDS and depth else None
            )
            return {str(key)[:_SHORTEST]: self.cut(item, depth + 1) for key, item in items}
        return value


def _depths_of_texts(answer: dict[str, Any]) -> dict[str, int]:
    """The least depth of each long text. An outcome is also in its history, and once is enough."""
    depths: dict[str, int] = {}
    level: list[Any] = [answer]
    depth = 0
    while level:
        values, level = level, []
        for value in values:
            if isinstance(value, str) and len(value) > _SHORTEST:
                depths.setdefault(value, depth)
            elif isinstance(value, (dict, list)):
                level += value.values() if isinstance(value, dict) else value
        depth += 1
    return depths
