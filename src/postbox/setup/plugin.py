"""Read the plugin's skill and hooks, so that they can be installed without the plugin."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from typing import Any

import postbox
from postbox.setup import hook_lines

_PLUGIN_COMMAND = re.compile(r'python3 [^;]*/bin/postbox" hook (\w+)')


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
    """A wheel has the plugin's files inside the package. A git clone has them at its root."""
    package = os.path.dirname(postbox.__file__)
    root = f"{package}/plugin" if os.path.isdir(f"{package}/plugin") else f"{package}/../.."
    with open(f"{root}/{name}", encoding="utf-8") as file:
        return file.read()
