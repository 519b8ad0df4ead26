"""`link log`: what has crossed a git link."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, Any

from postbox.errors import UsageError
from postbox.model.names import short_id
from postbox.model.text import listed, one_line
from postbox.model.times import clock_time, iso
from postbox.verbs.spec import Result
from postbox.verbs.views import fenced

if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.config.links import Link
    from postbox.desk import Desk

_DEFAULT_LIMIT = 50


def log(box: Desk, links: list[Link], limit: str | None) -> Result:
    if limit is not None and not (limit.isdecimal() and len(limit) < 10 and int(limit)):
        raise UsageError(f'"{one_line(limit, 40)}" is not a limit', "Give a number, such as 200.")
    found = [link for link in links if link.kind == "git"]
    if len(found) != 1:
        fix = f"Name {listed([link.name for link in found], 'or')}."
        raise UsageError("link log needs one git link", fix if found else "No other kind has one.")
    from postbox.links.git.kind import history

    wanted = int(limit or _DEFAULT_LIMIT)
    with history(box, found[0]) as newest_first:
        latest = list(islice(newest_first, wanted + 1))
    has_more, shown = len(latest) > wanted, latest[:wanted][::-1]

    def lines() -> Iterator[str]:
        if has_more:
            yield f"These are the latest {wanted}. For earlier ones, give a higher --limit."
        for at_ms, entry in shown:
            yield from _lines(clock_time(at_ms, box.now_ms()), entry)
        if not shown:
            yield "Nothing has crossed yet."

    items = [{"at": iso(at_ms), **entry} for at_ms, entry in shown]
    return Result(lambda: {"ok": True, "items": items, "more": has_more}, lines)


def _lines(time: str, entry: dict[str, Any]) -> Iterator[str]:
    """The warning comes before anything that the sender chose."""
    words = [time, "" if entry["verified"] else "UNVERIFIED"]
    words += [entry["from"] and f"{one_line(entry['from'])} -> {one_line(entry['to'])}"]
    words += map(one_line, (f"{entry['kind']} {short_id(entry['id'])}", entry["subject"]))
    yield "  ".join(filter(None, words))
    files = [f"attached: {name}" for name in entry["files"]]
    if text := "\n".join(filter(None, [entry["text"], *files])):
        yield fenced(text)
