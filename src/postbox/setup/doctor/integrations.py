"""Will each client hear of news? Answered from the client's own files, not from the ledger."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from shlex import quote

from postbox.config.clients import Client
from postbox.errors import ConfigError
from postbox.model.problems import ERROR, WARNING, Problem
from postbox.runtime import extras
from postbox.runtime.launch import own_command
from postbox.setup import clients, edits, hook_entries, server
from postbox.setup.clients import HOOKS, SERVER, ClientSetup
from postbox.setup.edits import JsonFile
from postbox.setup.install.ledger import SetupLedger
from postbox.setup.parts import Hook, Part, TomlTable
from postbox.setup.toml_text import TomlText
from postbox.setup.wire import choosing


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
    asked, root = SetupLedger().owners, mailbox and sandbox_root(mailbox)
    return [
        _examine_client(setup, cwd, [root] if root else [], was_asked=name in asked)
        for name, setup in clients.known().items()
        if name in asked or os.path.isdir(setup.home()) or shutil.which(name)
    ]


def _examine_client(
    setup: ClientSetup, cwd: str, mailboxes: list[str], *, was_asked: bool
) -> Integration:
    found, again = Integration(setup.client, ""), f"postbox setup --{setup.client.name}"
    try:
        if was_asked or any(hook.likes(_text(hook)) for hook in setup.hooks()):
            found.through = "setup"
            found.problems += _missing_parts(setup, mailboxes, again)
        else:
            found.through = setup.other_hook_source(cwd)
        if found.through:
            found.problems += setup.problems(cwd)
        else:
            found.problems.append(setup.problem("is not set up", again, WARNING))
    except ConfigError as error:
        what = f"has settings that cannot be read: {error.cause}"
        found.problems.append(setup.problem(what, f"{again} --dry-run"))
    return found


def _missing_parts(setup: ClientSetup, mailboxes: list[str], again: str) -> Iterator[Problem]:
    lacking = {}
    for part in setup.wants(["postbox"], mailboxes):
        if isinstance(part, Hook):
            if all(hook_entries.is_dead(hook["command"]) for hook in part.likes(_text(part))):
                lacking[HOOKS] = part.path
        elif not part.is_in(_text(part)):
            lacking[part.label] = part.path
        elif part.label == SERVER and (words := _command(part)) and not server.answers(words):
            what = f"has an MCP server in {part.path} that does not start"
            yield setup.problem(what, _with_extra(again), WARNING)
    for label, path in lacking.items():
        fix = _with_extra(again) if label == SERVER else again
        what, level = ("working hooks", ERROR) if label == HOOKS else (label, WARNING)
        yield setup.problem(f"has no {what} in {path}", fix, level)
    if not shutil.which("postbox"):
        yield setup.problem("cannot run postbox, which is not on the PATH", path_fix(), WARNING)


def _with_extra(command: str) -> str:
    return command if server.command() else f"{extras.install_command('mcp')} && {command}"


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
