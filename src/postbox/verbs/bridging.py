"""The flags of `link sync` and `link verify` that apply only to links between sites."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.links import bridged, kinds
from postbox.model.times import clock_time, iso
from postbox.verbs.spec import Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.config.links import Link
    from postbox.desk import Desk
    from postbox.sites.parcels.syncing import SyncResult


def watch(box: Desk, links: list[Link]) -> Result:
    def row(name: str, outcome: SyncResult) -> dict[str, Any]:
        counts = {"sent": outcome.sent, "received": outcome.received}
        at = iso(box.now_ms())
        return {"at": at, "name": name, "ok": outcome.ok, **counts, "text": outcome.text}

    def line(data: dict[str, Any]) -> str:
        return f"{clock_time(box.now_ms(), box.now_ms())}  {data['name']}: {data['text']}"

    box.require_own_settings()
    passes = box.guard.over(bridged.watch(box, _between_sites(links, "--watch")))
    rows = (row(route.name, outcome) for route, outcome in passes)
    result = Result(dict, lambda: map(line, rows))
    result.feed = rows
    return result


def trust(box: Desk, links: list[Link], typed: list[str]) -> None:
    bridged.trust(box, _between_sites(links, "--trust"), typed)


def keep_this_copy(box: Desk, links: list[Link]) -> None:
    _between_sites(links, "--this-copy")
    bridged.keep_this_copy(box)


def with_own_site(box: Desk, links: list[Link], report: Result) -> Result:
    """Add this site's name and key to the report, so that the user can look the key up later."""
    if not any(kinds.kind_of(link).bridged for link in links):
        return report
    own = bridged.own_site(box)
    trusted = ", ".join(own["trusted"]) or "no other"
    line = f"This is the site {own['site']}, with the key {own['key']}. It trusts {trusted}."
    return Result(
        lambda: {**report.data(), **own},
        lambda: [*report.lines(), line],
        exit_code=report.exit_code,
    )


def _between_sites(links: list[Link], flag: str) -> list[Link]:
    if found := [link for link in links if kinds.kind_of(link).bridged]:
        return found
    fix = "Add one first: postbox link add git URL --site NAME"
    raise UsageError(f"{flag} needs a link to other sites", fix)
