"""Reads what the sites have put on a git remote, without taking any of it in."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator

from postbox.links.git.carrier import fetch
from postbox.links.git.clone import Clone
from postbox.model.times import DAY, LAST_MS, SECOND
from postbox.sites.parcels.carrier import MAIL, ROSTER

# The history is read in pages that double, so that a look at its end costs little.
_FIRST_COMMITS = 100
_MAIL_FILES = ("--", f"to/*.{MAIL}")


def rosters_at(url: str) -> list[bytes]:
    with tempfile.TemporaryDirectory(prefix="postbox-") as directory:
        clone = Clone(f"{directory}/clone")
        clone.prepare()
        heads = fetch(clone, url)[0].values()
        blobs = (clone.files(head, ROSTER).get(ROSTER) for head in heads)
        return list(clone.read([blob for blob in blobs if blob]))


def past_mail(directory: str, url: str) -> Iterator[tuple[int, bytes]]:
    """Each mail parcel in the remote's history, the newest first, with the time of its commit."""
    clone = Clone(directory)
    clone.prepare()
    heads = "".join(f"{head}\n" for head in fetch(clone, url)[0].values())
    seen, skip, size = set[str](), 0, _FIRST_COMMITS
    while heads and (commits := _commits(clone, heads, skip, size)):
        times = {blob: at_ms for at_ms, _, blob in _added(clone, commits) if blob not in seen}
        yield from zip(times.values(), clone.read(list(times)))
        seen |= times.keys()
        skip, size = skip + size, 2 * size


def _commits(clone: Clone, heads: str, skip: int, size: int) -> bytes:
    page = (f"--skip={skip}", f"--max-count={size}")
    return clone.git("rev-list", *page, "--stdin", *_MAIL_FILES, stdin=heads.encode())


def _added(clone: Clone, commits: bytes) -> list[tuple[int, str, str]]:
    """The time, name and blob of each parcel that those commits wrote."""
    options = ("--stdin", "--root", "-r", "--no-renames", "--format=%ct")
    added, at_ms = [], 0
    for line in clone.git("diff-tree", *options, *_MAIL_FILES, stdin=commits).splitlines():
        change, _, path = line.decode(errors="replace").partition("\t")
        if change.isdecimal():
            at_ms = min(int(change) * SECOND, LAST_MS - DAY)
        elif path and (words := change.split())[1] == "100644":
            added.append((at_ms, path.rpartition("/")[2], words[3]))
    # Times are in whole seconds, but a parcel's name begins with the millisecond of its making.
    return sorted(added, reverse=True)
