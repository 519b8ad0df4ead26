"""The pool on the server: a work queue, with one consumer for each address, which sites share."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterable

from nats import errors
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import NotFoundError

from postbox.links.nats.connection import TIMEOUT_S, Connection, together

POOL_STREAM = "POSTBOX_POOL"
ACK_WAIT_S = 30.0


class Pool:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.ack_waits: dict[str, float] = {}
        """Each pool's acknowledgement wait. An administrator may have changed the default."""

    async def prepare(self) -> None:
        retention = api.RetentionPolicy.WORK_QUEUE
        await self._connection.ensure_stream(POOL_STREAM, ["postbox.pool.>"], retention=retention)

    async def ensure(self, pools: set[str]) -> None:
        """Creates missing consumers. Only senders do, so a worker's unused addresses get none."""
        js = self._connection.js
        for pool in pools - self.ack_waits.keys():
            try:
                info = await js.consumer_info(POOL_STREAM, pool)
            except NotFoundError:
                info = await js.add_consumer(POOL_STREAM, consumer(pool, ACK_WAIT_S))
            self.ack_waits[pool] = info.config.ack_wait or ACK_WAIT_S

    async def inspect(self) -> None:
        """Lists every pool, and repairs consumers that are ahead of a stream that lost messages."""
        js, infos = self._connection.js, await self._consumers()
        last = (await js.stream_info(POOL_STREAM)).state.last_seq
        await together(self._repair(info, last) for info in infos)
        self.ack_waits = {info.name: info.config.ack_wait or ACK_WAIT_S for info in infos}

    async def pull(self, pool: str, limit: int) -> list[Msg]:
        """Returns the offers available now. The client's own `fetch` would wait for more."""
        client, found = self._connection.client, list["Msg"]()
        inbox = await client.subscribe(client.new_inbox())
        request = json.dumps({"batch": limit, "no_wait": True}).encode()
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{POOL_STREAM}.{pool}"
        await client.publish(subject, request, inbox.subject)
        try:
            while len(found) < limit and (message := await inbox.next_msg(TIMEOUT_S)).reply:
                found.append(message)
        except asyncio.CancelledError:  # The client raises this when the connection closes.
            raise errors.ConnectionClosedError from None
        except errors.TimeoutError:
            if not found:
                raise
        await inbox.unsubscribe()
        return found

    async def withdraw(self, subject: str) -> None:
        if offer := await self._connection.last(POOL_STREAM, subject):
            await self._connection.delete(POOL_STREAM, offer.seq or 0)

    async def withdraw_undrawn(self, subjects: Iterable[str]) -> None:
        """Drawn offers stay, because adding the link again would otherwise run them twice."""
        connection = self._connection
        drawn = {i.name: i.delivered.stream_seq for i in await self._consumers() if i.delivered}

        async def withdraw(subject: str) -> None:
            offer = await connection.last(POOL_STREAM, subject)
            if offer and (sequence := offer.seq or 0) > drawn.get(subject.split(".")[3], 0):
                await connection.delete(POOL_STREAM, sequence)

        await together(map(withdraw, subjects))

    async def _consumers(self) -> list[api.ConsumerInfo]:
        infos: list[api.ConsumerInfo] = []
        while page := await self._connection.js.consumers_info(POOL_STREAM, len(infos)):
            infos += page
        return infos

    async def _repair(self, info: api.ConsumerInfo, last: int) -> None:
        connection = self._connection
        if info.delivered and info.delivered.stream_seq > last:
            await connection.js.delete_consumer(POOL_STREAM, info.name)
            await connection.js.add_consumer(POOL_STREAM, info.config)
            return
        # Offers up to the ack floor would never be delivered. Delete them, so their homes resend.
        floor, after = info.ack_floor.stream_seq if info.ack_floor else 0, 0
        while offer := await connection.next(POOL_STREAM, _offers(info.name), after):
            if (after := offer.seq or 0) > floor:
                break
            await connection.delete(POOL_STREAM, after)


def consumer(pool: str, ack_wait_s: float) -> api.ConsumerConfig:
    return api.ConsumerConfig(
        durable_name=pool, filter_subject=_offers(pool), ack_wait=ack_wait_s, max_ack_pending=-1
    )


def _offers(pool: str) -> str:
    return f"postbox.pool.*.{pool}.*"
