"""Hear of new mail at once by IDLE, or soon by polling, on a connection of its own."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from postbox.errors import PostboxError

if TYPE_CHECKING:
    from imapclient import IMAPClient

    from postbox.links.mail.account import Account

# The server has to answer this often, so a connection that has gone silent is soon found out.
ROUND_S = 30.0
_FIRST_RETRY_S = 1.0


class Listener(threading.Thread):
    def __init__(self, account: Account, interrupt: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self._account, self._rouse = account, interrupt
        self.login_works = threading.Event()
        """Set by a pass that got in. So only passes try a login that is being refused."""
        self.ended = threading.Event()

    def run(self) -> None:
        retry_s = _FIRST_RETRY_S
        while self.login_works.wait() and not self.ended.is_set():
            try:
                with self._account.imap() as (client, _):
                    self._rouse()  # For what came while nobody listened.
                    while not self.ended.is_set():
                        if self._hears_of_mail(client):
                            self._rouse()
                        retry_s = _FIRST_RETRY_S
            except PostboxError:
                self.login_works.clear()
                self._rouse()  # The pass will say what is wrong, if it still is.
                self.ended.wait(retry_s)
                retry_s = min(2 * retry_s, ROUND_S)

    def stop(self) -> None:
        self.ended.set()
        self.login_works.set()

    def _hears_of_mail(self, client: IMAPClient) -> bool:
        if client.has_capability("IDLE"):
            client.idle()
            said = [*client.idle_check(ROUND_S), *client.idle_done()[1]]
        else:
            self.ended.wait(ROUND_S)
            said = client.noop()[1]
        return any(b"EXISTS" in line for line in said)
