"""The `link` verb. It hands each action its flags, and lists, syncs and verifies links."""

from __future__ import annotations

from typing import Any

from postbox import due
from postbox.config.links import Link, read_links
from postbox.desk import Desk
from postbox.errors import ConfigError, UsageError
from postbox.links import kinds
from postbox.links.due_job import PART, desk_for
from postbox.model.text import listed, one_line, service_label
from postbox.runtime import extras
from postbox.verbs import bridging, link_edits, link_log
from postbox.verbs.spec import Call, Result
from postbox.verbs.texts import items

# Each action's own flags. Those of a kind of link are in `kinds.KINDS`.
ACTIONS = {
    "add": (),
    "invite": ("ttl", "trust_others"),
    "join": ("trust_others",),
    "list": (),
    "remove": (),
    "sync": ("watch", "print_unit", "this_copy", "resend"),
    "verify": ("trust", "trust_via", "no_trust_via"),
    "log": ("limit",),
}


def link(
    call: Call, *, action: str, which: str | None, url: str | None, name: str | None, **flags: Any
) -> Result:
    action = action.lower()
    if action not in ACTIONS:
        raise UsageError("link needs an action first", f"Use {listed(list(ACTIONS), 'or')}.")
    own, flags = _split(action, flags)
    box = call.box
    box.require()
    box.context.starts_due_work = False
    if action == "add":
        return _add(box, *link_edits.draft(box, (which or "").lower(), url, name, flags))
    if action in ("invite", "join"):
        extras.require("links", f"link {action}")
        from postbox.verbs import joining

        handler = joining.invite if action == "invite" else joining.join
        return handler(call, which, url, name, flags, **own)
    if url or any(flags.values()) or (which and name):
        raise UsageError(f"link {action} takes only a name", "See postbox link --help.")
    links = _chosen(call, action, which or name)
    if action == "remove":
        link_edits.remove(box, links[0])
        removed = links[0].name
        return Result(lambda: {"ok": True, "removed": removed}, lambda: [f"Removed {removed}."])
    if action == "list":
        return _report([_status_row(box, each) for each in links], fail_if_down=False)
    for each in links:
        kinds.require_extra(each)
    if action == "log":
        return link_log.log(box, links, **own)
    if action == "sync":
        return _sync(call, links, which or name, **own)
    bridging.change_trust(box, links, **own)
    verdicts = [_row(e, *kinds.load(e).verify(desk_for(box, e), e)) for e in links]
    return bridging.with_own_site(box, links, _report(verdicts, fail_if_down=True))


def _split(action: str, flags: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The action's own flags, and those of the kinds. One of another action is refused."""
    own, of_kinds = dict[str, Any](), dict[str, Any]()
    for flag, typed in flags.items():
        value = items(typed) if isinstance(typed, list) else typed
        takers = [each for each in ACTIONS if flag in ACTIONS[each]]
        if action in takers or not takers:
            (own if takers else of_kinds)[flag] = value
        elif value:
            cause = f"--{flag.replace('_', '-')} is for link {listed(takers)}"
            raise UsageError(cause, "Drop it.")
    return own, of_kinds


def _add(box: Desk, new: Link, flags: dict[str, Any]) -> Result:
    details = link_edits.add(box, new, flags)
    row, advice = _status_row(box, new), details.pop("advice", [])
    lines = [f"Added the {new.kind} link {new.name}: {row['where']}", *advice]
    return Result(lambda: {**row, **details, "ok": True}, lambda: lines)


def _sync(
    call: Call,
    links: list[Link],
    name: str | None,
    *,
    watch: bool,
    print_unit: bool,
    this_copy: bool,
    resend: list[str] | None,
) -> Result:
    box = call.box
    if print_unit:
        if not watch or this_copy or resend:
            fix = "Write postbox link sync --watch --print-unit, with no other flag of sync."
            raise UsageError("--print-unit is for a plain link sync --watch", fix)
        return bridging.unit(call, links, name)
    if resend:
        from postbox.links.mail import failures

        failures.resend(box, links, resend)
    if this_copy:
        bridging.keep_this_copy(box, links)
    if watch:
        return bridging.watch(box, links, every=name is None)
    due.run_here(box, [(PART, each.name) for each in links])
    return _report([_status_row(box, each) for each in links], fail_if_down=True)


def _chosen(call: Call, action: str, name: str | None) -> list[Link]:
    box, every = call.box, read_links(call.box.directory)
    links = {n: e for n, e in every.items() if e.serves(box.config.tenant)}
    others = sorted({str(e.tenant) for n, e in every.items() if n not in links})
    flags = listed([f"--tenant {one_line(other)}" for other in others], "or")
    hidden = flags and f" That is for the tenant {box.config.tenant}; for other links, add {flags}."
    fix = f"This mailbox has {listed(list(links)) or 'none'}.{hidden}"
    if name is not None:
        if name.lower() not in links:
            raise UsageError("there is no link of that name", fix)
        return [links[name.lower()]]
    if action == "remove" and len(links) != 1:
        raise UsageError("name the link to remove", fix)
    for lost in () if links else box.lost_settings():
        if action != "list":
            raise ConfigError(f"{service_label(lost.kind, lost.name)}: {lost.text}")
        call.warn(f"{service_label(lost.kind, lost.name)}: {lost.text}")
    if hidden and not links:
        call.warn(f"there is no link.{hidden}")
    return list(links.values())


def _status_row(box: Desk, link: Link) -> dict[str, Any]:
    if link.kind not in kinds.KINDS:
        return _row(link, False, f"its kind is not {listed(list(kinds.KINDS), 'or')}")
    for service in desk_for(box, link).services():
        if (service.kind, service.name) == (link.kind, link.name):
            return _row(link, service.ok, service.text)
    return _row(link, True, "not used yet")


def _row(link: Link, ok: bool, text: str) -> dict[str, Any]:
    where = kinds.load(link).describe(link) if link.kind in kinds.KINDS else "?"
    return {"name": link.name, "kind": link.kind, "where": where, "ok": ok, "text": text}


def _report(rows: list[dict[str, Any]], *, fail_if_down: bool) -> Result:
    failed = fail_if_down and not all(row["ok"] for row in rows)
    verdict = {"ok": False, "reason": "link-down"} if failed else {"ok": True}
    lines = [
        f"{service_label(row['kind'], row['name'], row['ok'])}, {row['where']}: {row['text']}"
        for row in rows
    ]
    return Result(
        lambda: {**verdict, "links": rows},
        lambda: lines or ["This mailbox has no link. See postbox link --help."],
        exit_code=int(failed),
    )
