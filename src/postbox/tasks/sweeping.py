"""Clean up after dead processes: finish interrupted moves, then end or renew lapsed leases."""

from __future__ import annotations

from postbox.errors import TooLarge
from postbox.model.sites import NEVER_MS
from postbox.model.task import Task
from postbox.model.times import DAY
from postbox.pulse import Pulse
from postbox.store import commit, reading
from postbox.store.layout import Store


def sweep(store: Store, pulse: Pulse | None = None, deadline: float | None = None) -> list[Task]:
    """Return the tasks whose leases were ended. `pulse` is set to wake for the next sweep."""
    for entry in commit.entries(store):
        if commit.is_stale(entry, store.clock.now_ms()) or commit.is_decided(store, entry):
            commit.recover(store, entry)
        elif pulse:
            pulse.wake_at(entry.deadline_ms)
    swept = []
    for location in reading.claims(store):
        now_ms = store.clock.now_ms()
        # A longer lease is rare enough to be read, in case a clock that was ahead gave it.
        is_long = now_ms + DAY < location.expires_ms < NEVER_MS
        is_current = location.expires_ms > now_ms and not is_long
        if is_current or (deadline and store.clock.elapsed() > deadline):
            if pulse:
                pulse.wake_at(location.expires_ms)
            continue
        from postbox.model.lifecycle import expire
        from postbox.tasks import leases

        if is_long:
            leases.shorten_if_from_the_future(store, location, pulse)
            continue
        if not (read := reading.read_at(store, location)):
            continue
        try:
            if leases.is_kept_by_client(store, read[0]):
                expires_ms = now_ms + leases.length_ms(store, read[0])
                renewed = leases.set_expiry(store, location, expires_ms)
                if pulse:
                    pulse.wake_at(renewed.expires_ms)
            elif move := expire(read[0], now_ms):
                swept.append(commit.move(store, *read, move))
        except (commit.Moved, TooLarge):
            continue
    commit.clear_staging(store)
    return swept


def sweep_in_passing(
    store: Store, pulse: Pulse | None = None, deadline: float | None = None
) -> None:
    """Sweep, but only warn on OSError: a full or read-only mailbox can still be listed."""
    try:
        sweep(store, pulse, deadline)
    except OSError as error:
        store.warn(f"lapsed claims in {store.root} could not be swept ({error.strerror})")
