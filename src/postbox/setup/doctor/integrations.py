"""Check that each client will receive news, judging by its own files and not by the ledger."""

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
from postbox.setup import clients, edits, hook_entries, hook_lines, server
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
    """What installed the client's hooks: "setup", "plugin", "wire", or "" for nothing."""
    problems: list[Problem] = field(default_factory=list)

    @property
    def receiving(self) -> bool:
        return bool(self.through) and all(problem.level != ERROR for problem in self.problems)


def sandbox_root(mailbox: str) -> str | None:
    """Return None for a non-mailbox: a cloned .postbox.toml must not open a sandbox to it."""
    path = os.path.realpath(mailbox)
    return path if choosing.is_mailbox(path) else None


def path_fix() -> str:
    beside = own_command()[-1] if sys.flags.no_site else sys.executable
    return f'export PATH={quote(os.path.dirname(beside))}:"$PATH"'


def examine(cwd: str, mailbox: str | None) -> list[Integration]:
    """Check each client that is installed, or that `setup` was run for."""
    asked, root = SetupLedger().owners, mailbox and sandbox_root(mailbox)
    return [
        _examine_client(setup, cwd, [root] if root else [], was_asked=name in asked)
        for name, setup in clients.known().items()
        if name in asked or os.path.isdir(setup.home()) or shutil.which(name)
    ]


def _examine_client(
    setup: ClientSetup, cwd: str, mailboxes: list[str], *, was_asked: bool
) -> Integration:
    found, rerun = Integration(setup.client, ""), f"postbox setup --{setup.client.name}"
    try:
        if was_asked or any(hook.equivalents(_text(hook)) for hook in setup.hooks()):
            found.through = "setup"
            found.problems += _missing_parts(setup, mailboxes, rerun)
        else:
            found.through = setup.other_hook_source(cwd)
        if found.through:
            found.problems += setup.problems(cwd)
            found.problems += (p for box in mailboxes for p in setup.sandbox_problems(cwd, box))
        else:
            found.problems.append(setup.problem("is not set up", rerun, WARNING))
    except ConfigError as error:
        what = f"has settings that cannot be read: {error.cause}"
        found.problems.append(setup.problem(what, f"{rerun} --dry-run"))
    return found


def _missing_parts(setup: ClientSetup, mailboxes: list[str], rerun: str) -> Iterator[Problem]:
    lacking = {}
    for part in setup.wants(["postbox"], mailboxes):
        if isinstance(part, Hook):
            hooks = part.equivalents(_text(part))
            if not hooks and hook_entries.job_of(part.command) in hook_lines.LATER_EVENTS:
                lacking[f"hook for {part.keys[-1]}"] = part.path
            elif all(hook_entries.is_dead(hook["command"]) for hook in hooks):
                lacking[HOOKS] = part.path
        elif not part.is_in(_text(part)):
            lacking[part.label] = part.path
        elif part.label == SERVER and (words := _command(part)) and not server.answers(words):
            what = f"has an MCP server in {part.path} that does not start"
            yield setup.problem(what, _with_extra(rerun), WARNING)
    for label, path in lacking.items():
        fix = _with_extra(rerun) if label == SERVER else rerun
        what, level = ("working hooks", ERROR) if label == HOOKS else (label, WARNING)
        yield setup.problem(f"has no {what} in {path}", fix, level)
    if not shutil.which("postbox"):
        yield setup.problem("cannot run postbox, which is not on the PATH", path_fix(), WARNING)


def _with_extra(command: str) -> str:
    return command if server.command() else f"{extras.install_command('mcp')} && {command}"


def _text(part: Part) -> str:
    return edits.read(part.path) or ""


def _command(part: Part) -> list[str]:
    """Return the MCP server's command line, or an empty list if it is reached by URL."""
    if isinstance(part, TomlTable):
        file: TomlText | JsonFile = TomlText(part.path, _text(part))
    else:
        file = JsonFile(part.path, comments=part.comments)
    command, args = file.get(*part.keys, "command"), file.get(*part.keys, "args")
    return list(map(str, [command, *(args if isinstance(args, list) else ())])) if command else []
