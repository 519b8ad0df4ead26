"""What a kind of link must do: carry bytes.

The bridge makes parcels, signs them, checks them and acts on them. A carrier may lose, repeat,
delay or reorder any parcel, and never needs to look inside one. There are three kinds:

- `MAIL` holds many items for one site. The bridge keeps it, and hands it over again, until that
  site's receipt has come. If it is for `POOL`, it holds one task, is named `<task id>.<round>`,
  gets no receipt, and is kept until the task has ended or moved at home. The carrier then decides
  which site receives it, which may be its own, and may later give it to another: the home
  accepts the first outcome and withdraws the task from the rest.
- `RECEIPT` has the name of the mail that it answers, and is handed over once. If it is lost, the
  mail goes again and is answered again.
- `ROSTER` is for `EVERYONE`, and a site's newest replaces its others. A site is reached by the
  links on which it was heard, so a carrier should keep the newest for sites that join later.
  It is sent when it changes, and again when a new site is heard.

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
    """The link cannot be used now. Its cause is shown in `status`, so it holds no secret."""

    reason = "link-down"


@dataclass(frozen=True)
class Parcel:
    kind: str
    to: str
    """A site, `POOL` or `EVERYONE`. A site's name may hold `a-z 0-9 . _ -`."""
    name: str
    """Of `a-z 0-9 . -`. Mail keeps its name and its bytes when it is sent again."""
    read: Callable[[], bytes]
    """ASCII in two lines, up to 96 MiB. Mail is under 512 KiB unless one item is larger."""
    pool: str = ""
    """For `POOL`: the file key of the address that it wants, as in `web` for `web@any`."""
    tenant: str = ""
    """For `POOL`: the file key of its tenant."""


@dataclass(frozen=True)
class OwnWork:
    """What a carrier has done besides parcels, as a mail link does for people."""

    sent: int = 0
    received: int = 0
    remarks: dict[str, bool] = field(default_factory=dict)
    """Sentences for `status`, and whether each needs someone."""
    reaches: tuple[str, ...] = ()


class Carrier:
    pools = False
    """Whether it takes mail for `POOL`."""
    is_instant = False
    """Whether it delivers so fast that a watch should spend a little to notice changes sooner."""
    resend_after_s = 60.0
    """How long mail waits for its receipt before it goes again. With 0, every pass has it all."""
    poll_s = 5.0
    """The longest that `link sync --watch` leaves between two passes."""
    longest_retry_s = 30.0
    """The same while the link is down."""

    def listen(self, wake: Callable[[], None]) -> None:
        """Called once by a watch. `wake`, from any thread, begins a pass at once."""

    def receive(self) -> Iterable[bytes]:
        """The parcels for this site or for everyone that are there now. It waits for no more."""
        raise NotImplementedError

    def draw(self) -> list[bytes]:
        """The mail for `POOL` that this site is to have now, once all that came is taken in."""
        return []

    def send(self, parcels: list[Parcel], finished: list[Parcel]) -> None:
        """Hand over `parcels`; either list may be empty.

        `finished` is earlier mail that has its receipt, or has left the pool. A carrier that
        still holds it may drop it; its bytes cannot be read.
        """
        raise NotImplementedError

    def undelivered(self) -> Iterable[tuple[str, str, str]]:
        """The site, name and cause of mail that was refused for good, until `settle` follows."""
        return ()

    def settle(self) -> None:
        """All that this pass received is safe in the mailbox, and its receipts have been sent."""

    def has_news(self) -> bool:
        """Whether it has something of its own to send."""
        return False

    def own_work(self) -> OwnWork:
        """Since it was last asked."""
        return OwnWork()

    def close(self) -> None:
        """The sync is over. It must not raise."""
