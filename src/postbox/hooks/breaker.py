"""Stop waking a session whose wake-ups make no progress, until its user types a prompt."""

from __future__ import annotations

import json

from postbox.desk import Desk
from postbox.hooks import state_files
from postbox.hooks.hook_input import HookInput
from postbox.model.names import display
from postbox.news.waking import TALK, WORK, Reason, WakeCheck
from postbox.talk.hops import QUIET_MS

MAX_FRUITLESS = 5
# The hop limit ends an exchange between two agents; this ends a loop among three or more.
MAX_TALKS = 20
_SERVICE = "wake"


class Breaker:
    """One session's counts of wake-ups. A state file carries them from one watcher to the next."""

    def __init__(self, hook: HookInput, box: Desk) -> None:
        self._hook, self._box = hook, box
        self._name = display(box.reader(hook.session).address)
        kept = json.loads(hook.read_state(state_files.WAKE_UPS) or "{}")
        self._fruitless: int = kept.get("fruitless", 0)
        self._talks: int = kept.get("talks", 0)
        self._woken_ms: int = kept.get("woken_ms", 0)
        self._reasons = [Reason(**reason) for reason in kept.get("reasons", ())]

    @property
    def complaint(self) -> str:
        """Why the breaker has tripped, or "" if it has not."""
        if self._fruitless >= MAX_FRUITLESS:
            return f"{MAX_FRUITLESS} wake-ups in a row made no progress"
        if self._talks >= MAX_TALKS:
            return f"{MAX_TALKS} wake-ups in a row only passed messages"
        return ""

    def woke_for(self, reasons: list[Reason]) -> None:
        if self._box.now_ms() - self._woken_ms > QUIET_MS:
            self._talks = 0
        self._reasons, self._woken_ms = reasons, self._box.now_ms()
        self._save()

    def count(self, wake_check: WakeCheck) -> None:
        """Count the result of the last wake-up, now that the session is idle again."""
        if not self._reasons:
            return
        result, self._reasons = wake_check.conclude(self._reasons), []
        self._fruitless = 0 if result in (WORK, TALK) else self._fruitless + 1
        self._talks = 0 if result == WORK else self._talks + (result == TALK)
        self._save()
        if self.complaint:
            text = f"paused, as {self.complaint}. Type any prompt in that session to resume."
            self._box.record_service(_SERVICE, self._name, text, ok=False)

    def reset(self, *, always: bool = False) -> None:
        """The `status` line may be another session's, so by default it goes only if we tripped."""
        state_files.forget(self._hook, state_files.WAKE_UPS)
        if always or self.complaint:
            self._box.forget_service(_SERVICE, self._name)

    def _save(self) -> None:
        kept = {"fruitless": self._fruitless, "talks": self._talks, "woken_ms": self._woken_ms}
        text = json.dumps({**kept, "reasons": [vars(reason) for reason in self._reasons]})
        state_files.replace(self._hook, state_files.WAKE_UPS, text.encode())
