"""Read the plugin's skill and hooks, so that they can be installed without the plugin."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from postbox.runtime.launch import plugin_file
from postbox.setup import hook_lines

_PLUGIN_COMMAND = re.compile(r"set -- \w+ [^;]*; [^;]* postbox_run (\w+)")


def skill() -> str:
    return _read("skills/postbox/SKILL.md")


def watchers() -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield (event, group) for each background hook, rewritten to run this copy of postbox."""
    for event, groups in json.loads(_read("hooks/hooks.json"))["hooks"].items():
        for group in groups:
            if (hook := group["hooks"][0]).get("asyncRewake"):
                line = _PLUGIN_COMMAND.sub(lambda m: hook_lines.running(m[1]), hook["command"])
                yield event, {**group, "hooks": [{**hook, "command": line}]}


def _read(name: str) -> str:
    with open(plugin_file(name), encoding="utf-8") as file:
        return file.read()
