"""One connection to JetStream, for a synchronous caller. The client runs in a thread of its own.

The client's automatic reconnect is off, because it eventually gives up, and hides that the server
may have lost data. Each `open` tries the servers that the user named, and no others.
"""

from __future__ import annotations

import asyncio
import random
import ssl
import threading
from collections.abc import Awaitable, Coroutine, Iterable
from contextlib import suppress
from itertools import chain, islice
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
# A replicated stream gives the second code while another write to the subject is under way.
_WRONG_SEQUENCE = (10071, 10164)
_SIZE_REQUIRED, _MAX_STREAM_BYTES = 10113, 256 << 20
_REPLICAS = 3


class Connection:
    def __init__(self, link: Link) -> None:
        self._link, self._where, self._violation = link, "", ""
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
        """Runs `work` in the client's thread. After a LinkDown, the next `open` reconnects."""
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
            servers, failures = list(access.connection_options(self._link).items()), []
            self._first += 1
            for number in range(len(servers)):
                self._where, options = servers[(self._first + number) % len(servers)]
                try:
                    return await self._connect(options)
                except TROUBLE as error:
                    failures.append(self._explained(error))
            # Pick the same error each time, so that a watch reports an outage only once.
            raise min(failures, key=lambda down: ("cannot be reached" in down.cause, down.cause))

    async def ensure_stream(self, name: str, subjects: list[str], **settings: Any) -> None:
        """Creates the stream if it is missing. An existing stream keeps its settings."""
        try:
            await self.js.stream_info(name)
        except NotFoundError:
            copies = _REPLICAS if self.client._server_info.get("cluster") else 1
            settings |= {"name": name, "subjects": subjects, "num_replicas": copies}
            try:
                await self.js.add_stream(**settings)
            except APIError as error:
                if error.err_code != _SIZE_REQUIRED:
                    raise
                await self.js.add_stream(**settings, max_bytes=await self._stream_size(copies))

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
        """Compare-and-set: the new sequence, or None unless the last (0 if none) is `expected`."""
        headers = {api.Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(expected)}
        try:
            return (await self.js.publish(subject, data, headers=headers)).seq
        except APIError as error:
            if error.err_code not in _WRONG_SEQUENCE:
                raise
            return None

    async def delete(self, stream: str, sequence: int) -> None:
        """Ignores a missing message. Avoids the client's call, which overwrites the data first."""
        request = b'{"seq": %d, "no_erase": true}' % sequence
        await self.client.request(f"$JS.API.STREAM.MSG.DELETE.{stream}", request, TIMEOUT_S)

    async def _stream_size(self, copies: int) -> int:
        """At most a quarter of the account's storage, as postbox has three streams."""
        account = await self.js.account_info()
        tier = (account.tiers or {}).get(f"R{copies}")
        limits = tier.limits if tier else account.limits
        sizes = (
            _MAX_STREAM_BYTES,
            limits.storage_max_stream_bytes,
            limits.max_storage // 4 // copies,
        )
        return min(size for size in sizes if size > 0)

    async def _connect(self, options: dict[str, Any]) -> None:
        client, reported = Client(), list[Exception]()

        async def on_error(error: Exception) -> None:
            reported[:] = [error]
            if "permissions violation" in str(error).lower():
                self._violation = str(error)  # The request itself only times out.

        self._violation = ""
        try:
            await client.connect(
                self._where,
                name="postbox",
                error_cb=on_error,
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
            raise reported[0] if reported else error from None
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
        where, detail = self._where, one_line(str(error).removeprefix("nats: "), 200)
        if self._violation:
            cause = f"{where} refused: {one_line(self._violation.removeprefix('nats: '), 200)}"
            return LinkDown(cause, "Let this user use postbox.>, $JS.> and _INBOX.>.")
        if "authoriz" in detail.lower() or "authentication" in detail.lower():
            return LinkDown(f"{where} refused the login", "Check the login in the URL or --creds.")
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = f"the certificate of {where} is not trusted: {error.verify_message.rstrip('.')}"
            return LinkDown(cause, "Use the certificate's host name, and give its CA by --tls-ca.")
        if isinstance(error, _HUNG_UP):
            # The server's reason for a refusal can be lost when it closes the connection.
            fix = "If that goes on, check the login, and whether it needs --tls-cert."
            return LinkDown(f"{where} hung up ({detail})", fix)
        if isinstance(error, errors.SecureConnWantedError):
            return LinkDown(f"{where} offers no TLS", "Turn it on there, or use nats://.")
        if isinstance(error, APIError) and error.description:
            return LinkDown(f"JetStream at {where} says: {one_line(error.description, 200)}")
        if isinstance(error, (APIError, NoStreamResponseError, errors.NoRespondersError)):
            fix = "Run nats-server with -js. In a cluster, a majority of the servers must be up."
            return LinkDown(f"JetStream does not answer at {where}", fix)
        # A server that waits for the client to begin TLS says nothing, and then hangs up.
        is_silent = isinstance(error, asyncio.TimeoutError) or "expecting INFO" in detail
        may_wait = is_silent and not self.generation and "tls_first" not in self._link.settings
        fix = "If it has handshake_first, add the link with --tls-first." if may_wait else ""
        if isinstance(error, asyncio.TimeoutError):
            return LinkDown(f"{where} did not answer in time", fix)
        if isinstance(error, ConnectionRefusedError):
            detail = "nothing listens there"
        return LinkDown(f"{where} cannot be reached: {detail or type(error).__name__}", fix)


async def together(steps: Iterable[Awaitable[Value]]) -> list[Value]:
    """Runs the steps concurrently, in no set order. The first failure cancels the rest."""
    waiting, results = iter(steps), []

    async def work(first: Awaitable[Value]) -> None:
        for step in chain([first], waiting):
            results.append(await step)

    workers = [asyncio.ensure_future(work(first)) for first in islice(waiting, _AT_ONCE)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
    return results


async def _hang_up(client: Client) -> None:
    with suppress(*TROUBLE):
        await asyncio.wait_for(client.close(), 1)
