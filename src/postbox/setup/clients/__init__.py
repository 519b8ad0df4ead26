"""What `setup` writes and `doctor` checks for each client. Module NAME has `NameSetup`."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from importlib import import_module

from postbox.config.clients import CLIENTS, Client
from postbox.model.problems import ERROR, Problem, edit
from postbox.setup import plugin
from postbox.setup.parts import Hook, Part, WholeFile

SKILL, SERVER, SANDBOX, HOOKS = "skill", "MCP server", "sandbox setting", "hooks"


class ClientSetup(ABC):
    settings_name = "settings.json"
    advice = ""
    """What the user must still do in the client after hooks are added."""
    instructions_file = ""
    """The client's instructions file in a project, unless that is AGENTS.md or CLAUDE.md."""

    def __init__(self, client: Client) -> None:
        self.client, self.settings = client, f"{self.home()}/{self.settings_name}"

    @abstractmethod
    def home(self) -> str:
        """The directory of the client's user-wide settings."""

    @abstractmethod
    def server(self, command: str, args: list[str]) -> Part:
        """The entry that makes the client start the MCP server."""

    @abstractmethod
    def sandbox(self, mailbox: str) -> Part:
        """The setting that lets the client's sandbox write to a mailbox."""

    @abstractmethod
    def hooks(self) -> Iterator[Hook]: ...

    @abstractmethod
    def problems(self, cwd: str) -> Iterator[Problem]:
        """Yield reasons why the client would not run its installed hooks. Raises ConfigError."""

    def sandbox_problems(self, cwd: str, mailbox: str) -> Iterator[Problem]:
        """Yield reasons why the sandbox stays closed that `setup` cannot mend. As `problems`."""
        return iter(())

    def other_hook_source(self, cwd: str) -> str:
        """Return what installed the hooks if `setup` did not: "plugin", "wire" or ""."""
        return ""

    def wants(self, server: list[str], mailboxes: list[str]) -> list[Part]:
        """The parts to install. Hooks are last, so having them implies having the rest."""
        skill = WholeFile(SKILL, f"{self.home()}/skills/postbox/SKILL.md", plugin.skill())
        servers = [self.server(server[0], server[1:])] if server else []
        return [skill, *servers, *map(self.sandbox, mailboxes), *self.hooks()]

    def problem(self, what: str, fix: str, level: str = ERROR) -> Problem:
        return Problem(level, f"{self.client.title} {what}", fix)

    def turned_off(self, path: str, key: str) -> Problem:
        return self.problem(f"has its hooks turned off by {key} in {path}", edit(path))


def known() -> dict[str, ClientSetup]:
    return {
        c.name: getattr(import_module(f".{c.name}", __name__), f"{c.name.capitalize()}Setup")(c)
        for c in CLIENTS
    }


def directory_from(variable: str, default: str) -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get(variable) or default))
