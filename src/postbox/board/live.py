"""Long polling: tell the open pages when the mailbox has changed."""

from __future__ import annotations

import asyncio
import secrets
import threading
import time
from contextlib import suppress

from postbox.desk import Desk
from postbox.errors import PostboxError
from postbox.news.overview import changes

# After this long a page reloads its data anyway. That shows what changes no file, such as a
# worker's death, and tells the page that the server still answers.
MAX_WAIT_S = 5
_RETRY_S = 2


class Live:
    """`version` identifies the mailbox's current state. It never repeats, even after a restart."""

    def __init__(self, desk: Desk) -> None:
        desk.require()
        self.version = secrets.token_hex(8)
        self.is_ending = False
        self._desk = desk
        self._changed = asyncio.Event()

    def start(self) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._watch, args=(loop,), daemon=True).start()

    async def after(self, seen: str | None) -> str:
        if seen == self.version:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), MAX_WAIT_S)
        return self.version

    def end(self) -> None:
        """End the pages' long polls."""
        self.is_ending = True
        self.announce()

    def announce(self) -> None:
        self.version = secrets.token_hex(8)
        self._changed.set()
        self._changed = asyncio.Event()

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        while not loop.is_closed():
            try:
                for _ in changes(self._desk.context):
                    loop.call_soon_threadsafe(self.announce)
            except (OSError, PostboxError, RuntimeError):
                # The pages' own requests hit the same error, and report it.
                time.sleep(_RETRY_S)
