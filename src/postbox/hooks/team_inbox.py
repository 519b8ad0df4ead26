"""A Claude Code teammate's inbox file, changed the way the client changes it.

None of this is a documented contract; tests/journeys/test_teams.py checks it on the real client.
"""

from __future__ import annotations

import json
import os
import re
import time
from contextlib import suppress

from postbox.errors import ConfigError
from postbox.hooks.clients import claude_home
from postbox.model.times import iso
from postbox.runtime import files

# The client's lock is a directory, whose holder keeps updating its modification time.
_STALE_NS = 10 * 10**9


class TeamInbox:
    def __init__(self, team: str, name: str) -> None:
        self._name, self._team = name, f"{claude_home()}/teams/{_file_name(team)}"
        self.members_path = f"{self._team}/config.json"
        self._path = f"{self._team}/inboxes/{_file_name(name)}.json"

    def has_reader(self) -> bool:
        try:
            with open(self.members_path, "rb") as file:
                return any(member["name"] == self._name for member in json.load(file)["members"])
        except FileNotFoundError:
            return False
        except ValueError:
            return True  # The client is writing the file; the next check will read it.

    def add(self, text: str, summary: str) -> bool:
        """Returns False, and adds nothing, if someone else holds the lock."""
        lock = f"{self._path}.lock"
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(lock), 0o700)
        try:
            os.mkdir(lock)
        except FileExistsError:
            _break_if_stale(lock)
            return False
        try:
            entry = {"from": "postbox", "text": text, "summary": summary, "read": False}
            entries = [*self._entries(), {**entry, "timestamp": iso(time.time_ns() // 1_000_000)}]
            files.replace(self._path, json.dumps(entries, indent=2).encode())
        finally:
            os.rmdir(lock)
        return True

    def _entries(self) -> list[object]:
        try:
            with open(self._path, "rb") as file:
                entries = json.load(file)
        except FileNotFoundError:
            return []
        except ValueError:
            entries = None
        if not isinstance(entries, list):
            fix = "It was left untouched, and the teammate's news is still in postbox."
            raise ConfigError(f"{self._path} is not a JSON list", fix)
        return entries


def _break_if_stale(lock: str) -> None:
    with suppress(FileNotFoundError):
        if time.time_ns() - os.lstat(lock).st_mtime_ns > _STALE_NS:
            os.rmdir(lock)


def _file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "-", name)
