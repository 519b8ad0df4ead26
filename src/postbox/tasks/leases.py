"""Make a lease longer or shorter."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.errors import LeaseNotOwned
from postbox.model.history import last_claim, lasts_while_open
from postbox.model.location import Location
from postbox.model.task import Task, location_of
from postbox.model.times import DAY, MAX_DURATION, MINUTE
from postbox.pulse import Pulse
from postbox.store import audit, clients, commit, reading
from postbox.store.layout import Store
from postbox.tasks import moves

# Long enough to resume a session, and short enough that a closed one soon frees its tasks.
AFTER_SESSION_MS = 5 * MINUTE
# An active session renews its lease once a tenth of it has passed.
_RENEW_DIVISOR = 10


def last_seen(context: Context, task_id: str) -> Location | None:
    known = context.own_claims.get(task_id)
    return location_of(known) if known else next(iter(reading.claims(context.store, task_id)), None)


def held_by(context: Context, owner: str) -> list[Task]:
    own = [location for location in reading.claims(context.store) if location.session == owner]
    tasks = [task for task in reading.read_all(context.store, own) if context.sees(task.tenant)]
    return sorted(tasks, key=lambda task: task.id)


def length_ms(store: Store, task: Task) -> int:
    """Return the lease length that the holder asked for, or else the configured one."""
    asked = last_claim(task).fields.get("ttl_ms")
    return asked if type(asked) is int and 0 < asked <= MAX_DURATION else store.lease_ms


def is_kept_by_client(store: Store, task: Task) -> bool:
    """Whether the claim lasts while its session is open, and that session provably still is."""
    return lasts_while_open(task) and clients.is_running(store, task.holder or "")


def renew(context: Context, task_id: str, owner: str, ttl_ms: int | None) -> Task:
    """Extend a lease. A renewal never shortens one."""
    from postbox.model.lifecycle import require_holder

    hint = last_seen(context, task_id)
    for _ in range(commit.ATTEMPTS):
        task = moves.locate_at_rest(context, task_id, hint).task
        require_holder(task, context.actor(owner))
        expires_ms = context.now_ms() + (ttl_ms or length_ms(context.store, task))
        if expires_ms <= location_of(task).expires_ms:
            return task
        try:
            location = set_expiry(context.store, location_of(task), expires_ms)
        except commit.Moved:
            hint = None
        else:
            facts = {"id": task_id, "tenant": task.tenant}
            audit.record(context.store, "renew", owner, context.actor(owner).address, **facts)
            renewed = Task(task.envelope, location, context.store.path_of(location))
            return moves.remember(context, renewed)
    raise moves.kept_moving(task_id, LeaseNotOwned)


def keep_alive(context: Context, owner: str, pulse: Pulse) -> None:
    """Renew an active session's leases. Call it before a sweep, so claims survive a suspend."""
    for task in held_by(context, owner):
        location = location_of(task)
        expires_ms = kept_until(context, location.expires_ms, length_ms(context.store, task), pulse)
        if expires_ms != location.expires_ms:
            _try_expiry(context.store, location, expires_ms)


def kept_until(context: Context, expires_ms: int, ttl_ms: int, pulse: Pulse) -> int:
    """Return the expiry that an active session's lease should have now."""
    now_ms, slack_ms = context.now_ms(), ttl_ms - ttl_ms // _RENEW_DIVISOR
    if now_ms >= expires_ms - slack_ms:
        expires_ms = now_ms + ttl_ms
    pulse.wake_at(expires_ms - slack_ms)
    return expires_ms


def wind_down(context: Context, owner: str) -> None:
    """Shorten the leases of a session that has ended, leaving it time to be resumed."""
    expires_ms = context.now_ms() + AFTER_SESSION_MS
    for location in reading.claims(context.store):
        if location.session == owner and location.expires_ms > expires_ms:
            _try_expiry(context.store, location, expires_ms)


def set_expiry(store: Store, location: Location, expires_ms: int) -> Location:
    """Raises Moved. A leap may be due to a wrong clock, so the file is given that clock's time."""
    renewed = commit.renew(store, location, expires_ms)
    if expires_ms > location.expires_ms + DAY:
        try:
            store.disk.set_time(store.path_of(renewed), store.clock.now_ms() * 1_000_000)
        except FileNotFoundError:
            pass  # The claim has ended.
    return renewed


def shorten_if_from_the_future(store: Store, location: Location, pulse: Pulse | None) -> None:
    task = reading.read_listed(store, location)
    if task and _is_from_the_future(store, task):
        expires_ms = store.clock.now_ms() + length_ms(store, task)
        _try_expiry(store, location, expires_ms)
        if pulse:
            pulse.wake_at(expires_ms)


def _is_from_the_future(store: Store, task: Task) -> bool:
    """Whether the lease is too long because the clock was ahead when it was taken or renewed."""
    soon_ms = store.clock.now_ms() + DAY
    if location_of(task).expires_ms <= soon_ms + length_ms(store, task):
        return False
    try:
        renewed_ms = store.disk.time_of(task.path) // 1_000_000
    except FileNotFoundError:
        return False
    return max(last_claim(task).at_ms or 0, renewed_ms) > soon_ms


def _try_expiry(store: Store, location: Location, expires_ms: int) -> None:
    try:
        set_expiry(store, location, expires_ms)
    except commit.Moved:
        pass  # Another hook renewed it, or the claim has ended and a notice will say so.
