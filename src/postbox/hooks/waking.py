"""The watcher: it waits while its session is idle, and wakes it by exiting when there is work."""

from __future__ import annotations

import os
import sys
import time

from postbox.desk import Desk
from postbox.hooks import replies, state_files
from postbox.hooks.background import HookContext, StopWaiting, ignore_warning, is_quiet
from postbox.hooks.breaker import Breaker
from postbox.news.waking import Reason, WakeCheck
from postbox.pulse import Pulse

# The hook's command maps this to 2, which wakes the client. Python's own failures exit with 1 or 2.
WAKE_EXIT_CODE = 75
# A burst of news ends after _QUIET_S without more, or after _BURST_S at the latest.
_QUIET_S, _BURST_S = 0.3, 0.8
# A session that holds a claim waits this long, so that free sessions at its address go first.
_BUSY_DELAY_S = 0.6
# The time limit of the SessionStart hook.
_SESSION_START_S = 10


def watch(context: HookContext) -> int:
    hook, box = context.hook, Desk(context.config, on_warning=ignore_warning)
    source = hook.text("source") if hook.text("hook_event_name") == "SessionStart" else None
    if source == "compact":
        return 0  # Compaction happens in mid-turn, or else while the last watcher still runs.
    watcher = _Watcher(context, box)
    if source is not None:
        watcher.await_session_start()
        Breaker(hook, box).reset(always=True)  # A killed session could not reset its own.
    breaker = Breaker(hook, box)
    breaker.count(WakeCheck(box.context, hook.session, context.fresh_pulse()))
    if breaker.complaint:
        return 0
    reasons = watcher.next_reasons()
    breaker.woke_for(reasons)
    state_files.write(hook, state_files.WOKEN_FOR, b"")
    sys.stderr.write(replies.for_woken(reasons))
    sys.stderr.flush()
    return WAKE_EXIT_CODE


class _Watcher:
    """Runs while a state file holds its token. A new watcher overwrites it; a prompt removes it."""

    def __init__(self, context: HookContext, box: Desk) -> None:
        self._context, self._box, self._hook = context, box, context.hook
        self._token = os.urandom(8).hex().encode()
        state_files.replace(self._hook, state_files.WATCHER, self._token)

    def await_session_start(self) -> None:
        """Wait for the other SessionStart hook, which shows the news that was already waiting."""
        end = time.monotonic() + _SESSION_START_S
        while self._hook.read_state("prompt") is None and time.monotonic() < end:
            self._context.pause()

    def next_reasons(self) -> list[Reason]:
        while True:
            pulse, wake_check, reasons = self._check()
            if reasons and (taken := self._take_burst(wake_check, reasons)):
                return taken
            self._pause()
            while not reasons and is_quiet(pulse):
                self._pause()

    def _take_burst(self, wake_check: WakeCheck, reasons: list[Reason]) -> list[Reason]:
        """Wait for a burst to end. That also lets a worker or a `postbox wait` take items first."""
        self._pause(_BUSY_DELAY_S * wake_check.is_holding)
        end, before = time.monotonic() + _BURST_S, 0
        while len(reasons) > before and time.monotonic() < end:
            before = len(reasons)
            self._pause(_QUIET_S)
            _, wake_check, reasons = self._check()
        self._pause(0)
        return wake_check.take(reasons)

    def _check(self) -> tuple[Pulse, WakeCheck, list[Reason]]:
        pulse = self._context.fresh_pulse()
        wake_check = WakeCheck(self._box.context, self._hook.session, pulse)
        return pulse, wake_check, wake_check.reasons()

    def _pause(self, *seconds: float) -> None:
        self._context.pause(*seconds)
        if self._hook.read_state(state_files.WATCHER) != self._token:
            raise StopWaiting
