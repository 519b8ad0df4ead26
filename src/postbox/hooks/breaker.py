"""Stop waking a session whose wake-ups come to nothing, until its person is back."""

from __future__ import annotations

import json

from postbox.desk import Desk
from postbox.hooks import state_files
from postbox.hooks.hook_input import HookInput
from postbox.model.names import display
from postbox.news.waking import TALK, WORK, Reason, WakeCheck
from postbox.talk.hops import QUIET_MS

MAX_FRUITLESS = 5
# The hop limit ends an exchange between two agents; this ends one that goes round more.
MAX_TALKS = 20
_SERVICE = "wake"


class Breaker:
    """One session's count, kept in a note between its watchers."""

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
        """Why it has tripped, if it has."""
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
        """The session is idle again."""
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
        """The line in `status` may be a neighbour's, so it goes only if this one tripped."""
        state_files.forget(self._hook, state_files.WAKE_UPS)
        if always or self.complaint:
            self._box.forget_service(_SERVICE, self._name)

    def _save(self) -> None:
        kept = {"fruitless": self._fruitless, "talks": self._talks, "woken_ms": self._woken_ms}
        text = json.dumps({**kept, "reasons": [vars(reason) for reason in self._reasons]})
        state_files.replace(self._hook, state_files.WAKE_UPS, text.encode())
