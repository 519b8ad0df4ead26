"""Check what a mailbox depends on: its folders, their hooks and Python."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from shlex import quote

from postbox.config.find import CONFIG_NAME
from postbox.desk import Desk
from postbox.errors import ConfigError
from postbox.model.names import display
from postbox.model.problems import WARNING, Problem, edit
from postbox.model.text import listed
from postbox.runtime import macos
from postbox.setup import clients, hook_lines
from postbox.setup.clients import claude
from postbox.setup.wire import members

_TIMEOUT_S = 20


def wire_command(folder: str, mailbox: str, flag: str = "") -> str:
    """The command changes to `folder` first, since `wire` also wires the current directory."""
    flags = f"--mailbox {quote(mailbox)} {flag}".rstrip()
    return f"(cd {quote(folder)} && postbox wire . {flags} --apply)"


def folder_problems(box: Desk) -> Iterator[Problem]:
    addresses: dict[str, list[str]] = {}
    for agent in box.agents():
        if agent.folder:
            addresses.setdefault(agent.folder, []).append(agent.address)
    sees_any = any(map(os.path.isdir, addresses))
    for folder, names in addresses.items():
        # In a container, or on another machine's backup, a folder is not gone but out of sight.
        if not (sees_any and os.path.isdir(os.path.dirname(folder))):
            continue
        member = members.examine(folder, box.directory)
        lost = [n for n in names if not (member.state == members.WIRED and member.answers_to(n))]
        if not lost:
            continue
        name = min(map(display, lost), key=len)
        why, fix = member.note, box.health().command_to_forget(lost)
        if member.state == members.NEW:
            why, fix = f"{folder} has no {CONFIG_NAME}", wire_command(folder, box.directory)
        elif member.state == members.BROKEN:
            fix = edit(os.path.join(folder, CONFIG_NAME))
        elif member.state == members.MISSING:
            why += ". If it was moved, run postbox doctor there instead"
        elif member.state == members.WIRED:
            why = f"{folder} no longer has that address"
        yield Problem(WARNING, f"nobody reads what is sent to {name}: {why}", fix)


def hook_problems(folders: Iterable[str], mailbox: str) -> Iterator[Problem]:
    for folder in dict.fromkeys(folders):
        path = claude.settings_path(folder)
        if not os.path.exists(path):
            continue
        try:
            settings = claude.ClaudeSettings(path)
            dead, lacking = settings.dead_hooks(), settings.lacking_hooks()
        except ConfigError as error:
            yield Problem(WARNING, error.cause, edit(path))
            continue
        fix = wire_command(folder, mailbox, "--with-hooks")
        if dead:
            yield Problem(WARNING, f"{path} runs a postbox that is gone, for {listed(dead)}", fix)
        elif lacking:
            yield Problem(WARNING, f"{path} has no hook for {listed(lacking)}", fix)


def permission_problems(folders: Iterable[str], mailbox: str) -> Iterator[Problem]:
    """An older version's `wire` allowed every verb but those that were guarded then."""
    setup = clients.known()["claude"]
    assert isinstance(setup, claude.ClaudeSetup)
    for folder in dict.fromkeys(folders):
        try:
            verbs = setup.unguarded(folder)
        except ConfigError:
            continue  # The checks of hooks and of clients name settings that cannot be read.
        if verbs:
            problem = f"Claude may run postbox {listed(verbs)} in {folder} without asking"
            yield Problem(WARNING, problem, wire_command(folder, mailbox, "--allow"))


def python_problems() -> Iterator[Problem]:
    if _hooks_find_python():
        return
    python = shutil.which("python3")
    found = f"{python} is older, or does not run" if python else "there is none on the PATH"
    fix = "xcode-select --install" if macos.is_macos() else "sudo apt install python3"
    beside = os.path.dirname(sys.executable)
    if os.path.exists(os.path.join(beside, "python3")):
        fix = f'export PATH={quote(beside)}:"$PATH"'
    yield Problem(WARNING, f"the plugin's hooks need python3, 3.9 or later, and {found}", fix)


def _hooks_find_python() -> bool:
    command = ["/bin/sh", "-c", '. "$0"; postbox_find_python', hook_lines.script()]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0
