"""A bridge's pass over NATS.

On each connection, and then every so often, it takes stock: it lists what the server has of this
site's, and has the bridge hand over all that is outstanding. What is missing is sent again.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from nats.aio.msg import Msg

from postbox.config.links import Link
from postbox.links.nats.connection import Connection, together
from postbox.links.nats.messages import MAIL_STREAM, RING, ParcelMessages
from postbox.links.nats.pool import POOL_STREAM, Pool
from postbox.links.nats.pool_consumer import PoolConsumer
from postbox.sites.items.site_store import SiteStore
from postbox.sites.parcels.carrier import MAIL, POOL, ROSTER, Carrier, Parcel

# It is rarer while there is much to list, so that it takes a steady share of the time.
FULL_SCAN_S, _STOCKTAKING_S_PER_PARCEL = 15.0, 0.005
# Of a watch, so that a flood of mail does not hold up what is to leave.
_MAX_IN_A_PASS = 200


class NatsCarrier(Carrier):
    pools = is_instant = True
    poll_s = 2.0
    longest_retry_s = 4.0

    def __init__(self, site_store: SiteStore, link: Link, site: str) -> None:
        self._connection = connection = Connection(link)
        self._post = ParcelMessages(connection, site)
        self._pool = Pool(connection)
        self._drawing = PoolConsumer(site_store, link, site, connection, self._pool, self._post)
        self._wake: Callable[[], None] | None = None
        self._generation, self._stock_due_at = 0, 0.0
        self._stock: set[str] | None = None
        self._has_new_roster = True
        self._roster_read = self._roster_settled = 0
        self._taken: list[int] = []
        self.resend_after_s = float("inf")

    def listen(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._drawing.begin(wake)

    def receive(self) -> Iterator[bytes]:
        connection = self._connection
        connection.open()
        if self._generation != connection.generation:
            connection.call(self._prepare())
        # Before the mail is read, which has the answer to all that has gone since it was sent.
        if self._stock is None and time.monotonic() >= self._stock_due_at:
            self._stock = connection.call(self._take_stock())
        if self._stock is not None:
            self.resend_after_s = 0
        self._taken, self._roster_read = [], self._roster_settled
        if self._has_new_roster or self._stock is not None:
            self._has_new_roster = False
            for sequence, data in self._messages(self._post.rosters, self._roster_settled):
                self._roster_read = sequence
                yield from filter(None, [data])
        for sequence, data in self._messages(self._post.coming, 0):
            self._taken.append(sequence)
            yield from filter(None, [data])
            if self._wake and self._stock is None and len(self._taken) >= _MAX_IN_A_PASS:
                self._wake()
                break

    def draw(self) -> list[bytes]:
        return self._drawing.draw() if self._wake else []

    def send(self, parcels: list[Parcel], finished: list[Parcel]) -> None:
        if parcels or finished:
            self._connection.call(self._send(parcels, finished))

    def settle(self) -> None:
        self._roster_settled = self._roster_read
        if self._taken:
            deletions = (self._connection.delete(MAIL_STREAM, each) for each in self._taken)
            self._connection.call(together(deletions))
        self._drawing.settle()

    def close(self) -> None:
        self._connection.close()

    def _messages(self, matching: str, after: int) -> Iterator[tuple[int, bytes | None]]:
        async def following(sequence: int) -> tuple[int, bytes | None] | None:
            if not (found := await self._connection.next(MAIL_STREAM, matching, sequence)):
                return None
            return found.seq or 0, await self._post.whole(found.subject or "", found.data or b"")

        while message := self._connection.call(following(after)):
            after = message[0]
            yield message

    async def _prepare(self) -> None:
        generation = self._connection.generation
        await self._post.prepare()
        await self._pool.prepare()
        for ring in [*self._post.rings, f"{RING}.pool.*"] if self._wake else ():
            await self._connection.client.subscribe(ring, cb=self._hear)
        self._stock, self._stock_due_at, self._roster_settled = None, 0.0, 0
        self._generation = generation

    async def _hear(self, ring: Msg) -> None:
        kind, to = ring.subject.split(".")[2:]
        self._has_new_roster |= kind == "roster"
        if kind == "pool":
            self._drawing.hear_of(to)
        elif self._wake:
            self._wake()

    async def _take_stock(self) -> set[str]:
        await self._pool.inspect()
        listed = (self._connection.subjects(s, self._post.own) for s in (MAIL_STREAM, POOL_STREAM))
        return set().union(*await together(listed))

    async def _send(self, parcels: list[Parcel], finished: list[Parcel]) -> None:
        post, stock = self._post, self._stock
        handed = {post.subject(parcel): parcel for parcel in parcels}
        new = {s: p for s, p in handed.items() if p.kind != MAIL or s not in (stock or ())}
        over = {post.subject(parcel) for parcel in finished if parcel.to == POOL}
        await self._pool.ensure({s.split(".")[3] for s, p in handed.items() if p.to == POOL})
        sent = set(await together(self._publish(*each) for each in new.items())) - {""}
        await post.ring(sent)
        if stock is not None:
            stock |= sent
            # Only a pass that brings the roster has brought everything.
            if post.own_roster in handed:
                over |= {s for s in stock - handed.keys() if s.startswith("postbox.pool.")}
                await post.drop_parts(stock, set(handed))
                pause_s = max(FULL_SCAN_S, len(handed) * _STOCKTAKING_S_PER_PARCEL)
                self._stock, self._stock_due_at = None, time.monotonic() + pause_s
        self.resend_after_s = float("inf")
        await together(map(self._pool.withdraw, over))

    async def _publish(self, subject: str, parcel: Parcel) -> str:
        """Gives the subject, if there is anything new under it."""
        connection = self._connection
        if not (data := parcel.read()):
            return ""
        if parcel.kind == ROSTER and (stored := await connection.last(MAIL_STREAM, subject)):
            if await self._post.whole(subject, stored.data or b"") == data:
                return ""
        data = await self._post.fitted(subject, data)
        if parcel.to == POOL:
            await connection.swap(subject, data, 0)
        else:
            await connection.js.publish(subject, data)
        return subject
