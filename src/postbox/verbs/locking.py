"""The `lock` verb, for locks in this mailbox or across all the sites on a NATS link."""

from __future__ import annotations

from postbox.errors import Command, Fix, UsageError
from postbox.mailbox.base import optional_ms
from postbox.model.lock import FOREVER_MS, Lock, ttl_of
from postbox.verbs.spec import Call, Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def lock(
    call: Call,
    *,
    action: str,
    name: str | None,
    path: list[str] | None,
    ttl: str | None,
    fleet: bool,
    wait: bool,
    timeout: str | None,
    source: str | None,
    session: str | None,
) -> Result:
    box, action, paths = call.box, action.lower(), path or []
    if action not in ("acquire", "renew", "release", "list"):
        raise UsageError("lock needs an action first", "Use acquire, renew, release or list.")
    if (action != "acquire" and (wait or timeout)) or (action in ("release", "list") and ttl):
        fix = Fix("See ", Command("lock", help=True), ".")
        raise UsageError(f"lock {action} takes no such flag", fix)
    if fleet:
        if paths:
            raise UsageError("paths are reserved at one site only", "Drop --path or --fleet.")
        return _across_fleet(call, action, name, ttl, wait, timeout, source, session)
    if action == "list":
        return _listed(call, [(held, {}) for held in box.locks(name, paths=paths)])
    if action == "release":
        return _released(box.release_lock(name, paths=paths, source=source, session=session))
    if action == "renew":
        held = box.renew_lock(name, paths=paths, ttl=ttl, source=source, session=session)
    else:
        if not box.exists() and call.directory:
            box.create()
        box.introduce(session)
        held = box.acquire_lock(
            name, paths=paths, ttl=ttl, wait=wait, timeout=timeout, source=source, session=session
        )
    return _holding(call, held, {})


def _across_fleet(
    call: Call,
    action: str,
    name: str | None,
    ttl: str | None,
    wait: bool,
    timeout: str | None,
    source: str | None,
    session: str | None,
) -> Result:
    from postbox.links.nats.kind import fleet_locks
    from postbox.locks import holding

    ttl_ms, timeout_ms = ttl_of(ttl), optional_ms(timeout)
    if ttl_ms == FOREVER_MS:
        raise UsageError("a lock across sites cannot last forever", "Give a duration, such as 30d.")
    reader = call.box.reader(session, source)
    me = Lock(holding.named(call.box.context, name, ())[0], reader.owner, reader.address, 0)
    with fleet_locks(call.box, me) as locks:
        if action == "list":
            return _listed(call, [(e, {"revision": n}) for e, n in locks.held(name and me.name)])
        if action == "release":
            return _released(locks.release(me.name))
        if action == "renew":
            held, revision = locks.renew(me.name, ttl_ms)
        else:
            for_ever = float("inf") if wait else None
            wait_ms = for_ever if timeout_ms is None else timeout_ms
            held, revision = locks.acquire(me.name, ttl_ms or call.box.config.lease_ms, wait_ms)
    return _holding(call, held, {"revision": revision})


def _listed(call: Call, locks: list[tuple[Lock, dict[str, int]]]) -> Result:
    lines = [f"{_title(held)}: {held._who()}, until {_until(call, held)}" for held, _ in locks]
    rows = [{**_data(held), **more} for held, more in locks]
    return Result(lambda: {"locks": rows}, lambda: lines or ["No lock is held."])


def _released(released: bool) -> Result:
    line = "Released." if released else "It was free already."
    return Result(lambda: {"ok": True, "released": released}, lambda: [line])


def _holding(call: Call, held: Lock, more: dict[str, int]) -> Result:
    line = f"You hold {_title(held)} until {_until(call, held)}."
    return Result(lambda: {"ok": True, **_data(held), **more}, lambda: [line])


def _title(held: Lock) -> str:
    paths = " ".join(held.paths)
    return held.name if paths in ("", held.name) else f"{held.name} ({paths})"


def _until(call: Call, held: Lock) -> str:
    return held._until(call.box.now_ms())


def _data(held: Lock) -> dict[str, Any]:
    return {
        "name": held.name,
        "holder": held.holder,
        "address": held.address,
        "leaseExpMs": held.expires_ms,
        "paths": held.paths,
    }
