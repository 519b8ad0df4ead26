"""A Mailbox's methods for locks."""

from __future__ import annotations

from postbox.mailbox.base import Base, optional_ms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from postbox.model.lock import Lock
    from postbox.model.times import Duration


class Locking(Base):
    def acquire_lock(
        self,
        name: str | None = None,
        *,
        paths: Iterable[str] = (),
        ttl: Duration | None = None,
        wait: bool = False,
        timeout: Duration | None = None,
        source: str | None = None,
        session: str | None = None,
    ) -> Lock:
        """Take a lock, by default `orchestrator`, or reserve `paths`. Raises LockHeld.

        With the `ttl` "forever" it outlasts the session, and any session at its address holds it.
        """
        from postbox.locks import holding, queueing
        from postbox.model.lock import ttl_of

        with self._guard:
            self._context.store.prepare()
            me, ttl_ms = self._reader(session, source), ttl_of(ttl)
            name, globs = holding.named(self._context, name, paths)
            if wait or timeout is not None:
                timeout_ms = optional_ms(timeout)
                return queueing.acquire(self._context, me, name, globs, ttl_ms, timeout_ms)
            return holding.acquire(self._context, me, name, globs, ttl_ms)

    def renew_lock(
        self,
        name: str | None = None,
        *,
        paths: Iterable[str] = (),
        ttl: Duration | None = None,
        source: str | None = None,
        session: str | None = None,
    ) -> Lock:
        """Keep a lock until `ttl` from now. Raises LeaseNotOwned."""
        from postbox.locks import holding
        from postbox.model.lock import ttl_of

        with self._guard:
            me, ttl_ms = self._reader(session, source), ttl_of(ttl)
            names = holding.own_names(self._context, me, name, paths)
            renewed = [holding.renew(self._context, me, each, ttl_ms) for each in names]
            return renewed[0]

    def release_lock(
        self,
        name: str | None = None,
        *,
        paths: Iterable[str] = (),
        source: str | None = None,
        session: str | None = None,
    ) -> bool:
        """Release a lock. Returns False if it was already free. Raises LeaseNotOwned."""
        from postbox.locks import holding

        with self._guard:
            me = self._reader(session, source)
            names = holding.own_names(self._context, me, name, paths)
            return sum(holding.release(self._context, me, each) for each in names) > 0

    def locks(self, name: str | None = None, *, paths: Iterable[str] = ()) -> list[Lock]:
        """The locks that are held: all, the one named, or those that cover any of `paths`."""
        from postbox.locks import holding

        with self._guard:
            self._context.open()
            return holding.matching(self._context, name, paths)
