"""Keeps links synced until they change. Each has a thread, so a slow one delays no other."""

from __future__ import annotations

import itertools
import queue
import threading
from collections.abc import Callable, Iterator

from postbox.runtime.packages import changes
from postbox.runtime.relay import relayed
from postbox.sites.parcels.carrier import LinkRefused
from postbox.sites.parcels.syncing import Route, SyncResult

_SETTLING_S, _FIRST_RETRY_S, _TICK_S = 0.005, 0.5, 0.5
_FIRST_REFUSAL_S, _LONGEST_REFUSAL_S = 30.0, 300.0
# A pass has costs that its items share, so after a busy one the next waits for more to gather.
# A watch that keeps up has no busy passes, so now and then it waits to see whether that pays.
_BUSY_ITEMS, _TRY_EVERY, _GATHERING_S = 4, 10, 0.05


def watch(
    routes: list[Route], is_outdated: Callable[[], bool]
) -> Iterator[tuple[Route, SyncResult]]:
    """Yields each pass that carried something, or whose error or remarks changed."""
    passes: queue.SimpleQueue[tuple[Route, SyncResult] | BaseException | None] = queue.SimpleQueue()
    wakes, stop = [threading.Event() for _ in routes], threading.Event()
    site_store = routes[0].site_store
    directories = site_store.busy_directories()

    def keep_synced(route: Route, wake: threading.Event) -> None:
        try:
            for result in _passes(route, wake, stop):
                passes.put((route, result))
        except BaseException as error:
            passes.put(error)
        finally:
            route.close()

    def wake_on_changes() -> None:
        seen: set[str] = set()
        for _ in changes(directories, _TICK_S, eager=any(r.carrier.is_instant for r in routes)):
            if stop.is_set() or is_outdated():
                passes.put(None)
                return
            # Only new files count, since a pass itself removes files.
            names = site_store.names_in(directories)
            for wake in wakes if names - seen else ():
                wake.set()
            seen = names

    threads = [threading.Thread(target=wake_on_changes, daemon=True)]
    for route, wake in zip(routes, wakes):
        threads.append(threading.Thread(target=keep_synced, args=(route, wake), daemon=True))
    for thread in threads:
        thread.start()
    try:
        yield from relayed(passes)
    finally:
        stop.set()
        for wake in wakes:
            wake.set()
        for thread in threads:
            thread.join(2 * _TICK_S)


def _passes(route: Route, wake: threading.Event, stop: threading.Event) -> Iterator[SyncResult]:
    route.carrier.listen(wake.set)
    retry_s, before, small_passes = _FIRST_RETRY_S, None, itertools.count(1)
    while not stop.is_set():
        wake.clear()
        result = route.sync_while_linked(thorough=before is None)
        if result is None:
            return
        state = (result.error and result.error.cause, result.remarks)
        if result.sent or result.received or state != before:
            yield result
        before = state
        if isinstance(result.error, LinkRefused):
            retry_s = min(max(2 * retry_s, _FIRST_REFUSAL_S), _LONGEST_REFUSAL_S)
            stop.wait(retry_s)
        elif result.error:
            stop.wait(retry_s)
            retry_s = min(2 * retry_s, route.carrier.longest_retry_s)
        else:
            retry_s = _FIRST_RETRY_S
            carried = result.sent + result.received
            if carried >= _BUSY_ITEMS or (carried and next(small_passes) % _TRY_EVERY == 0):
                _gather(route, stop)
            wake.wait(_SETTLING_S if route.site_store.exports.is_settling else route.carrier.poll_s)


def _gather(route: Route, stop: threading.Event) -> None:
    """Waits for more to carry, unless a worker is idle that the pool may have work for."""
    for _ in range(round(_GATHERING_S / _SETTLING_S)):
        if route.carrier.can_draw() or stop.wait(_SETTLING_S):
            return
