"""The `link` verb: add, list, remove, sync and verify links."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

from postbox import due
from postbox.config.links import Link, is_link_name, read_links, write_links
from postbox.desk import Desk
from postbox.errors import ConfigError, MissingExtra, UsageError
from postbox.links import kinds
from postbox.links.due_job import PART, desk_for
from postbox.model.text import listed, one_line, service_label
from postbox.verbs import bridging
from postbox.verbs.spec import Call, Result
from postbox.verbs.texts import items

_ACTIONS = ("add", "list", "remove", "sync", "verify")
_MAX_LINKS, _MAX_URL_LENGTH = 32, 4096
# A job name that no link can have. It is held as a lock, so that concurrent edits lose no link.
_LIST_LOCK = (PART, "*")


def link(
    call: Call,
    *,
    action: str,
    which: str | None,
    url: str | None,
    name: str | None,
    watch: bool,
    this_copy: bool,
    trust: list[str] | None,
    **flags: Any,
) -> Result:
    """`flags` holds the options that are specific to a kind of link, as listed in `kinds.KINDS`."""
    flags = {flag: items(v) if isinstance(v, list) else v for flag, v in flags.items()}
    action = action.lower()
    if action not in _ACTIONS:
        raise UsageError("link needs an action first", f"Use {listed(list(_ACTIONS), 'or')}.")
    if (watch and action != "sync") or (trust and action != "verify"):
        raise UsageError("--watch is for link sync, and --trust for link verify", "Drop it.")
    if this_copy and action != "sync":
        raise UsageError("--this-copy is for link sync", "Drop it.")
    box = call.box
    box.require()
    box.context.starts_due_work = False
    if action == "add":
        return _add(box, (which or "").lower(), url, name, flags)
    if url or any(flags.values()) or (which and name):
        raise UsageError(f"link {action} takes only a name", "See postbox link --help.")
    links = _chosen(box, which or name, just_one=action == "remove")
    for lost in () if links else box.lost_settings():
        if action != "list":
            raise ConfigError(f"{service_label(lost.kind, lost.name)}: {lost.text}")
        call.warn(f"{service_label(lost.kind, lost.name)}: {lost.text}")
    if not links and (hidden := _of_other_tenants(box)):
        call.warn(f"there is no link.{hidden}")
    if action == "remove":
        return _remove(box, links[0])
    if action == "list":
        return _report([_status_row(box, each) for each in links], fail_if_down=False)
    for each in links:
        kinds.require_extra(each)
    if this_copy:
        bridging.keep_this_copy(box, links)
    if watch:
        return bridging.watch(box, links)
    if trust:
        bridging.trust(box, links, trust)
    if action == "sync":
        due.run_here(box, [(PART, each.name) for each in links])
        return _report([_status_row(box, each) for each in links], fail_if_down=True)
    verdicts = [_row(e, *kinds.load(e).verify(desk_for(box, e), e)) for e in links]
    return bridging.with_own_site(box, links, _report(verdicts, fail_if_down=True))


def _add(box: Desk, kind: str, url: str | None, name: str | None, flags: dict[str, Any]) -> Result:
    if kind not in kinds.KINDS or not url:
        fix = f"Write postbox link add {'|'.join(kinds.KINDS)} URL."
        raise UsageError("link add needs a kind and a URL", fix)
    own_flags = {flag: flags.pop(flag) for flag in kinds.KINDS[kind].flags}
    if stray := next((flag for flag, value in flags.items() if value), None):
        raise UsageError(f"a {kind} link takes no --{stray.replace('_', '-')}", "Drop it.")
    new = Link((kind if name is None else name).lower(), kind, url, box.config.tenant, {})
    if not is_link_name(new.name):
        fix = "Use 1 to 40 letters, digits, - and _."
        raise UsageError(f'"{one_line(new.name, 60)}" cannot name a link', fix)
    kinds.require_extra(new)
    if url == "-":
        if "-" in own_flags.values():
            raise UsageError("stdin can supply only one thing", "Put the secret in a file.")
        line = sys.stdin.buffer.readline(2 * _MAX_URL_LENGTH) if sys.stdin else b""
        new.url = line.decode("utf-8-sig", "replace").strip()
    if len(new.url) > _MAX_URL_LENGTH:
        raise UsageError(f"the URL is over {_MAX_URL_LENGTH} characters long", "Use a shorter one.")
    job = (PART, new.name)
    with due.held(box, _LIST_LOCK), due.held(box, job):
        links = read_links(box.directory)
        if new.name in links:
            fix = f"Give this one another --name, or first run postbox link remove {new.name}"
            if not links[new.name].serves(box.config.tenant):
                fix += f" --tenant {links[new.name].tenant}"
            raise UsageError(f"there is a link called {new.name} already", fix)
        if len(links) >= _MAX_LINKS:
            raise UsageError(f"a mailbox has at most {_MAX_LINKS} links", "Remove one.")
        details = kinds.load(new).add(desk_for(box, new), new, **own_flags)
        box.agenda.follow_log(job)
        write_links(box.directory, {**links, new.name: new})
    box.remember_place()
    row, advice = _status_row(box, new), details.pop("advice", [])
    lines = [f"Added the {kind} link {new.name}: {row['where']}", *advice]
    return Result(lambda: {**row, **details, "ok": True}, lambda: lines)


def _remove(box: Desk, old: Link) -> Result:
    if old.kind == "nats":
        with suppress(MissingExtra):  # Without the extra, only the server's clean-up is skipped.
            kinds.require_extra(old)
    job, own = (PART, old.name), desk_for(box, old)
    with due.held(box, _LIST_LOCK), due.held(box, job):
        links = read_links(box.directory)
        write_links(box.directory, {name: e for name, e in links.items() if name != old.name})
        box.agenda.forget(job)
        own.forget_service(old.kind, old.name)
        kinds.load(old).remove(own, old)
    return Result(lambda: {"ok": True, "removed": old.name}, lambda: [f"Removed {old.name}."])


def _chosen(box: Desk, name: str | None, *, just_one: bool) -> list[Link]:
    links = {n: e for n, e in read_links(box.directory).items() if e.serves(box.config.tenant)}
    fix = f"This mailbox has {listed(list(links))}." if links else "This mailbox has none."
    fix += _of_other_tenants(box)
    if name is not None and name.lower() not in links:
        raise UsageError("there is no link of that name", fix)
    if name is None and just_one and len(links) != 1:
        raise UsageError("name the link to remove", fix)
    return list(links.values()) if name is None else [links[name.lower()]]


def _of_other_tenants(box: Desk) -> str:
    """A sentence to append, if the caller's tenant hides any link."""
    tenant, links = box.config.tenant, read_links(box.directory).values()
    if not (others := sorted({str(link.tenant) for link in links if not link.serves(tenant)})):
        return ""
    flags = listed([f"--tenant {one_line(other)}" for other in others], "or")
    return f" That is for the tenant {tenant}; for other links, add {flags}."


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
