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

_AFTER_TROUBLE_MS = 5000
_log = logging.getLogger("postbox")


class LeaseKeeper:
    """`note` never blocks. The other methods do, and are called in a thread."""

    def __init__(self) -> None:
        self._pulses: dict[Caller, Pulse | None] = {}
        self._tending = threading.Lock()
        self._said = ""

    def __bool__(self) -> bool:
        return bool(self._pulses)

    def note(self, caller: Caller) -> None:
        """It made a call, which may have taken something."""
        self._pulses[caller] = None

    def tend(self) -> None:
        with self._tending:
            now_ms = time.time_ns() // 1_000_000
            for caller, pulse in list(self._pulses.items()):
                if (current := caller.as_it_is_now()) != caller:
                    if current:  # The hooks have ended the session that it left.
                        del self._pulses[caller]
                        self.note(current)
                elif not (pulse and pulse.is_quiet(now_ms)):
                    self._pulses[caller] = again = Pulse(now_ms)
                    again.wake_at(now_ms + _AFTER_TROUBLE_MS)
                    fresh = self._at_desk(caller, _stay)
                    if fresh and self._pulses[caller] is again:
                        self._pulses[caller] = fresh

    def end(self, session: str | None = None) -> None:
        """That session has gone, or all have."""
        with self._tending:
            for caller in [c for c in list(self._pulses) if session in (None, c.session)]:
                del self._pulses[caller]
                self._at_desk(caller, lambda box: HookRun(box.context, None).end(None))

    def _at_desk(self, caller: Caller, job: Callable[[Desk], Pulse | None]) -> Pulse | None:
        try:
            box = caller.desk(self._warn)
            with box.guard:
                return job(box) if box.exists() else None
        except PostboxError as error:
            self._warn(f"leases are not being renewed: {error}")
            return None

    def _warn(self, text: str) -> None:
        if text != self._said:
            self._said = text
            _log.warning("%s", text)


def _stay(box: Desk) -> Pulse:
    box.introduce()
    return HookRun(box.context, None).stay()
