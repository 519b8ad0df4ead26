"""The interface of a link between sites, which only has to carry bytes.

The bridge makes parcels, signs them, checks them and acts on them. A carrier may lose, repeat,
delay or reorder any parcel, and never needs to look inside one. There are three kinds:

- `MAIL` holds many items for one site. The bridge keeps it, and sends it again, until that
  site's receipt arrives. If it is for `POOL`, it holds one task, is named `<task id>.<round>`,
  gets no receipt, and is kept until the task has ended or moved at home. The carrier then decides
  which site receives it, which may be its own, and may later give it to another: the home
  accepts the first outcome and withdraws the task from the rest.
- `RECEIPT` has the name of the `MAIL` parcel that it answers, and is sent once. If it is lost,
  that parcel is sent again and answered again.
- `ROSTER` is for `EVERYONE`, and a site's newest replaces its older ones. A site is reachable only
  over links that it was heard on, so a carrier should keep the newest for sites that join later.
  It is sent when it changes, and again when a new site appears. A restored site learns from the
  rosters that it is behind, so a carrier should give them again to one that may have missed them.

One pass of a sync calls `receive`, `draw`, `send` and `settle`, from one thread, and no other
process makes a pass over that link meanwhile. Any of them may raise `LinkDown`, and the process may
be killed at any point: what was not settled should be received again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from postbox.errors import PostboxError
from postbox.model.sites import POOL

__all__ = ["EVERYONE", "MAIL", "POOL", "RECEIPT", "ROSTER", "Carrier", "LinkDown", "Parcel"]

MAIL, RECEIPT, ROSTER = "mail", "receipt", "roster"
EVERYONE = "*"


class LinkDown(PostboxError):
    """The link cannot be used now. `status` shows the cause, so it must hold no secret."""

    reason = "link-down"


class LinkRefused(LinkDown):
    """The other end answers, and refuses. That seldom passes by itself, so it is tried rarely."""


@dataclass(frozen=True)
class Parcel:
    kind: str
    to: str
    """A site, `POOL` or `EVERYONE`. A site's name may hold `a-z 0-9 . _ -`."""
    name: str
    """Made of `a-z 0-9 . -`. A resent `MAIL` parcel keeps its name and its bytes."""
    read: Callable[[], bytes]
    """Two lines of ASCII, up to 96 MiB. `MAIL` is under 512 KiB unless one item is larger."""
    pool: str = ""
    """For `POOL`: the file key of the address that it wants, as in `web` for `web@any`."""
    tenant: str = ""
    """For `POOL`: the file key of its tenant."""


@dataclass(frozen=True)
class OwnWork:
    """A carrier's traffic other than parcels, such as email to and from people."""

    sent: int = 0
    received: int = 0
    remarks: dict[str, bool] = field(default_factory=dict)
    """Sentences for `status`, each with whether a person has to act on it."""
    reaches: tuple[str, ...] = ()


class Carrier:
    pools = False
    """Whether it carries parcels for `POOL`."""
    is_instant = False
    """Whether it is so fast that a watch should use more CPU to notice changes sooner."""
    keeps_rosters = True
    """Whether a site can read the newest rosters again, so that it is worth echoing in them."""
    resend_after_s = 60.0
    """How long to wait for a receipt before resending. With 0, every pass resends everything."""
    poll_s = 5.0
    """The longest that `link sync --watch` leaves between two passes."""
    longest_retry_s = 30.0
    """The longest pause between two passes while the link is down."""

    def listen(self, wake: Callable[[], None]) -> None:
        """Called once by a watch. `wake`, from any thread, begins a pass at once."""

    def receive(self) -> Iterable[bytes]:
        """Returns the parcels waiting for this site or for everyone, without waiting for more."""
        raise NotImplementedError

    def draw(self) -> list[bytes]:
        """Returns the `POOL` parcels that this site should take now. Called after `receive`."""
        return []

    def can_draw(self) -> bool:
        """Whether `draw` would probably return more now."""
        return False

    def send(self, parcels: list[Parcel], finished: list[Parcel]) -> None:
        """Sends `parcels`. Either list may be empty.

        `finished` lists earlier parcels that have their receipt or have left the pool. A carrier
        that still holds one may drop it. Their bytes can no longer be read.
        """
        raise NotImplementedError

    def undelivered(self) -> Iterable[tuple[str, str, str]]:
        """Returns (site, name, cause) for each permanently refused parcel, until `settle`."""
        return ()

    def settle(self) -> None:
        """Called once all that this pass received is stored, and its receipts are sent."""

    def has_news(self) -> bool:
        """Whether it has something of its own to send."""
        return False

    def own_work(self) -> OwnWork:
        """Returns the carrier's own traffic since the last call."""
        return OwnWork()

    def close(self) -> None:
        """Called when the sync is over. It must not raise."""
