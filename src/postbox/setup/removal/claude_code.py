"""What Claude Code itself has recorded: the folders that it has run in, and the plugin."""

from __future__ import annotations

import os
import re
from shlex import join, quote

from postbox.model.problems import edit
from postbox.setup import clients, edits
from postbox.setup.removal.inventory import Inventory

_OURS = re.compile(r"Bash\(postbox\b|mcp__postbox|postbox'? (hook|inbox|status) ")


def state_path() -> str:
    return clients.known()["claude"].server("", []).path


def projects() -> list[str]:
    return list(edits.JsonFile(state_path()).container(["projects"], dict))


def list_settings(inventory: Inventory, path: str) -> None:
    """For a file that postbox does not edit. The user may have moved its entries there."""
    with inventory.trying(path):
        if _OURS.search(edits.read(path) or ""):
            inventory.leave(path, "rules or hooks for postbox, among your settings", edit(path))


def list_plugin(inventory: Inventory, cached: list[str]) -> None:
    """The client keeps the plugin's records, so only its own commands should change them."""
    home = f"{clients.known()['claude'].home()}/plugins"
    with inventory.trying(home):
        installed = edits.JsonFile(f"{home}/installed_plugins.json").container(["plugins"], dict)
        commands = [
            _uninstall_command(name, record)
            for name, records in installed.items()
            if name.startswith("postbox@") and isinstance(records, list)
            for record in records
            if isinstance(record, dict)
        ]
        if "postbox" in edits.JsonFile(f"{home}/known_marketplaces.json").values:
            commands.append("claude plugin marketplace remove postbox")
        copies = f"{home}/cache/postbox"
        if commands or os.path.isdir(copies):
            # The client keeps its copies, and the hooks fill the cache again until they are gone.
            commands.append(join(["rm", "-rf", copies, *cached]))
            inventory.leave(home, "the plugin, which is Claude Code's", " && ".join(commands))


def _uninstall_command(name: str, record: dict[str, object]) -> str:
    command = join(["claude", "plugin", "uninstall", name])
    if folder := record.get("projectPath"):
        return f"(cd {quote(str(folder))} && {command} --scope {quote(str(record.get('scope')))})"
    return command
