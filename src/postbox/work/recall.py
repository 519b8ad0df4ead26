"""Tell a job when it must stop and give its task back."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from contextlib import suppress

from postbox.desk import Desk
from postbox.errors import PostboxError
from postbox.model.task import Claim
from postbox.tasks import pausing
from postbox.tasks.active_pauses import ActivePauses


class Recall:
    """`identities` are those that the claim was made for. `abandon` is set as the worker stops."""

    def __init__(
        self, box: Desk, claim: Claim, identities: Iterable[str] | None, abandon: threading.Event
    ) -> None:
        self._context, self._claim, self._abandon = box.context, claim, abandon
        self._audience = None if identities is None else box.context.audience("", identities)
        self._paused = ""

    def why(self, stopped: str) -> str:
        """The reason to stop, if there is one: `stopped`, or else a `pause --now`.

        A pause is remembered. Otherwise a quick resume would make the stopped run look failed.
        """
        if self._abandon.is_set():
            return stopped
        if not self._paused:
            task = self._claim.task
            with suppress(PostboxError, OSError):  # The next tick asks again.
                active_pauses = ActivePauses(self._context, self._claim.session, self._audience)
                if pause := active_pauses.recalling(task.tenant, task.target):
                    self._paused = pausing.in_words([pause])
        return self._paused
