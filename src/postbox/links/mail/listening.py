"""Detects new mail by IMAP IDLE, or else by polling, on a separate connection."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from postbox.errors import PostboxError

if TYPE_CHECKING:
    from imapclient import IMAPClient

    from postbox.links.mail.account import Account

# The server must answer this often, so that a dead connection is soon detected.
ROUND_S = 30.0
_FIRST_RETRY_S = 1.0


class Listener(threading.Thread):
    def __init__(self, account: Account, interrupt: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self._account, self._wake = account, interrupt
        self.login_works = threading.Event()
        """Set by a pass that logged in, so that the listener never retries a refused login."""
        self.ended = threading.Event()

    def run(self) -> None:
        retry_s = _FIRST_RETRY_S
        while self.login_works.wait() and not self.ended.is_set():
            try:
                with self._account.imap() as (client, _):
                    self._wake()  # Mail may have arrived while nobody was listening.
                    while not self.ended.is_set():
                        if self._wait_for_mail(client):
                            self._wake()
                        retry_s = _FIRST_RETRY_S
            except PostboxError:
                self.login_works.clear()
                self._wake()  # The pass reports the error, if it persists.
                self.ended.wait(retry_s)
                retry_s = min(2 * retry_s, ROUND_S)

    def stop(self) -> None:
        self.ended.set()
        self.login_works.set()

    def _wait_for_mail(self, client: IMAPClient) -> bool:
        if client.has_capability("IDLE"):
            client.idle()
            responses = [*client.idle_check(ROUND_S), *client.idle_done()[1]]
        else:
            self.ended.wait(ROUND_S)
            responses = client.noop()[1]
        return any(b"EXISTS" in line for line in responses)
