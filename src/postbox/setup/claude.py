"""What postbox adds to a folder's Claude Code settings. All else in them stays as it is."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from postbox.setup import hook_entries, hook_lines, plugin
from postbox.setup.edits import JsonFile
from postbox.verbs.table import GUARDED

PERMISSION = "Bash(postbox:*)"
EXCEPTIONS = [f"Bash(postbox {word}:*)" for word in (*GUARDED, "hook")]
ASKED = ("permissions", "ask")
ALLOWED, WRITABLE = ("permissions", "allow"), ("sandbox", "filesystem", "allowWrite")
_HOOK_SECONDS = 10


def settings_path(folder: str) -> str:
    return os.path.join(folder, ".claude", "settings.json")


def hook_groups() -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its event. The watchers do nothing until `wire --wake`."""
    yield from plugin.watchers()
    for event in hook_lines.GUARDS:
        hook = {"type": "command", "command": hook_lines.line_for(event), "timeout": _HOOK_SECONDS}
        matcher = hook_lines.MATCHERS.get(event)
        yield event, {**({"matcher": matcher} if matcher else {}), "hooks": [hook]}


class ClaudeSettings(JsonFile):
    """Each method that adds something says whether it was missing. They raise ConfigError."""

    def allow_command(self) -> bool:
        added = [self._include(PERMISSION, *ALLOWED)]
        return any(added + [self._include(rule, *ASKED) for rule in EXCEPTIONS])

    def allow_writing(self, directory: str) -> bool:
        # A sandbox judges the path behind a link.
        return self._include(os.path.realpath(directory), *WRITABLE)

    def add_hooks(self) -> bool:
        changed = False
        for event, group in hook_groups():
            groups, line = self._list("hooks", event), group["hooks"][0]["command"]
            if not (ours := hook_entries.with_job(groups, line)):
                groups.append(group)
            elif hook_lines.is_current(ours[0]["command"]):
                continue
            else:
                ours[0]["command"] = line
            changed = True
        return changed

    def dead_hooks(self) -> list[str]:
        """The events whose line leads to no postbox."""
        return [
            event
            for event in hook_lines.GUARDS
            if any(
                hook_lines.is_dead(h["command"])
                for h in hook_entries.ours(self._list("hooks", event))
            )
        ]

    def _include(self, item: str, *keys: str) -> bool:
        items = self._list(*keys)
        if item in items:
            return False
        items.append(item)
        return True

    def _list(self, *keys: str) -> list[Any]:
        found: list[Any] = self.container(keys, list)
        return found
