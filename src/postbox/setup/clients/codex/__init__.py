"""Codex: its settings, and its record of the hooks that the user has approved."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from postbox.errors import ConfigError
from postbox.model.problems import WARNING, Problem, edit
from postbox.setup import edits, hook_entries, hook_lines
from postbox.setup.clients import HOOKS, SANDBOX, SERVER, ClientSetup, directory_from
from postbox.setup.clients.codex.profiles import PermissionProfile
from postbox.setup.parts import Hook, Part, TomlItem, TomlTable
from postbox.setup.toml_text import TomlText

# Codex starts a server with almost no environment, unless it is told what to pass on.
_PASSED_ON = ["POSTBOX_DIR", "POSTBOX_SESSION", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"]


class CodexSetup(ClientSetup):
    advice = "Codex runs no hook until you approve it: start codex, and trust postbox's in /hooks."
    settings_name = "config.toml"

    def home(self) -> str:
        return directory_from("CODEX_HOME", "~/.codex")

    def server(self, command: str, args: list[str]) -> Part:
        entry = {"command": command, "args": args, "env_vars": _PASSED_ON}
        return TomlTable(SERVER, self.settings, entry, ["mcp_servers", "postbox"])

    def sandbox(self, mailbox: str) -> Part:
        keys = ["sandbox_workspace_write", "writable_roots"]
        return TomlItem(SANDBOX, self.settings, mailbox, keys)

    def wants(self, server: list[str], mailboxes: list[str]) -> list[Part]:
        """A profile ignores `writable_roots`, which `codex --sandbox` still needs."""
        skill, *others = super().wants(server, mailboxes)
        rules: list[Part] = []
        with suppress(ConfigError):  # It is reported when the file's other parts are added.
            profile = PermissionProfile([self.settings])
            rules = [rule for mailbox in mailboxes if (rule := profile.rule_for(mailbox))]
        return [skill, *rules, *others]

    def sandbox_problems(self, cwd: str, mailbox: str) -> Iterator[Problem]:
        own = PermissionProfile([self.settings])
        here = PermissionProfile.in_folder(cwd, self.settings)
        rule = own.rule_for(mailbox) if here.name == own.name else None
        is_mended = rule and not rule.is_in(edits.read(rule.path) or "")
        if not (is_mended or here.lets_write(mailbox, cwd)):
            what = f"may not write the mailbox under its permission profile {here.name}"
            yield self.problem(f"{what}: {here.remedy(mailbox)}", edit(here.path), WARNING)

    def hooks(self) -> Iterator[Hook]:
        for event in (*hook_lines.EVENTS, "PermissionRequest"):
            # With a longer SessionEnd timeout, Codex prints a warning at every start.
            seconds = 3 if event == "SessionEnd" else 10
            matcher = f"^{self.client.patch_tool}$" if event == "PreToolUse" else ""
            group = hook_entries.group_for(self.client, event, seconds, matcher)
            yield Hook(HOOKS, f"{self.home()}/hooks.json", group, ["hooks", event])

    def problems(self, cwd: str) -> Iterator[Problem]:
        config = TomlText(self.settings, edits.read(self.settings) or "")
        if config.get("features", "hooks") is False:
            yield self.turned_off(self.settings, "features.hooks")
        for keys in (keys for hook in self.hooks() for keys in _approvals(hook)):
            if not config.get(*keys, "trusted_hash") or config.get(*keys, "enabled") is False:
                yield self.problem("has hooks that you have not approved", "codex  # then /hooks")
                return


def _approvals(hook: Hook) -> Iterator[tuple[str, ...]]:
    """Yield the config keys that record the hook's approval, by file, event and position."""
    event = re.sub(r"\B(?=[A-Z])", "_", hook.keys[-1]).lower()
    home, name = os.path.split(hook.path)
    path = os.path.join(os.path.realpath(home), name) if os.environ.get("CODEX_HOME") else hook.path
    for index, group in enumerate(edits.JsonFile(hook.path).container(hook.keys, list)):
        for ours in hook_entries.ours([group]):
            yield "hooks", "state", f"{path}:{event}:{index}:{group['hooks'].index(ours)}"
