"""During a watch, draws a task from the pool for each free worker, and holds it until it ends.

JetStream may still give an offer to two sites. The task's home decides whose outcome counts.
"""

from __future__ import annotations

import asyncio
import random
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from nats.aio.msg import Msg

from postbox.config.links import Link
from postbox.errors import PostboxError
from postbox.links.nats.connection import TIMEOUT_S, TROUBLE, Connection
from postbox.links.nats.messages import ParcelMessages, is_in_parts, pool_of, token
from postbox.links.nats.pool import ACK_WAIT_S, POOL_STREAM, Pool
from postbox.sites.items.pooled import ABSENT, ENDED, WAITING
from postbox.sites.items.site_store import SiteStore
from postbox.store.sites.parcels import pool_key

_HOLDS = "holds"
_OFFER = r"[0-9a-f-]{36}\.\d{1,15}"
_HOLD = re.compile(rf"({_OFFER}) (\$JS\.ACK\.{POOL_STREAM}\.([\w~+=-]+)[.\d]+)", re.ASCII)
_DONE, _STILL_MINE, _NOT_FOR_ME = b"+ACK", b"+WPI", b'-NAK {"delay": %d}'
_MAX_DELAY_NS, _TICK_S = 3_000_000_000, 0.5
# Fractions of the pool's ack wait: when to renew a hold, and when to give back an unclaimed task.
_RENEW_AFTER, _GIVE_BACK_AFTER = 1 / 6, 1 / 3


@dataclass
class HeldOffer:
    reply: str
    pool: str
    waiting_since: float | None = None


class PoolConsumer:
    """Holds are also saved in a file, so that a restarted bridge keeps them."""

    def __init__(
        self,
        site_store: SiteStore,
        link: Link,
        site: str,
        connection: Connection,
        pool: Pool,
        messages: ParcelMessages,
    ) -> None:
        self._site_store, self._link, self._site = site_store, link, site
        self._connection, self._pool, self._messages = connection, pool, messages
        self._link_dir = site_store.dirs.times(link.name)
        # These are replaced rather than mutated, because the client's thread reads them.
        self._holds: dict[str, HeldOffer] = {}
        self._wanted: set[str] = set()
        self._full: set[str] = set()
        """The pools that filled every free slot at the last pull."""
        self._ended: list[str] = []
        self._wake: Callable[[], None] = lambda: None

    def begin(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._site_store.pooled.invite_workers()
        lines = self._link_dir.read(_HOLDS).decode(errors="replace").splitlines()
        kept = {m[1]: HeldOffer(m[2], m[3]) for m in map(_HOLD.fullmatch, lines) if m}
        standings = self._site_store.pooled.standings(kept)
        self._holds = {offer: hold for offer, hold in kept.items() if standings[offer] != ABSENT}
        asyncio.run_coroutine_threadsafe(self._keep_holding(), self._connection.loop)

    def on_offer(self, pool: str) -> None:
        self._pool.ack_waits.setdefault(pool, ACK_WAIT_S)
        if pool in self._wanted:
            self._wake()

    def draw(self) -> list[bytes]:
        # The order matters: a worker withdraws its free slot before it claims a task.
        waiting, slots, drawn = self._review(), self._free_slots(), {}
        self._wanted = set().union(*slots)
        for pool in waiting:
            _fill(slots, pool)
        pools = list(self._wanted & self._pool.ack_waits.keys())
        random.shuffle(pools)  # Otherwise a worker in two pools would serve only the first.
        for pool in pools:
            if free := sum(pool in slot for slot in slots):
                offers = self._connection.call(self._pool.pull(pool, free))
                self._full = self._full | {pool} if len(offers) == free else self._full - {pool}
                others = self._site_store.reached_by(self._link.name) if offers else ()
                homes = set(map(token, [self._site, *others]))
                for message in offers:
                    if data := self._accept(pool, message, homes):
                        drawn[_offer(message)] = data
                        _fill(slots, pool)
        if drawn:
            self._save_holds(self._holds)
        return list(drawn.values())

    def can_draw(self) -> bool:
        return bool(self._full) and any(slot & self._full for slot in self._free_slots())

    def settle(self) -> None:
        if ended := set(self._ended):
            self._connection.call(self._answer([self._holds[o].reply for o in ended], _DONE))
            self._ended = []
            self._save_holds({o: hold for o, hold in self._holds.items() if o not in ended})

    def _review(self) -> list[str]:
        """Gives back tasks left unclaimed too long. Returns the pool of each waiting task."""
        site_store, now, waiting = self._site_store, time.monotonic(), []
        standings = site_store.pooled.standings(self._holds)
        # An absent task was refused on import. If the offer was genuine, its home repeats it.
        self._ended = [offer for offer, state in standings.items() if state in (ENDED, ABSENT)]
        for offer, hold in self._holds.items():
            if standings[offer] != WAITING:
                hold.waiting_since = None
                continue
            waiting.append(hold.pool)
            hold.waiting_since = hold.waiting_since or now
            if now - hold.waiting_since > _GIVE_BACK_AFTER * self._ack_wait(hold.pool):
                with site_store.exclusively():
                    if site_store.pooled.give_back(offer):
                        # Do not tell the server, since another site may hold the offer by now.
                        self._save_holds({o: h for o, h in self._holds.items() if o != offer})
        return waiting

    def _free_slots(self) -> list[set[str]]:
        """Returns, for each free worker slot, the pools that it serves."""
        slots = []
        for count, tenant, addresses in self._site_store.pooled.free_slots():
            if self._link.tenant in (None, tenant):
                slots += [{pool_of(pool_key(tenant), pool_key(a)) for a in addresses}] * count
        return slots

    def _accept(self, pool: str, message: Msg, homes: set[str]) -> bytes | None:
        connection, offer = self._connection, _offer(message)
        if message.subject.split(".")[2] not in homes:
            # Delay redelivery to reach later offers; randomly, or this site might always be first.
            refusal = _NOT_FOR_ME % random.randrange(_MAX_DELAY_NS)
            connection.call(self._answer([message.reply], refusal))
            return None
        just_connected = connection.loop.time() - connection.opened_at < self._ack_wait(pool)
        if just_connected and message.metadata.num_delivered > 1 and offer not in self._holds:
            # After a server outage, the site that has this task may not have renewed its hold yet.
            self._wake()
            return None
        data: bytes | None = message.data
        if is_in_parts(message.data):
            data = connection.call(self._messages.whole(message.subject, message.data))
        if data and re.fullmatch(_OFFER, offer):
            self._holds = {**self._holds, offer: HeldOffer(message.reply, pool)}
        else:
            connection.call(self._answer([message.reply], _DONE))
        return data

    def _save_holds(self, holds: dict[str, HeldOffer]) -> None:
        self._holds = holds
        lines = "".join(f"{offer} {hold.reply}\n" for offer, hold in holds.items())
        self._link_dir.put({_HOLDS: lines.encode()}, sync=False)

    def _ack_wait(self, pool: str) -> float:
        return self._pool.ack_waits.get(pool, ACK_WAIT_S)

    async def _keep_holding(self) -> None:
        """Renews the holds independently of the sync passes, since a pass may be slow."""
        renewed_at = float("-inf")
        while True:
            now, holds = time.monotonic(), list(self._holds.values())
            if any(now - renewed_at > _RENEW_AFTER * self._ack_wait(hold.pool) for hold in holds):
                with suppress(*TROUBLE, PostboxError):
                    await self._connection.reach()
                    await self._answer([hold.reply for hold in holds], _STILL_MINE)
                    await self._connection.client.flush(TIMEOUT_S)
                    renewed_at = now
            await asyncio.sleep(_TICK_S)

    async def _answer(self, replies: list[str], verdict: bytes) -> None:
        for reply in replies:
            await self._connection.client.publish(reply, verdict)


def _offer(message: Msg) -> str:
    return message.subject.rpartition(".")[2].replace("~", ".")


def _fill(slots: list[set[str]], pool: str) -> None:
    if slot := next((slot for slot in slots if pool in slot), None):
        slots.remove(slot)
