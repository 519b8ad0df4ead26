"""The flags of `link sync` and `link verify` that apply only to links between sites."""

from __future__ import annotations

import os

from postbox import due
from postbox.errors import UsageError
from postbox.links import bridged, kinds
from postbox.links.due_job import PART
from postbox.model.text import listed
from postbox.model.times import clock_time, iso
from postbox.verbs.spec import Call, Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.config.links import Link
    from postbox.desk import Desk
    from postbox.sites.parcels.syncing import SyncResult


_ORIGINS = {
    "direct": "its key was given to --trust",
    "invited": "it used an invitation from here",
    "inviter": "this site used its invitation",
    "introduced": "by way of {by}",
}


def watch(box: Desk, links: list[Link], *, every: bool) -> Result:
    def row(name: str, outcome: SyncResult) -> dict[str, Any]:
        counts = {"sent": outcome.sent, "received": outcome.received}
        at = iso(box.now_ms())
        return {"at": at, "name": name, "ok": outcome.ok, **counts, "text": outcome.text}

    def line(data: dict[str, Any]) -> str:
        return f"{clock_time(box.now_ms(), box.now_ms())}  {data['name']}: {data['text']}"

    box.require_own_settings()
    passes = box.guard.over(bridged.watch(box, _between_sites(links, "--watch"), every=every))
    rows = (row(route.name, outcome) for route, outcome in passes)
    result = Result(dict, lambda: map(line, rows))
    result.feed = rows
    return result


def unit(call: Call, links: list[Link], name: str | None) -> Result:
    from postbox.verbs.unit import printed_unit

    box, names = call.box, [name.lower()] if name else []
    _between_sites(links, "--watch")
    flags = [f"--dir={box.directory}", *([f"--tenant={call.tenant}"] if call.tenant else [])]
    # A link's name may begin with a dash. The folder's name tells two mailboxes' units apart.
    words = ["link", "sync", "--watch", *flags, *(f"--name={each}" for each in names)]
    folder = os.path.basename(os.path.dirname(box.directory))
    return printed_unit(call, words, " ".join(["sync", folder, call.tenant or "", *names]))


def change_trust(
    box: Desk,
    links: list[Link],
    *,
    trust: list[str] | None,
    trust_via: str | None,
    no_trust_via: str | None,
) -> None:
    if trust:
        bridged.trust(box, _between_sites(links, "--trust"), trust)
    if trust_via is not None:
        links = _between_sites(links, "--trust-via")
        bridged.trust_via(box, trust_via, does=True)
        due.run_here(box, [(PART, link.name) for link in links])  # It reads that site's list.
    if no_trust_via is not None:
        _between_sites(links, "--no-trust-via")
        bridged.trust_via(box, no_trust_via, does=False)


def keep_this_copy(box: Desk, links: list[Link]) -> None:
    _between_sites(links, "--this-copy")
    bridged.keep_this_copy(box)


def with_own_site(box: Desk, links: list[Link], report: Result) -> Result:
    """Add this site's name and key to the report, so that the user can look the key up later."""
    if not any(kinds.kind_of(link).bridged for link in links):
        return report
    own = bridged.own_site(box)
    trusted = ", ".join(own["trusted"]) or "no other"
    lines = [f"This is the site {own['site']}, with the key {own['key']}. It trusts {trusted}."]
    for site, origin in own["origins"].items():
        via = ", and the sites that it trusts are trusted" if site in own["trusts_via"] else ""
        how = _ORIGINS.get(origin["how"], "unknown").format_map(origin)
        lines.append(f"  {site}={own['trusted'][site]}  {how}{via}")
    if own["withdrawn"]:
        lines.append(f"Trust in {listed(own['withdrawn'])} was withdrawn.")
    return Result(
        lambda: {**report.data(), **own},
        lambda: [*report.lines(), *lines],
        exit_code=report.exit_code,
    )


def _between_sites(links: list[Link], flag: str) -> list[Link]:
    if found := [link for link in links if kinds.kind_of(link).bridged]:
        return found
    fix = "Add one first: postbox link invite git URL --site NAME"
    raise UsageError(f"{flag} needs a link to other sites", fix)
