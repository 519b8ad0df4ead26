"""Keep the claims and locks of connected callers alive, as hooks do for a working session."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable

from postbox.desk import Desk
from postbox.errors import PostboxError
from postbox.mcp.caller import Caller
from postbox.news.digest import HookRun
from postbox.pulse import Pulse

_RETRY_MS = 5000
_log = logging.getLogger("postbox")


class LeaseKeeper:
    """`track` never blocks. The other methods do, and are called in a thread."""

    def __init__(self) -> None:
        self._pulses: dict[Caller, Pulse | None] = {}
        self._lock = threading.Lock()
        self._last_warning = ""

    def __bool__(self) -> bool:
        return bool(self._pulses)

    def track(self, caller: Caller) -> None:
        """Check this caller at the next renewal: its call may have taken a claim or a lock."""
        self._pulses[caller] = None

    def renew(self) -> None:
        with self._lock:
            now_ms = time.time_ns() // 1_000_000
            for caller, pulse in list(self._pulses.items()):
                if (current := caller.current()) != caller:
                    if current:  # The client changed session, and its hooks ended the old one.
                        del self._pulses[caller]
                        self.track(current)
                elif not (pulse and pulse.is_quiet(now_ms)):
                    self._pulses[caller] = retry = Pulse(now_ms)
                    retry.wake_at(now_ms + _RETRY_MS)
                    fresh = self._with_desk(caller, _keep_alive)
                    if fresh and self._pulses[caller] is retry:
                        self._pulses[caller] = fresh

    def end(self, session: str | None = None) -> None:
        """End the given session, or all sessions if it is None."""
        with self._lock:
            for caller in [c for c in list(self._pulses) if session in (None, c.session)]:
                del self._pulses[caller]
                self._with_desk(caller, lambda box: HookRun(box.context, None).end(None))

    def _with_desk(self, caller: Caller, job: Callable[[Desk], Pulse | None]) -> Pulse | None:
        try:
            box = caller.desk(self._warn)
            with box.guard:
                return job(box) if box.exists() else None
        except PostboxError as error:
            self._warn(f"leases are not being renewed: {error}")
            return None

    def _warn(self, text: str) -> None:
        if text != self._last_warning:
            self._last_warning = text
            _log.warning("%s", text)


def _keep_alive(box: Desk) -> Pulse:
    box.introduce()
    return HookRun(box.context, None).keep_alive()
