"""Adapt a verb's JSON and errors for a model, which calls tools and has a limited context."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from postbox.errors import PostboxError
from postbox.mcp import fitting, fixes
from postbox.mcp.tool import Tool
from postbox.model.text import one_line

PAGE, PREVIEW = 10, 400
_MAX_WARNINGS, _MAX_TASKS = 5, 200
_LISTED = ("id", "source_role", "target", "subject", "priority", "created_at", "dead_reason")
_CUT = ("body", "outcome_ref")


def whole(data: dict[str, Any]) -> dict[str, Any]:
    return {"ok": True} | {k: list(v) if isinstance(v, Iterator) else v for k, v in data.items()}


def after(answer: dict[str, Any], skip: int) -> dict[str, Any]:
    """The rest of each list, for a caller whose last answer was cut."""
    # News, and a question that ends a wait for tasks, come only once. Those shown have gone.
    consumed = ("news", "replies") if "tasks" in answer else ("news",)
    rest: dict[str, Any] = {
        k: v[skip:] for k, v in answer.items() if isinstance(v, list) and k not in consumed
    }
    if "topics" in answer:
        rest["topics"] = dict(islice(answer["topics"].items(), skip, None))
    return answer | rest


def piece(item_id: str, text: str, start: int) -> dict[str, Any]:
    """As much of a long text as fits. `next` is where the rest starts, if there is any."""

    def up_to(length: int) -> dict[str, Any]:
        end = start + length
        rest = {"next": end} if end < len(text) else {}
        return {"ok": True, "id": item_id, "length": len(text), "text": text[start:end], **rest}

    return up_to(fitting.most(lambda length: fitting.fits(up_to(length))))


def first_tasks(data: dict[str, Any]) -> dict[str, Any]:
    """A plan or a group may have thousands of tasks, each with an outcome."""
    tasks, more = data["tasks"][:_MAX_TASKS], len(data["tasks"]) - _MAX_TASKS
    for task in tasks:
        if len(task.get("outcome") or "") > PREVIEW:
            task.update(outcome=task["outcome"][:PREVIEW], cut=True)
    return data | {"tasks": tasks} | ({"more": more} if more > 0 else {})


def inbox(data: dict[str, Any], page: int) -> dict[str, Any]:
    """One page of each list. Fetching an item marks only the previous one as read."""
    answer: dict[str, Any] = {"ok": True, "more": False}
    start = (min(page, 1 << 32) - 1) * PAGE
    for section, items in data.items():
        found = list(islice(items, start, start + PAGE + 1))
        is_short = section in ("notices", "quarantined")
        answer[section] = found[:PAGE] if is_short else [*map(_row, found[:PAGE])]
        answer["more"] |= len(found) > PAGE
    return answer


def refusal(error: PostboxError, called: Tool) -> dict[str, Any]:
    text = str(PostboxError(error.cause, fixes.worded(error.fix, called)))
    return {"ok": False, "reason": error.reason, **error.details, "error": one_line(text, 2000)}


def with_warnings(answer: dict[str, Any], warnings: Iterable[str]) -> dict[str, Any]:
    shown = [one_line(text, 600) for text in islice(dict.fromkeys(warnings), _MAX_WARNINGS)]
    return {**answer, "warnings": shown} if shown else answer


def _row(item: dict[str, Any]) -> dict[str, Any]:
    row = {key: item[key] for key in _LISTED if item.get(key)}
    texts = {key: str(item[key]) for key in _CUT if item.get(key)}
    row |= {key: text[:PREVIEW] for key, text in texts.items()}
    return row | {"cut": True} if any(text[PREVIEW:] for text in texts.values()) else row
