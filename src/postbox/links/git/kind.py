"""Adds, describes, removes and connects a `git` link."""

from __future__ import annotations

import os
import re
import shutil
from typing import Any

from postbox.config.links import Link, read_links
from postbox.config.private import Private
from postbox.desk import Desk
from postbox.errors import UsageError
from postbox.links import bridged
from postbox.model.text import is_one_line
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels.carrier import Carrier

_WEB_HOST = re.compile(r"\w+://([^/@?#]*@)?(\[[^]]*]|[^/@:]+)(:\d*)?(/|$)")


def add(box: Desk, link: Link, *, site: str | None) -> dict[str, Any]:
    if link.url[:1] in "-" or not is_one_line(link.url):
        raise UsageError("that is not a git remote", "Give a URL or a path, as for git clone.")
    # As git reads it: a colon before any slash makes it a URL.
    if not re.match("[^/]*:", link.url):
        link.url = os.path.abspath(os.path.expanduser(link.url))
    elif re.match("https?://", link.url, re.I) and not _WEB_HOST.match(link.url):
        fix = "In a password, write / as %2F, @ as %40, ? as %3F and # as %23."
        raise UsageError("the URL's host or port is malformed", fix)
    for other in read_links(box.directory).values():
        # Two links to one remote would write the same branch.
        if other.kind == link.kind and describe(other).rstrip("/") == describe(link).rstrip("/"):
            fix = f"Use another remote, or first run postbox link remove {other.name}"
            raise UsageError(f"the link {other.name} leads there already", fix)
    return bridged.add(box, link, site)


def describe(link: Link) -> str:
    return re.sub(r"//[^/]*@", "//", link.url).partition("?")[0]


take_turn = bridged.take_turn
verify = bridged.verify


def remove(box: Desk, link: Link) -> None:
    bridged.remove(box, link)
    shutil.rmtree(_clone(box, link), ignore_errors=True)


def connect(box: Desk, link: Link, site: str) -> Carrier:
    from postbox.links.git.carrier import GitCarrier

    in_mailbox = SiteStore(box.context).dirs.times(link.name)
    keys = Private(box.directory).path("site")
    return GitCarrier(link.url, site, _clone(box, link), keys, in_mailbox)


def _clone(box: Desk, link: Link) -> str:
    """The clone is kept outside the mailbox, because a repository's config can run commands."""
    return f"{Private(box.directory).directory}/clones/{link.name}"
