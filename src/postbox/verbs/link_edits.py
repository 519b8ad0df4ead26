"""Changes a mailbox's list of links, for the actions of `link`."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

from postbox import due
from postbox.config.links import Link, is_link_name, read_links, write_links
from postbox.desk import Desk
from postbox.errors import MissingExtra, UsageError
from postbox.links import kinds
from postbox.links.due_job import PART, desk_for
from postbox.model.text import one_line

_MAX_LINKS, _MAX_URL_LENGTH = 32, 4096
# A job name that no link can have. It is held as a lock, so that concurrent edits lose no link.
_LIST_LOCK = (PART, "*")


def draft(
    box: Desk, kind: str, url: str | None, name: str | None, flags: dict[str, Any]
) -> tuple[Link, dict[str, Any]]:
    """The link that was typed, and those of the flags that its kind takes."""
    if kind not in kinds.KINDS or not url:
        fix = f"Write postbox link add {'|'.join(kinds.KINDS)} URL."
        raise UsageError("link add needs a kind and a URL", fix)
    own_flags = {flag: flags[flag] for flag in kinds.KINDS[kind].flags}
    if stray := next((flag for flag in flags if flags[flag] and flag not in own_flags), None):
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
    return new, own_flags


def add(box: Desk, new: Link, own_flags: dict[str, Any]) -> dict[str, Any]:
    """Returns what the link's kind has to tell."""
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
    return details


def remove(box: Desk, old: Link) -> None:
    if old.kind in ("git", "nats"):
        # Without the extra, only the clean-up of the server and of invitations is skipped.
        with suppress(MissingExtra):
            kinds.require_extra(old)
    job, own = (PART, old.name), desk_for(box, old)
    with due.held(box, _LIST_LOCK), due.held(box, job):
        links = read_links(box.directory)
        write_links(box.directory, {name: e for name, e in links.items() if name != old.name})
        box.agenda.forget(job)
        own.forget_service(old.kind, old.name)
        kinds.load(old).remove(own, old)
