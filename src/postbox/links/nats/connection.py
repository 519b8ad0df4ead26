"""One connection to JetStream, for a synchronous caller. The client runs in a thread of its own.

The client's own reconnecting is off: it gives up in time, and hides that the server may have lost
something. Each `open` tries the servers that the user named, and no others.
"""

from __future__ import annotations

import asyncio
import random
import ssl
import threading
from collections.abc import Awaitable, Coroutine, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from nats import errors
from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NoStreamResponseError, NotFoundError

from postbox.config.links import Link
from postbox.links.nats import access
from postbox.model.text import one_line
from postbox.sites.parcels.carrier import LinkDown

Value = TypeVar("Value")

TIMEOUT_S = 5
# What the client raises when the network or the server fails it.
TROUBLE = (errors.Error, OSError, asyncio.TimeoutError)
_HUNG_UP = (ssl.SSLError, ConnectionResetError, BrokenPipeError, errors.UnexpectedEOF)
_AT_ONCE = 64
_WRONG_SEQUENCE = 10071
_REPLICAS = 3


class Connection:
    def __init__(self, link: Link) -> None:
        self._link, self._where, self._complaint = link, "", ""
        self.client = Client()
        self.generation = 0
        """Counts the times that it has connected."""
        self.opened_at = 0.0
        self._first = random.randrange(1 << 16)
        self.loop = asyncio.new_event_loop()
        self._opening: asyncio.Lock | None = None
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    @property
    def js(self) -> JetStreamContext:
        return self.client.jetstream(timeout=TIMEOUT_S)

    def call(self, work: Coroutine[Any, Any, Value]) -> Value:
        """Raises LinkDown, and the next `open` then begins anew."""
        return asyncio.run_coroutine_threadsafe(self._guarded(work), self.loop).result()

    def open(self) -> None:
        if not self.client.is_connected:
            self.call(self.reach())

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._end(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def reach(self) -> None:
        self._opening = self._opening or asyncio.Lock()
        async with self._opening:
            if self.client.is_connected:
                return None
            ways, failures = list(access.connection_options(self._link).items()), []
            self._first += 1
            for number in range(len(ways)):
                self._where, options = ways[(self._first + number) % len(ways)]
                try:
                    return await self._connect(options)
                except TROUBLE as error:
                    failures.append(self._explained(error))
            # The same one each time, so that a watch reports an outage once.
            raise min(failures, key=lambda down: ("cannot be reached" in down.cause, down.cause))

    async def ensure_stream(self, name: str, subjects: list[str], **settings: Any) -> None:
        """One that is there is left as its administrator has set it."""
        try:
            await self.js.stream_info(name)
        except NotFoundError:
            replicas = _REPLICAS if self.client._server_info.get("cluster") else 1
            await self.js.add_stream(
                name=name, subjects=subjects, num_replicas=replicas, **settings
            )

    async def subjects(self, stream: str, matching: str) -> set[str]:
        state = (await self.js.stream_info(stream, matching)).state
        return set(state.subjects or ())

    async def last(self, stream: str, subject: str) -> api.RawStreamMsg | None:
        try:
            return await self.js.get_msg(stream, subject=subject)
        except NotFoundError:
            return None

    async def next(self, stream: str, matching: str, after: int) -> api.RawStreamMsg | None:
        try:
            return await self.js.get_msg(stream, after + 1, matching, next=True)
        except NotFoundError as error:
            if "stream" in (error.description or ""):
                raise
            return None

    async def swap(self, subject: str, data: bytes, expected: int) -> int | None:
        """Compare and set: the new sequence, if `expected` is the subject's last, or 0 and none."""
        headers = {api.Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(expected)}
        try:
            return (await self.js.publish(subject, data, headers=headers)).seq
        except APIError as error:
            if error.err_code != _WRONG_SEQUENCE:
                raise
            return None

    async def delete(self, stream: str, sequence: int) -> None:
        """Unless it is gone. The client's own call has the server overwrite it first."""
        request = b'{"seq": %d, "no_erase": true}' % sequence
        await self.client.request(f"$JS.API.STREAM.MSG.DELETE.{stream}", request, TIMEOUT_S)

    async def _connect(self, options: dict[str, Any]) -> None:
        client, heard = Client(), list[Exception]()

        async def hear(error: Exception) -> None:
            heard[:] = [error]
            if "permissions violation" in str(error).lower():
                self._complaint = str(error)  # The request itself only times out.

        self._complaint = ""
        try:
            await client.connect(
                self._where,
                name="postbox",
                error_cb=hear,
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=3,
                **options,
            )
            if not client.is_connected:
                raise errors.UnexpectedEOF
        except TROUBLE as error:
            await _hang_up(client)
            raise heard[0] if heard else error from None
        self.client, self.opened_at = client, self.loop.time()
        self.generation += 1

    async def _guarded(self, work: Awaitable[Value]) -> Value:
        try:
            return await work
        except TROUBLE as error:
            down = self._explained(self.client.last_error or error)
            await _hang_up(self.client)
            raise down from None

    async def _end(self) -> None:
        await _hang_up(self.client)
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def _explained(self, error: Exception) -> LinkDown:
        where, said = self._where, one_line(str(error).removeprefix("nats: "), 200)
        if self._complaint:
            cause = f"{where} refused: {one_line(self._complaint.removeprefix('nats: '), 200)}"
            return LinkDown(cause, "Let this user use postbox.>, $JS.> and _INBOX.>.")
        if "authoriz" in said.lower() or "authentication" in said.lower():
            return LinkDown(f"{where} refused the login", "Check the login in the URL or --creds.")
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = f"the certificate of {where} is not trusted: {error.verify_message.rstrip('.')}"
            return LinkDown(cause, "Use the name that it is for, and --tls-ca for its authority.")
        if isinstance(error, _HUNG_UP):
            # A refusal can be lost as the server hangs up.
            fix = "If that goes on, check the login, and whether it needs --tls-cert."
            return LinkDown(f"{where} hung up ({said})", fix)
        if isinstance(error, errors.SecureConnWantedError):
            return LinkDown(f"{where} offers no TLS", "Turn it on there, or use nats://.")
        if isinstance(error, APIError) and error.description:
            return LinkDown(f"JetStream at {where} says: {one_line(error.description, 200)}")
        if isinstance(error, (APIError, NoStreamResponseError, errors.NoRespondersError)):
            fix = "Run nats-server with -js, and most of a cluster's servers."
            return LinkDown(f"JetStream does not answer at {where}", fix)
        if isinstance(error, asyncio.TimeoutError):
            return LinkDown(f"{where} did not answer in time")
        if isinstance(error, ConnectionRefusedError):
            said = "nothing listens there"
        return LinkDown(f"{where} cannot be reached: {said or type(error).__name__}")


async def together(steps: Iterable[Awaitable[Value]]) -> list[Value]:
    """Several requests share each round trip. The first failure ends the rest."""
    waiting, results = iter(steps), []

    async def go_on() -> None:
        for step in waiting:
            results.append(await step)

    lanes = [asyncio.ensure_future(go_on()) for _ in range(_AT_ONCE)]
    try:
        await asyncio.gather(*lanes)
    finally:
        for lane in lanes:
            lane.cancel()
    return results


async def _hang_up(client: Client) -> None:
    with suppress(*TROUBLE):
        await asyncio.wait_for(client.close(), 1)
