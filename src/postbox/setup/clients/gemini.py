"""Gemini CLI: its settings, and its record of the folders that the user trusts."""

from __future__ import annotations

import os
from collections.abc import Iterator

from postbox.config.find import ancestors
from postbox.model.problems import Problem
from postbox.setup import hook_entries
from postbox.setup.clients import HOOKS, SANDBOX, SERVER, ClientSetup, directory_from
from postbox.setup.edits import JsonFile
from postbox.setup.parts import Hook, JsonItem, JsonMember, Part

# Each row is Gemini's event, the postbox hook to run, and a pattern of tool names.
_EVENTS = (
    ("SessionStart", "SessionStart", ""),
    ("BeforeAgent", "UserPromptSubmit", ""),
    # Not BeforeTool: Gemini's model only sees that hook's output if it blocks the call.
    ("AfterTool", "PreToolUse", "^(write_file|replace)$"),
    ("AfterTool", "PostToolUse", ""),
    ("Notification", "PermissionRequest", ""),
    ("AfterAgent", "Stop", ""),
    ("SessionEnd", "SessionEnd", ""),
)


class GeminiSetup(ClientSetup):
    advice = "Gemini CLI uses hooks and MCP servers only in folders that you have trusted."
    instructions_file = "GEMINI.md"

    def home(self) -> str:
        return os.path.join(directory_from("GEMINI_CLI_HOME", "~"), ".gemini")

    def server(self, command: str, args: list[str]) -> Part:
        # This is Gemini's default timeout. Unless it is set, `gemini mcp list` waits only 5 s.
        entry = {"command": command, "args": args, "timeout": 600_000}
        return JsonMember(SERVER, self.settings, entry, ["mcpServers", "postbox"], comments=True)

    def sandbox(self, mailbox: str) -> Part:
        keys = ["tools", "sandboxAllowedPaths"]
        return JsonItem(SANDBOX, self.settings, mailbox, keys, comments=True)

    def hooks(self) -> Iterator[Hook]:
        for event, job, matcher in _EVENTS:
            group = hook_entries.group_for(self.client, job, 10_000, matcher)
            group["hooks"][0]["name"] = f"postbox-{job}"
            yield Hook(HOOKS, self.settings, group, ["hooks", event], comments=True)

    def problems(self, cwd: str) -> Iterator[Problem]:
        settings = JsonFile(self.settings, comments=True)
        if settings.get("hooksConfig", "enabled") is False:
            yield self.turned_off(settings.path, "hooksConfig.enabled")
        if settings.get("security", "folderTrust", "enabled") is False:
            return
        rules = JsonFile(f"{self.home()}/trustedFolders.json", comments=True).values
        trust = {
            os.path.realpath(os.path.dirname(path) if rule == "TRUST_PARENT" else path): rule
            for path, rule in rules.items()
        }
        nearest = next((trust[folder] for folder in ancestors(cwd) if folder in trust), None)
        if nearest not in ("TRUST_FOLDER", "TRUST_PARENT"):
            yield self.problem(f"does not trust {cwd}", "gemini  # then /permissions trust")
