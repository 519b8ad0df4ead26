"""Keep a result within what a client takes. What is cut stays whole in the mailbox."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

# For the whole result, which holds the answer twice: as text, and as structured content.
MAX_CHARACTERS = 100_000
# For the protocol's own fields, the warnings, and the words that say what was cut.
_RESERVED = 3_000
# A text is cut to this length before any row is left out. An id or a path is shorter.
_SHORTEST = 400
_MAX_KEYS = 100
_READ_TEXTS = (
    "Texts are cut where they say so. To read one whole, call show with its id, and with part set "
    "to body, outcome or all."
)


def fitted(answer: dict[str, Any], *, can_skip: bool, skipped: int) -> dict[str, Any]:
    """Cut long texts first, and then long lists. `cut` and `rest` say that, and how to go on."""
    if fits(answer):
        return answer
    repeated = _repeated_texts(answer)

    def cut(length: int, rows: int) -> dict[str, Any]:
        return _Cutter(length, rows, repeated).top(answer)

    rows = most(lambda rows: fits(cut(_SHORTEST, rows)))
    length = most(lambda more: fits(cut(_SHORTEST + more, rows))) + _SHORTEST
    shorter, rest = cut(length, rows), _READ_TEXTS
    if not fits(shorter):  # Only an envelope with very many or very deep fields gets here.
        shorter = {key: shorter[key] for key in ("ok", "reason", "id") if key in shorter}
    left_out = {
        key: len(value) - rows
        for key, value in answer.items()
        if isinstance(value, list) and len(value) > rows
    }
    if left_out:
        counts = ", ".join(f"{number} of {key[:40]}" for key, number in [*left_out.items()][:10])
        rest += f" Left out: {counts}."
        rest += f" For those, call again with skip set to {skipped + rows}." if can_skip else ""
    return {**shorter, "cut": True, "rest": rest}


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
    def __init__(self, length: int, rows: int, repeated: dict[str, int]) -> None:
        self._length, self._rows, self._repeated = length, rows, repeated

    def top(self, answer: dict[str, Any]) -> dict[str, Any]:
        cut: dict[str, Any] = self._cut(answer, 0)
        return cut

    def _cut(self, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            is_copy = self._repeated.get(value, depth) < depth
            length = _SHORTEST if is_copy else self._length
            if len(value) <= length:
                return value
            return f"{value[:length]}… [cut at {length} of {len(value)} characters]"
        if isinstance(value, list):
            return [self._cut(item, depth + 1) for item in value[: self._rows]]
        if isinstance(value, dict):
            items = zip(range(max(self._rows, _MAX_KEYS)), value.items())
            return {str(key)[:_SHORTEST]: self._cut(item, depth + 1) for _, (key, item) in items}
        return value


def _repeated_texts(answer: dict[str, Any]) -> dict[str, int]:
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
