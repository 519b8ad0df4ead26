"""Locks across the fleet: each is the last message on its subject, changed by compare-and-set.

A lease is stored as a duration. Its start and the current time both come from the server's
timestamps, so no site's clock affects when it lapses.
"""

from __future__ import annotations

import json
import time
from dataclasses import dataclass

from nats.js.api import RawStreamMsg

from postbox.config.links import Link
from postbox.errors import LeaseNotOwned, LockHeld, WaitTimeout
from postbox.links.nats.connection import Connection
from postbox.links.nats.messages import token
from postbox.model.lock import Lock
from postbox.model.names import address_key, file_key
from postbox.model.text import one_line
from postbox.model.times import MAX_DURATION, SECOND, span

LOCK_STREAM = "POSTBOX_LOCKS"
_CLOCK = "postbox.clock"
_ATTEMPTS, _POLL_S = 8, 0.25


@dataclass
class Lease:
    name: str
    holder: str
    address: str
    ttl_ms: int
    ends_ms: int
    """By the server's clock."""
    revision: int


class FleetLocks:
    """`holder` and `address` end in the caller's site. A `Lock` expires by this site's clock."""

    def __init__(self, link: Link, tenant: str, holder: str, address: str) -> None:
        self._connection = Connection(link)
        self._prefix, self._me = f"postbox.lock.{token(file_key(tenant))}", (holder, address)

    def __enter__(self) -> FleetLocks:
        connection = self._connection
        try:
            connection.open()
            subjects = ["postbox.lock.>", _CLOCK]
            # A stream that has a size and is full must refuse a new lock, not forget a held one.
            settings = {"max_msgs_per_subject": 1, "discard": "new"}
            connection.call(connection.ensure_stream(LOCK_STREAM, subjects, **settings))
        except BaseException:
            connection.close()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._connection.close()

    def acquire(self, name: str, ttl_ms: int, patience_ms: float | None) -> tuple[Lock, int]:
        """Returns the lock and its revision, which is higher than that of any earlier holder."""
        started = time.monotonic()
        while True:
            try:
                return self._connection.call(self._set(name, ttl_ms, taking=True))
            except LockHeld:
                if patience_ms is None:
                    raise
                if (time.monotonic() - started) * SECOND >= patience_ms:
                    cause = f"the lock {name} did not come free within {span(int(patience_ms))}"
                    raise WaitTimeout(cause, "Nothing was changed; wait again.") from None
            time.sleep(_POLL_S)

    def renew(self, name: str, ttl_ms: int | None) -> tuple[Lock, int]:
        return self._connection.call(self._set(name, ttl_ms, taking=False))

    def release(self, name: str) -> bool:
        return self._connection.call(self._release(name))

    def held(self, name: str | None) -> list[tuple[Lock, int]]:
        return self._connection.call(self._held(name))

    async def _set(self, name: str, ttl_ms: int | None, *, taking: bool) -> tuple[Lock, int]:
        for _ in range(_ATTEMPTS):
            asked_ms, (lease, revision) = _own_now_ms(), await self._read(name)
            left_ms = max(0, lease.ends_ms - await self._server_now_ms()) if lease else 0
            if lease and self._is_mine(lease):
                ttl_ms = max(ttl_ms or lease.ttl_ms, left_ms)
            elif not (taking and ttl_ms):
                raise self._not_mine(name, lease if left_ms else None)
            elif lease and left_ms:
                lock = _lock(lease, left_ms)
                cause = f"{lock._who()} holds the fleet's lock {name} for {span(left_ms)} more"
                facts = {"holder": lock.holder, "address": lock.address}
                fix = "To wait for it, add --wait."
                raise LockHeld(cause, fix, name=name, leaseExpMs=lock.expires_ms, **facts)
            data = json.dumps([name, *self._me, ttl_ms]).encode()
            if new := await self._connection.swap(self._subject(name), data, revision):
                return Lock(name, *self._me, asked_ms + (ttl_ms or 0)), new
        raise LockHeld(f"others keep taking the lock {name}", "Try again.", name=name)

    async def _release(self, name: str) -> bool:
        for _ in range(_ATTEMPTS):
            lease, revision = await self._read(name)
            if not (lease and self._is_mine(lease)):
                if lease and lease.ends_ms > await self._server_now_ms():
                    raise self._not_mine(name, lease)
                return False
            if emptied := await self._connection.swap(self._subject(name), b"", revision):
                await self._connection.delete(LOCK_STREAM, emptied)
                return True
        raise LeaseNotOwned(f"the lock {name} keeps changing", "Try again.", name=name)

    async def _held(self, name: str | None) -> list[tuple[Lock, int]]:
        matching, after, leases = self._subject(name) if name else f"{self._prefix}.*", 0, {}
        while message := await self._connection.next(LOCK_STREAM, matching, after):
            after, leases[message.subject] = message.seq or 0, _lease(message)
        now_ms = await self._server_now_ms()
        live = [lease for lease in leases.values() if lease and lease.ends_ms > now_ms]
        live.sort(key=lambda lease: lease.name)
        return [(_lock(lease, lease.ends_ms - now_ms), lease.revision) for lease in live]

    async def _read(self, name: str) -> tuple[Lease | None, int]:
        message = await self._connection.last(LOCK_STREAM, self._subject(name))
        return (_lease(message), message.seq or 0) if message else (None, 0)

    async def _server_now_ms(self) -> int:
        await self._connection.js.publish(_CLOCK)
        return _stamp_ms(await self._connection.js.get_msg(LOCK_STREAM, subject=_CLOCK))

    def _subject(self, name: str) -> str:
        return f"{self._prefix}.{token(file_key(address_key(name)))}"

    def _is_mine(self, lease: Lease) -> bool:
        return (lease.holder, lease.address) == self._me

    def _not_mine(self, name: str, lease: Lease | None) -> LeaseNotOwned:
        who = f"{_lock(lease, 0)._who()} does" if lease else "it is free"
        cause = f"session {self._me[0]} does not hold the fleet's lock {name}: {who}"
        return LeaseNotOwned(cause, "See: postbox lock list --fleet", name=name)


def _lease(message: RawStreamMsg) -> Lease | None:
    """Returns None for a message that is not a valid lease, which leaves the lock free."""
    try:
        name, holder, address, ttl_ms = json.loads(message.data or b"")
        name, holder, address = (one_line(text, 4096) for text in (name, holder, address))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    if type(ttl_ms) is not int or not 0 < ttl_ms <= MAX_DURATION:
        return None
    return Lease(name, holder, address, ttl_ms, _stamp_ms(message) + ttl_ms, message.seq or 0)


def _lock(lease: Lease, left_ms: int) -> Lock:
    return Lock(lease.name, lease.holder, lease.address, _own_now_ms() + left_ms)


def _stamp_ms(message: RawStreamMsg) -> int:
    return int(message.time.timestamp() * SECOND) if message.time else 0


def _own_now_ms() -> int:
    return time.time_ns() // 1_000_000
