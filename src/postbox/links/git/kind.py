"""Adds, describes, removes and connects a `git` link."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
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
# An invitation may name only a host. A remote helper such as `ext::` runs a command, and so may a
# push into a folder of this machine, through that repository's hooks and settings.
_HOST = r"(\w[\w.+-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:.]+\])"
_PATH = r"[\w.~+@%/-]*"
_SHARED = re.compile(
    rf"(https?|ssh|git)://{_HOST}(:\d+)?/{_PATH}|{_HOST}:(?!//|-){_PATH}", re.ASCII
)


def check(link: Link) -> None:
    if link.url[:1] in "-" or not is_one_line(link.url):
        raise UsageError("that is not a git remote", "Give a URL or a path, as for git clone.")
    # As git reads it: a colon before any slash makes it a URL.
    if not re.match("[^/]*:", link.url):
        link.url = os.path.abspath(os.path.expanduser(link.url))
    elif re.match("https?://", link.url, re.I) and not _WEB_HOST.match(link.url):
        fix = "In a password, write / as %2F, @ as %40, ? as %3F and # as %23."
        raise UsageError("the URL's host or port is malformed", fix)


def add(box: Desk, link: Link, *, site: str | None) -> dict[str, Any]:
    check(link)
    for other in read_links(box.directory).values():
        # Two links to one remote would write the same branch.
        if bridged.is_same_place(other, link):
            fix = f"Use another remote, or first run postbox link remove {other.name}"
            raise UsageError(f"the link {other.name} leads there already", fix)
    return bridged.add(box, link, site)


def describe(link: Link) -> str:
    return re.sub(r"//[^/]*@", "//", link.url).partition("?")[0]


def url_to_share(link: Link) -> str:
    """The user of an ssh URL stays. In any other URL, it may be a token."""
    user = re.match(r"ssh://[^/:@]+(?=[^/]*@)", link.url)
    url = describe(link).replace("ssh://", f"{user[0]}@", 1) if user else describe(link)
    return url if _SHARED.fullmatch(url) else ""


def rosters(link: Link) -> list[bytes]:
    from postbox.links.git.reading import rosters_at

    return rosters_at(link.url)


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


@contextmanager
def history(box: Desk, link: Link) -> Iterator[Iterator[tuple[int, dict[str, Any]]]]:
    """What has crossed, the newest first, with its time. No sync uses the clone meanwhile."""
    from postbox.links.git.reading import past_mail
    from postbox.sites.parcels.identity import Identity
    from postbox.sites.parcels.transcript import entries

    identity = Identity(box.directory)
    with SiteStore(box.context).using_link(link.name):
        yield (
            (at_ms, entry)
            for at_ms, data in past_mail(_clone(box, link), link.url)
            for entry in reversed(entries(identity, data, box.config.tenant))
        )


def _clone(box: Desk, link: Link) -> str:
    """The clone is kept outside the mailbox, because a repository's config can run commands."""
    return f"{Private(box.directory).directory}/clones/{link.name}"
