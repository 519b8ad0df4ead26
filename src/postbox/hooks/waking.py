"""The watcher: it waits while its session is idle, and wakes it by exiting when there is work."""

from __future__ import annotations

import os
import sys
import time

from postbox.desk import Desk
from postbox.hooks import replies, state_files
from postbox.hooks.background import HookContext, StopWaiting, is_quiet, unheard
from postbox.hooks.breaker import Breaker
from postbox.news.waking import Reason, WakeCheck
from postbox.pulse import Pulse

# The hook's line turns this into the client's 2. Python's own failures exit with 1 or 2.
WAKE_EXIT_CODE = 75
# A burst is over after this much quiet, or else when the longer time is up.
_QUIET_S, _BURST_S = 0.3, 0.8
# A session with a claim in hand lets its free neighbours go first.
_DEFERENCE_S = 0.6
# The time-out of the hook that greets a session.
_GREETING_S = 10


def watch(post: HookContext) -> int:
    hook, box = post.hook, Desk(post.config, on_warning=unheard)
    source = hook.text("source") if hook.text("hook_event_name") == "SessionStart" else None
    if source == "compact":
        return 0  # That can be in mid-turn. If it is not, the last watcher is still there.
    watcher = _Watcher(post, box)
    if source is not None:
        watcher.await_greeting()
        Breaker(hook, box).reset(always=True)  # A session that was killed could not.
    breaker = Breaker(hook, box)
    breaker.count(WakeCheck(box.context, hook.session, post.fresh_pulse()))
    if breaker.complaint:
        return 0
    reasons = watcher.next_reasons()
    breaker.woke_for(reasons)
    state_files.write(hook, state_files.WOKEN_FOR, b"")
    sys.stderr.write(replies.for_woken(reasons))
    sys.stderr.flush()
    return WAKE_EXIT_CODE


class _Watcher:
    """A note names the session's one watcher. The next watcher replaces it; a prompt removes it."""

    def __init__(self, post: HookContext, box: Desk) -> None:
        self._post, self._box, self._hook = post, box, post.hook
        self._token = os.urandom(8).hex().encode()
        state_files.replace(self._hook, state_files.WATCHER, self._token)

    def await_greeting(self) -> None:
        """SessionStart's other hook runs beside this one, and shows what was already waiting."""
        end = time.monotonic() + _GREETING_S
        while self._hook.read_state("prompt") is None and time.monotonic() < end:
            self._post.pause()

    def next_reasons(self) -> list[Reason]:
        while True:
            pulse, wake_check, reasons = self._look()
            if reasons and (taken := self._take_burst(wake_check, reasons)):
                return taken
            self._pause()
            while not reasons and is_quiet(pulse):
                self._pause()

    def _take_burst(self, wake_check: WakeCheck, reasons: list[Reason]) -> list[Reason]:
        """The wait also lets a worker, or a `postbox wait`, take what is theirs."""
        self._pause(_DEFERENCE_S * wake_check.is_holding)
        end, before = time.monotonic() + _BURST_S, 0
        while len(reasons) > before and time.monotonic() < end:
            before = len(reasons)
            self._pause(_QUIET_S)
            _, wake_check, reasons = self._look()
        self._pause(0)
        return wake_check.take(reasons)

    def _look(self) -> tuple[Pulse, WakeCheck, list[Reason]]:
        pulse = self._post.fresh_pulse()
        wake_check = WakeCheck(self._box.context, self._hook.session, pulse)
        return pulse, wake_check, wake_check.reasons()

    def _pause(self, *seconds: float) -> None:
        self._post.pause(*seconds)
        if self._hook.read_state(state_files.WATCHER) != self._token:
            raise StopWaiting
