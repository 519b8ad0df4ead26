"""What each client is given, and where it keeps its settings."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from postbox.setup import claude, plugin
from postbox.setup.hook_entries import group_for
from postbox.setup.parts import Hook, JsonItem, JsonMember, Part, TomlItem, TomlTable, WholeFile

SKILL, SERVER, SANDBOX, HOOKS = "skill", "MCP server", "sandbox setting", "hooks"
# Codex starts a server with almost no environment, unless it is told what to pass on.
_PASSED_ON = ["POSTBOX_DIR", "POSTBOX_SESSION", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"]
# The client's event, the job that postbox does there, and the tools that it is for.
_CODEX_EVENTS = (
    ("SessionStart", "SessionStart", ""),
    ("UserPromptSubmit", "UserPromptSubmit", ""),
    ("PreToolUse", "PreToolUse", "^apply_patch$"),
    ("PostToolUse", "PostToolUse", ""),
    ("Stop", "Stop", ""),
    ("SessionEnd", "SessionEnd", ""),
)
_GEMINI_EVENTS = (
    ("SessionStart", "SessionStart", ""),
    ("BeforeAgent", "UserPromptSubmit", ""),
    # Nothing that a BeforeTool hook says reaches Gemini's model, short of a refusal.
    ("AfterTool", "PreToolUse", "^(write_file|replace)$"),
    ("AfterTool", "PostToolUse", ""),
    ("AfterAgent", "Stop", ""),
    ("SessionEnd", "SessionEnd", ""),
)


@dataclass
class Client:
    name: str
    title: str
    home: str
    parts: Callable[[str, list[str], list[str]], Iterator[Part]]

    def wants(self, server: list[str], mailboxes: list[str]) -> list[Part]:
        """The hooks come last, so a client that has them has it all. `server` may be empty."""
        skill = WholeFile(SKILL, f"{self.home}/skills/postbox/SKILL.md", plugin.skill())
        return [skill, *self.parts(self.home, server, mailboxes)]


def known() -> dict[str, Client]:
    gemini = os.path.join(_location("GEMINI_CLI_HOME", "~"), ".gemini")
    clients = (
        Client("claude", "Claude Code", _location("CLAUDE_CONFIG_DIR", "~/.claude"), _claude),
        Client("codex", "Codex", _location("CODEX_HOME", "~/.codex"), _codex),
        Client("gemini", "Gemini CLI", gemini, _gemini),
    )
    return {client.name: client for client in clients}


def _claude(home: str, server: list[str], mailboxes: list[str]) -> Iterator[Part]:
    path, state = (
        f"{home}/settings.json",
        os.path.join(_location("CLAUDE_CONFIG_DIR", "~"), ".claude.json"),
    )
    if server:
        entry = {"type": "stdio", "command": server[0], "args": server[1:]}
        yield JsonMember(SERVER, state, entry, ["mcpServers", "postbox"])
    for mailbox in mailboxes:
        yield JsonItem(SANDBOX, path, mailbox, list(claude.WRITABLE))
    for event, group in claude.hook_groups():
        # The complaint of a line that cannot run names what mends it.
        (hook,) = group["hooks"]
        hook["command"] = hook["command"].replace("wire --with-hooks --apply", "setup --claude")
        yield Hook(HOOKS, path, group, ["hooks", event])


def _codex(home: str, server: list[str], mailboxes: list[str]) -> Iterator[Part]:
    path = f"{home}/config.toml"
    if server:
        entry = {"command": server[0], "args": server[1:], "env_vars": _PASSED_ON}
        yield TomlTable(SERVER, path, entry, ["mcp_servers", "postbox"])
    for mailbox in mailboxes:
        yield TomlItem(SANDBOX, path, mailbox, ["sandbox_workspace_write", "writable_roots"])
    for event, job, matcher in _CODEX_EVENTS:
        # Codex warns at every start of a longer wait for SessionEnd.
        group = group_for("codex", job, 3 if event == "SessionEnd" else 10, matcher)
        yield Hook(HOOKS, f"{home}/hooks.json", group, ["hooks", event])


def _gemini(home: str, server: list[str], mailboxes: list[str]) -> Iterator[Part]:
    path = f"{home}/settings.json"
    if server:
        # The time-out is Gemini's usual one. Without it, `gemini mcp list` waits only 5 seconds.
        entry = {"command": server[0], "args": server[1:], "timeout": 600_000}
        yield JsonMember(SERVER, path, entry, ["mcpServers", "postbox"], comments=True)
    for mailbox in mailboxes:
        yield JsonItem(SANDBOX, path, mailbox, ["tools", "sandboxAllowedPaths"], comments=True)
    for event, job, matcher in _GEMINI_EVENTS:
        group = group_for("gemini", job, 10_000, matcher)
        group["hooks"][0]["name"] = f"postbox-{job}"
        yield Hook(HOOKS, path, group, ["hooks", event], comments=True)


def _location(variable: str, default: str) -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get(variable) or default))
