"""The person at the board."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any

from postbox.board.facts import Facts
from postbox.board.request_data import RequestData
from postbox.board.roster_files import RosterFiles
from postbox.config.settings import Config
from postbox.desk import Desk
from postbox.errors import ConfigError
from postbox.model.history import has_moved_since
from postbox.model.lanes import BOSS as BOSS
from postbox.news.message_cache import MessageCache
from postbox.news.overview import Overview

Data = dict[str, Any]


class Boss:
    """The board's access to the mailbox, as the address `boss`. It serves one request at a time."""

    def __init__(self, config: Config, roster_files: RosterFiles) -> None:
        self.roster_files = roster_files
        self.warnings: list[str] = []
        self.desk = Desk(config, identities=[BOSS], on_warning=self.warnings.append)
        self.desk.context.attended = True
        self.overview = Overview(self.desk.context)
        self._messages = MessageCache(self.desk.context)
        self.facts = Facts(self.desk, self.overview, self._messages)
        self._lock = threading.Lock()

    def run(self, handler: Callable[[Boss, Any], Data], given: Any) -> Data:
        with self._lock, self.desk.guard:
            self.warnings.clear()
            self.facts = Facts(self.desk, self.overview, self._messages)
            if not os.path.isdir(self.desk.directory):
                cause = f"there is no mailbox at {self.desk.directory} any more"
                raise ConfigError(cause, "Put it back, or start postbox board again.")
            return {**handler(self, given), "now": self.desk.now_ms(), "warnings": [*self.warnings]}

    def revision_despite_notes(self, given: RequestData) -> str:
        """The revision that the person saw, or the current one if the task has not moved since.

        A worker may add notes faster than a person can press a button.
        """
        task, seen = self.desk.show(given.text("id")), given.text("revision")
        return seen if has_moved_since(task, seen) else task.revision
