"""A git remote as a carrier. Each site writes only its own branch, so nothing ever conflicts.

    postbox/<site>:  roster   to/<site>/<name>.mail   to/<site>/<name>.receipt

A `.mail` parcel is removed from the branch once it has its receipt, but stays in the history.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator

from postbox.links.git.clone import Clone, blob_id
from postbox.model.sites import is_site
from postbox.sites.parcels.carrier import (
    MAIL,
    RECEIPT,
    ROSTER,
    Carrier,
    LinkDown,
    LinkRefused,
    Parcel,
)
from postbox.store.sites.parcels import ParcelDir

BRANCHES = "refs/heads/postbox/"
# Refs in the clone: each branch as last fetched, as last processed, and the commit being built.
_FETCHED, _TAKEN, _NEXT = "refs/fetched/", "refs/taken/", "refs/next"
_REFSPEC = f"+{BRANCHES}*:{_FETCHED}*"
_READ = "read"
# A push is repeated once if it is refused, and more often if the branch keeps moving under it.
_MAX_REFUSALS, _MAX_PUSHES = 2, 5
_FULL_PUSH_BYTES = 64 << 20


class GitCarrier(Carrier):
    # The branch records what was sent, so every pass can be given all outstanding parcels.
    resend_after_s = 0.0

    def __init__(
        self, url: str, site: str, directory: str, keys: str, in_mailbox: ParcelDir
    ) -> None:
        """`in_mailbox` keeps a digest of what was read, as the mailbox may be new or restored.

        If the clone disagrees, every parcel is read again. So it is after a change to the file
        `keys`, since a parcel that was refused may now be trusted.
        """
        self._in_mailbox, self._keys, self._keys_seen = in_mailbox, keys, ""
        self._url, self._site, self._clone = url, site, Clone(directory)
        self._fetched: dict[str, str] = {}
        self._taken: dict[str, str] = {}
        self._moved: dict[str, str] = {}

    def receive(self) -> Iterator[bytes]:
        self._clone.prepare()
        self._fetch()
        self._keys_seen = str(os.stat(self._keys).st_mtime_ns)
        if self._in_mailbox.read(_READ) != self._digest(self._taken):
            self._taken = {s: head for s, head in self._taken.items() if s == self._site}
        self._moved = {s: head for s, head in self._fetched.items() if self._taken.get(s) != head}
        own = self._fetched.get(self._site)
        # Read our own branch first: the bridge stops here if another mailbox has written to it.
        if self._site in self._moved:
            there = self._clone.files(own)
            if ROSTER not in there and not all(path.startswith("to/") for path in there):
                fix = "Rename that branch, or add the link with another --site."
                raise LinkDown(f"the branch postbox/{self._site} holds someone's own work", fix)
            yield from self._clone.read([there[ROSTER]] if ROSTER in there else [])
        # If someone else has changed this site's branch, any receipt may be gone from it.
        sites = self._moved if own == self._taken.get(self._site) else self._fetched
        ours = self._untouched(own) if sites else set()
        for site in sorted(sites.keys() - {self._site}):
            had, now = (self._for_us(heads.get(site)) for heads in (self._taken, self._fetched))
            # Skip parcels with a receipt on our branch, even one written by an earlier mailbox.
            unanswered = [p for p in now if _is_mail(p) and _counterpart(p, site) not in ours]
            new = [p for p in now if not _is_mail(p) and had.get(p) != now[p]]
            yield from self._clone.read([now[path] for path in sorted(new + unanswered)])

    def send(self, parcels: list[Parcel], finished: list[Parcel]) -> None:
        failures, is_all = 0, not (parcels or finished or self._moved)
        while not is_all:
            files, gone, is_all = self._changes(parcels, finished)
            if not (files or gone):
                return
            head = self._clone.commit(_NEXT, self._fetched.get(self._site), self._site, files, gone)
            try:
                self._clone.git("push", "-q", "--", self._url, f"{head}:{BRANCHES}{self._site}")
            except LinkDown as error:
                failures, is_all = failures + 1, False
                self._prepare_to_push_again(head, failures, error)
            else:
                self._clone.point({_FETCHED + self._site: head, _TAKEN + self._site: head})
                self._fetched[self._site] = self._taken[self._site] = head
                self._moved.pop(self._site, None)

    def settle(self) -> None:
        self._clone.point({_TAKEN + site: head for site, head in self._moved.items()})
        if (digest := self._digest(self._taken | self._moved)) != self._in_mailbox.read(_READ):
            self._in_mailbox.put({_READ: digest}, sync=False)
        if self._moved:
            self._clone.tidy()

    def _prepare_to_push_again(self, head: str, failures: int, error: LinkDown) -> None:
        parent = self._fetched.get(self._site)
        time.sleep(0.1 * failures)
        self._fetch()  # Raises at once if the remote is down, rather than refusing.
        now = self._fetched.get(self._site)
        if now == parent and failures >= _MAX_REFUSALS:
            fix = error.fix or "If a rule forbids it, exempt the branches postbox/**."
            raise LinkRefused(error.cause, fix)
        # If another mailbox has just taken this name, the next pass must read its branch first.
        if failures == _MAX_PUSHES or (not parent and now not in (None, head)):
            raise error

    def _digest(self, heads: dict[str, str]) -> bytes:
        others = sorted(f"{s} {heads.get(s)}" for s in self._fetched if s != self._site)
        return blob_id(" ".join([self._keys_seen, *others]).encode()).encode()

    def _fetch(self) -> None:
        self._fetched, self._taken = fetch(self._clone, self._url)

    def _untouched(self, own: str | None) -> set[str]:
        """The files on this site's branch, without those that someone else has since written."""
        now, taken = self._clone.files(own), self._taken.get(self._site, own)
        before = now if taken == own else self._clone.files(taken)
        return {path for path, blob in now.items() if before.get(path) == blob}

    def _for_us(self, head: str | None) -> dict[str, str]:
        return self._clone.files(head, ROSTER, f"to/{self._site}/")

    def _changes(
        self, parcels: list[Parcel], finished: list[Parcel]
    ) -> tuple[dict[str, bytes], list[str], bool]:
        """Returns the files to write and to remove, and whether one push covers everything."""
        head = self._fetched.get(self._site)
        there, wanted = self._clone.files(head), {_path(parcel): parcel for parcel in parcels}
        obsolete = (*map(_path, finished), *self._obsolete(there.keys() - wanted.keys()))
        gone, files, size = [path for path in obsolete if path in there], dict[str, bytes](), 0
        # Parcels on the branch are known to be intact unless someone else has written to it.
        intact = there if head == self._taken.get(self._site) else {}
        for path, parcel in wanted.items():
            if size > _FULL_PUSH_BYTES and intact:
                return files, gone, False
            if _is_mail(path) and path in intact:
                continue
            if (data := parcel.read()) and there.get(path) != blob_id(data):
                files[path] = data
                size += len(data)
        return files, gone, True

    def _obsolete(self, paths: set[str]) -> Iterator[str]:
        """Yields receipts whose parcel is gone, and answered parcels of an earlier mailbox."""
        for site, head in self._fetched.items():
            ours = [path for path in paths if path.startswith(f"to/{site}/")]
            theirs = self._for_us(head) if ours else {}
            yield from (p for p in ours if (_counterpart(p, self._site) in theirs) == _is_mail(p))


def fetch(clone: Clone, url: str) -> tuple[dict[str, str], dict[str, str]]:
    """Returns each site's newest commit, and the last one that was taken in."""
    clone.git("fetch", "-q", "--prune", "--no-tags", "--", url, _REFSPEC)
    refs = clone.refs()
    return _heads(refs, _FETCHED), _heads(refs, _TAKEN)


def _heads(refs: dict[str, str], prefix: str) -> dict[str, str]:
    heads = {ref.removeprefix(prefix): head for ref, head in refs.items() if ref.startswith(prefix)}
    return {site: head for site, head in heads.items() if is_site(site)}


def _path(parcel: Parcel) -> str:
    return ROSTER if parcel.kind == ROSTER else f"to/{parcel.to}/{parcel.name}.{parcel.kind}"


def _is_mail(path: str) -> bool:
    return path.endswith(f".{MAIL}")


def _counterpart(path: str, writer: str) -> str:
    """The path, on the other site's branch, of this parcel's receipt or this receipt's parcel."""
    name = path.rpartition("/")[2].rpartition(".")[0]
    return f"to/{writer}/{name}.{RECEIPT if _is_mail(path) else MAIL}"
