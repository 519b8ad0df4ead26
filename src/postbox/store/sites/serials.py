"""The serial numbers that this site has given to its parcels, and those that it has heard."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from postbox.model.envelope import MAX_FILE_BYTES
from postbox.store.layout import BRIDGE, Store

_SERIALS = "serials"


@dataclass
class SiteSerials:
    """Those between this site and one other."""

    given: list[int] = field(default_factory=list)
    """The first and the last serial of each span of ours, after `echoed`."""
    echoed: int = 0
    """The latest serial of ours that the site is known to have heard."""
    mailbox: str = ""
    heard: int = 0
    """The latest serial that came from that mailbox."""

    @property
    def spans(self) -> list[int]:
        """All that may be ours. What lies before an echo needs no telling apart any more."""
        return [0, self.echoed, *self.given]


class Serials:
    """Only for the holder of the bridge's lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._data: bytes | None = None
        self.sites: dict[str, SiteSerials] = {}
        self.rival = ""
        """The token of a copy of this mailbox that has become the site in its place."""

    def load(self) -> None:
        """A damaged file counts as empty, which the next echo shows to be a step back in time."""
        try:
            data = self._store.disk.read(self._store.path(BRIDGE, _SERIALS), MAX_FILE_BYTES)
        except FileNotFoundError:
            data = b""
        if data == self._data:
            return
        self._data = data
        try:
            kept = json.loads(data)
            self.sites = {
                site: SiteSerials([*map(int, given)], int(echoed), str(mailbox), int(heard))
                for site, (given, echoed, mailbox, heard) in kept["sites"].items()
            }
            self.rival = str(kept["rival"])
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            self.sites, self.rival = {}, ""

    def save(self, *, sync: bool = False) -> None:
        """Serials need no sync: if they are lost, everything is only sent once more."""
        sites = {site: [e.given, e.echoed, e.mailbox, e.heard] for site, e in self.sites.items()}
        text = json.dumps({"sites": sites, "rival": self.rival})
        if text.encode() == self._data:
            return
        try:
            self._store.write_small_file(text, BRIDGE, _SERIALS, sync=sync)
        except OSError:
            # A serial that is remembered and not on the disk would look like a restore.
            self.sites, self._data = {}, None
            raise
        self._data = text.encode()
