"""Will each client hear of news? Answered from the client's own files, not from the ledger."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from shlex import quote

from postbox.config import find
from postbox.errors import ConfigError
from postbox.runtime import extras
from postbox.runtime.launch import own_command
from postbox.setup import claude, clients, edits, hook_entries, server
from postbox.setup.clients import HOOKS, SERVER, Client
from postbox.setup.edits import JsonFile
from postbox.setup.install.ledger import SetupLedger
from postbox.setup.parts import Hook, Part, TomlTable
from postbox.setup.toml_text import TomlText
from postbox.setup.wire import choosing
from postbox.store.health import ERROR, WARNING, Problem, edit


@dataclass
class Integration:
    client: Client
    through: str
    """What brings the client its hooks: setup, plugin or wire. Empty if nothing does."""
    problems: list[Problem] = field(default_factory=list)

    @property
    def receiving(self) -> bool:
        return bool(self.through) and all(problem.level != ERROR for problem in self.problems)


def sandbox_root(mailbox: str) -> str | None:
    """Only a real mailbox: a cloned .postbox.toml must not open a sandbox to just any folder."""
    path = os.path.realpath(mailbox)
    return path if choosing.is_mailbox(path) else None


def path_fix() -> str:
    beside = own_command()[-1] if sys.flags.no_site else sys.executable
    return f'export PATH={quote(os.path.dirname(beside))}:"$PATH"'


def examine(cwd: str, mailbox: str | None) -> list[Integration]:
    """The clients that are installed, or that `setup` was asked for."""
    found, asked = [], SetupLedger().owners
    mailbox = mailbox and sandbox_root(mailbox)
    for name, client in clients.known().items():
        if name in asked or os.path.isdir(client.home) or shutil.which(name):
            found.append(_Check(client, cwd, mailbox).run(was_asked=name in asked))
    return found


class _Check:
    def __init__(self, client: Client, cwd: str, mailbox: str | None) -> None:
        self._client, self._cwd = client, cwd
        self._again = f"postbox setup --{client.name}"
        self._parts = client.wants(["postbox"], [mailbox] if mailbox else [])
        self._hooks = [part for part in self._parts if isinstance(part, Hook)]

    def run(self, *, was_asked: bool) -> Integration:
        found = Integration(self._client, "")
        try:
            if was_asked or any(hook.likes(_text(hook)) for hook in self._hooks):
                found.through = "setup"
                found.problems += self._of_setup()
            elif self._client.name == "claude":
                found.through = self._claudes_other_way()
            if found.through:
                found.problems += getattr(self, f"_of_{self._client.name}")()
            else:
                found.problems.append(self._problem(WARNING, "is not set up", self._again))
        except ConfigError as error:
            problem = f"has settings that cannot be read: {error.cause}"
            found.problems.append(self._problem(ERROR, problem, f"{self._again} --dry-run"))
        return found

    def _of_setup(self) -> Iterator[Problem]:
        lacking = {}
        for part in self._parts:
            if isinstance(part, Hook):
                if all(hook_entries.is_dead(hook["command"]) for hook in part.likes(_text(part))):
                    lacking[HOOKS] = part.path
            elif not part.is_in(_text(part)):
                lacking[part.label] = part.path
            elif part.label == SERVER and (words := _command(part)) and not server.answers(words):
                problem = f"has an MCP server in {part.path} that does not start"
                yield self._problem(WARNING, problem, self._with_extra())
        for label, path in lacking.items():
            fix = self._with_extra() if label == SERVER else self._again
            what = "working hooks" if label == HOOKS else label
            yield self._problem(
                ERROR if label == HOOKS else WARNING, f"has no {what} in {path}", fix
            )
        if not shutil.which("postbox"):
            yield self._problem(WARNING, "cannot run postbox, which is not on the PATH", path_fix())

    def _claudes_other_way(self) -> str:
        files = self._claudes_settings()
        plugins = {
            k: v for file in files for k, v in file.container(["enabledPlugins"], dict).items()
        }
        if any(name.startswith("postbox@") and enabled for name, enabled in plugins.items()):
            return "plugin"
        groups = (group for file in files for group in file.container(self._hooks[0].keys, list))
        alive = (not hook_entries.is_dead(h["command"]) for h in hook_entries.ours(list(groups)))
        return "wire" if any(alive) else ""

    def _claudes_settings(self) -> list[JsonFile]:
        """A later one beats an earlier one."""
        project = claude.settings_path(self._cwd)
        local = project.removesuffix("json") + "local.json"
        return [JsonFile(path) for path in (self._hooks[0].path, project, local)]

    def _of_claude(self) -> Iterator[Problem]:
        deciding = [file for file in self._claudes_settings() if "disableAllHooks" in file.values]
        if deciding and deciding[-1].values["disableAllHooks"]:
            yield self._turned_off(deciding[-1].path, "disableAllHooks")

    def _of_codex(self) -> Iterator[Problem]:
        path = f"{self._client.home}/config.toml"
        config = TomlText(path, edits.read(path) or "")
        if config.get("features", "hooks") is False:
            yield self._turned_off(path, "features.hooks")
        for keys in (keys for hook in self._hooks for keys in _approvals(hook)):
            if not config.get(*keys, "trusted_hash") or config.get(*keys, "enabled") is False:
                yield self._problem(
                    ERROR, "has hooks that you have not approved", "codex  # then /hooks"
                )
                return

    def _of_gemini(self) -> Iterator[Problem]:
        settings = JsonFile(self._hooks[0].path, comments=True)
        if settings.get("hooksConfig", "enabled") is False:
            yield self._turned_off(settings.path, "hooksConfig.enabled")
        if settings.get("security", "folderTrust", "enabled") is False:
            return
        rules = JsonFile(f"{self._client.home}/trustedFolders.json", comments=True).values
        trust = {
            os.path.realpath(os.path.dirname(path) if rule == "TRUST_PARENT" else path): rule
            for path, rule in rules.items()
        }
        nearest = next((trust[f] for f in find.ancestors(self._cwd) if f in trust), None)
        if nearest not in ("TRUST_FOLDER", "TRUST_PARENT"):
            fix = "gemini  # then /permissions trust"
            yield self._problem(ERROR, f"does not trust {self._cwd}", fix)

    def _with_extra(self) -> str:
        return (
            self._again if server.command() else f"{extras.install_command('mcp')} && {self._again}"
        )

    def _turned_off(self, path: str, key: str) -> Problem:
        return self._problem(ERROR, f"has its hooks turned off by {key} in {path}", edit(path))

    def _problem(self, level: str, what: str, fix: str) -> Problem:
        return Problem(level, f"{self._client.title} {what}", fix)


def _text(part: Part) -> str:
    return edits.read(part.path) or ""


def _command(part: Part) -> list[str]:
    """Empty for a server that is reached by its URL."""
    file = (
        TomlText(part.path, _text(part))
        if isinstance(part, TomlTable)
        else JsonFile(part.path, comments=part.comments)
    )
    command, args = file.get(*part.keys, "command"), file.get(*part.keys, "args")
    return list(map(str, [command, *(args if isinstance(args, list) else ())])) if command else []


def _approvals(hook: Hook) -> Iterator[tuple[str, ...]]:
    """Where Codex records that the person has approved this hook: by file, event and position."""
    event = re.sub(r"\B(?=[A-Z])", "_", hook.keys[-1]).lower()
    home, name = os.path.split(hook.path)
    path = os.path.join(os.path.realpath(home), name) if os.environ.get("CODEX_HOME") else hook.path
    for index, group in enumerate(JsonFile(hook.path).container(hook.keys, list)):
        for ours in hook_entries.ours([group]):
            yield "hooks", "state", f"{path}:{event}:{index}:{group['hooks'].index(ours)}"
