"""Wait for a lock."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import Reader
from postbox.errors import LockHeld
from postbox.locks import holding
from postbox.model.lock import Lock
from postbox.store import stamps
from postbox.tasks import waiting

# A lease lapses without changing any file, so the wait must also poll.
_POLL_MS = 200


def acquire(
    context: Context,
    me: Reader,
    name: str,
    globs: list[str],
    ttl_ms: int | None,
    timeout_ms: int | None,
) -> Lock:
    for pulse in waiting.polls(context, timeout_ms):
        stamps.watch(context.store, pulse, [stamps.LOCKS])
        pulse.wake_at(context.now_ms() + _POLL_MS)
        try:
            return holding.acquire(context, me, name, globs, ttl_ms)
        except holding.HeldAlready:
            raise
        except LockHeld:
            continue
    raise waiting.timed_out(f"the lock {name} did not come free", timeout_ms)
