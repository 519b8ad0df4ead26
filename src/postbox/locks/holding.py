"""Acquire, renew and release locks. A lock is never taken from a holder whose lease is live."""

from __future__ import annotations

import os

from postbox.errors import Command, Fix, Flag, LeaseNotOwned, LockHeld, StorageError, UsageError
from postbox.locks import paths
from postbox.model.lock import DEFAULT_LOCK, FOREVER_MS, Lock
from postbox.model.names import address_key, check_name, display
from postbox.runtime import cancelling
from postbox.store import audit, commit, lock_files
from postbox.tasks import leases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from postbox.context.context import Context
    from postbox.context.reader import Reader
    from postbox.pulse import Pulse


class HeldAlready(LockHeld):
    """The caller itself holds the lock, for other paths, so waiting would not help."""


def named(context: Context, name: str | None, typed: Iterable[str]) -> tuple[str, list[str]]:
    """Return the lock's name and globs. An unnamed reservation is named after its paths."""
    globs = paths.absolute(typed, context.config.cwd)
    if name is None:
        return check_name(" ".join(globs) or DEFAULT_LOCK, "a reservation's paths", 4096), globs
    name = check_name(name.removeprefix("@"), "a lock's name", 4096)
    if "," in name and not os.path.isabs(name):
        raise UsageError(f'"{name}" cannot be a lock\'s name', "Use no comma.")
    return name, globs


def current(context: Context, name: str) -> Lock | None:
    lock = _read(context, named(context, name, ())[0])
    return lock if lock and lock.expires_ms > context.now_ms() else None


def matching(context: Context, name: str | None, typed: Iterable[str]) -> list[Lock]:
    globs = paths.absolute(typed, context.config.cwd)
    locks = live(context) if name is None else filter(None, [current(context, name)])
    return paths.overlapping(locks, globs) if globs else list(locks)


def own_names(context: Context, me: Reader, name: str | None, typed: Iterable[str]) -> list[str]:
    """Return the locks to renew or release. Paths select the caller's locks that reserve them."""
    called, globs = named(context, name, typed)
    if name is not None or not globs:
        return [called]
    own = [lock for lock in lock_files.every(context.store) if _is_mine(lock, me)]
    if names := [lock.name for lock in own if paths.are_among(lock.paths, globs)]:
        return names
    wider = paths.overlapping(live(context), globs)
    if mine := next((lock for lock in wider if _is_mine(lock, me)), None):
        fix = "Give its name, or each of those paths."
        raise UsageError(f"your lock {mine.name} reserves {', '.join(mine.paths)}", fix)
    return [wider[0].name if wider else called]


def live(context: Context) -> list[Lock]:
    locks = (lock for lock in lock_files.every(context.store) if lock.expires_ms > context.now_ms())
    return sorted(locks, key=lambda lock: lock.name)


def acquire(context: Context, me: Reader, name: str, globs: list[str], ttl_ms: int | None) -> Lock:
    store = context.store
    _refuse_overlap(context, me, globs)
    for _ in range(commit.ATTEMPTS):
        held = _read(context, name)
        if held and _is_mine(held, me) and (not globs or paths.are_same(held.paths, globs)):
            return renew(context, me, name, ttl_ms)
        if held and held.expires_ms > context.now_ms():
            raise _held_error(context, me, held)
        if held:
            lock_files.remove(store, held)
        lock = Lock(name, me.owner, me.address, _expiry(context, ttl_ms))
        lock.paths, lock._ttl_ms, lock._message_address = (
            globs,
            ttl_ms or 0,
            me.own_message_address(),
        )
        if lock_files.take(store, lock):
            try:
                # Two locks can race for one path. A taker that sees the other lock backs off.
                _refuse_overlap(context, me, globs)
            except LockHeld:
                lock_files.remove(store, lock)
                raise
            _log(context, me, "lock", lock)
            cancelling.undo_if_cancelled(lambda: release(context, me, name))
            return lock
    raise LockHeld(f"others keep taking the lock {name}", "Try again.", name=name)


def renew(context: Context, me: Reader, name: str, ttl_ms: int | None) -> Lock:
    for _ in range(commit.ATTEMPTS):
        lock = _require_own(context, me, name)
        if lock.expires_ms <= context.now_ms():
            _refuse_overlap(context, me, lock.paths)
        expires_ms = _expiry(context, ttl_ms or lock._ttl_ms)
        if expires_ms <= lock.expires_ms or lock_files.set_expiry(context.store, lock, expires_ms):
            return lock
    raise LeaseNotOwned(f"the lock {name} keeps changing", "Try again.", name=name)


def release(context: Context, me: Reader, name: str) -> bool:
    """Return False if the lock was already free."""
    released = None
    # Read again after each unlink: this session's own hook may have just renamed the file.
    while (lock := _read(context, name)) and _is_mine(lock, me):
        lock_files.remove(context.store, released := lock)
    if released:
        _log(context, me, "unlock", released)
    elif lock and lock.expires_ms > context.now_ms():
        _require_own(context, me, name)
    return bool(released)


def keep_alive(context: Context, owner: str, pulse: Pulse) -> None:
    """Renew an active session's locks, except those that were taken with an explicit ttl."""
    for lock in lock_files.every(context.store):
        if lock.holder == owner and not lock._ttl_ms and lock.expires_ms != FOREVER_MS:
            expires_ms = leases.kept_until(context, lock.expires_ms, context.config.lease_ms, pulse)
            overtaken = lock.expires_ms <= context.now_ms() and any(
                (other.holder, other.address) != (owner, lock.address)
                for other in paths.overlapping(live(context), lock.paths)
            )
            if expires_ms != lock.expires_ms and not overtaken:
                lock_files.set_expiry(context.store, lock, expires_ms)


def wind_down(context: Context, owner: str) -> None:
    expires_ms = context.now_ms() + leases.AFTER_SESSION_MS
    for lock in lock_files.every(context.store):
        if lock.holder == owner and expires_ms < lock.expires_ms != FOREVER_MS:
            lock_files.set_expiry(context.store, lock, expires_ms)


def _expiry(context: Context, ttl_ms: int | None) -> int:
    return min(context.now_ms() + (ttl_ms or context.config.lease_ms), FOREVER_MS)


def _is_mine(lock: Lock, me: Reader) -> bool:
    """A session that acts as two addresses is two holders; changing folder keeps it the same."""
    if lock.expires_ms == FOREVER_MS:
        return address_key(lock.address) in me.source_keys
    as_itself = lock._message_address == f"session:{me.owner}" and not me.has_given_address
    return lock.holder == me.owner and (as_itself or address_key(lock.address) in me.source_keys)


def _require_own(context: Context, me: Reader, name: str) -> Lock:
    lock = _read(context, name)
    if lock and _is_mine(lock, me):
        return lock
    who = f"{lock._who()} does" if lock and lock.expires_ms > context.now_ms() else "it is free"
    caller = display(me.address) if me.has_given_address else f"session {me.owner}"
    cause = f"{caller} does not hold the lock {name}: {who}"
    raise LeaseNotOwned(cause, Fix("See: ", Command("lock", "list")), name=name)


def _read(context: Context, name: str) -> Lock | None:
    try:
        return lock_files.read(context.store, lock_files.path_of(context.store, name))
    except lock_files.Damaged:
        fix = Fix("Run: ", Command("doctor", repair=True))
        raise StorageError(f"the lock {name} is damaged", fix) from None


def _refuse_overlap(context: Context, me: Reader, globs: list[str]) -> None:
    for lock in paths.overlapping(live(context), globs) if globs else ():
        if not _is_mine(lock, me):
            raise _held_error(context, me, lock)


def _held_error(context: Context, me: Reader, lock: Lock) -> LockHeld:
    what = f"has reserved {', '.join(lock.paths)}" if lock.paths else f"holds the lock {lock.name}"
    cause = f"{lock._who()} {what} until {lock._until(context.now_ms())}"
    facts = {"holder": lock.holder, "address": lock.address, "leaseExpMs": lock.expires_ms}
    if _is_mine(lock, me):
        return HeldAlready(cause, "It is yours: release it first.", name=lock.name, **facts)
    fix = Fix("To wait for it, add ", Flag("wait"), ".")
    if lock.expires_ms == FOREVER_MS:
        as_holder = f"--source {display(lock.address)}"
        fix = Fix(
            fix, f" If its holder is gone for good, a person can release it with {as_holder}."
        )
    return LockHeld(cause, fix, name=lock.name, **facts)


def _log(context: Context, me: Reader, event: str, lock: Lock) -> None:
    audit.record(context.store, event, me.owner, me.address, name=lock.name)
