"""The handler of `postbox setup`."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress

from postbox.config.load import working_directory
from postbox.errors import ConfigError, StorageError, UsageError
from postbox.model.text import one_line
from postbox.runtime import extras
from postbox.setup import clients, server
from postbox.setup.doctor import integrations
from postbox.setup.install import blocks, completion_scripts, installing
from postbox.setup.install.ledger import SetupLedger
from postbox.setup.install.report import SetupReport
from postbox.setup.parts import Block, Part
from postbox.setup.removal import everything
from postbox.verbs.spec import Call, Result


def setup(
    call: Call,
    *,
    project: bool,
    shell: str | None,
    dry_run: bool,
    uninstall: bool,
    remove_all: bool,
    apply: bool,
    **flags: bool,
) -> Result:
    """`flags` has one switch for each client."""
    if remove_all:
        if project or shell is not None or any(flags.values()):
            fix = "To remove only that part, give --uninstall in its place."
            raise UsageError("--remove-all cannot be limited to a client, project or shell", fix)
        if apply and dry_run:
            raise UsageError("--dry-run and --apply contradict each other", "Drop one.")
        return everything.remove(call, apply=apply)
    if apply:
        fix = "Add --remove-all to take postbox off this machine, or else drop --apply."
        raise UsageError("--apply is for --remove-all; the rest of setup acts at once", fix)
    known = clients.known()
    chosen = {name: client for name, client in known.items() if flags[name]}
    wanted: dict[str, list[Part]] = {}
    if project:
        folder = os.path.realpath(call.cwd or working_directory())
        files = [
            file
            for name, client in known.items()
            if (file := client.instructions_file)
            and (name in chosen or uninstall or _has_block(folder, file))
        ]
        wanted[f"project:{folder}"] = blocks.for_project(folder, files)
    if shell is not None:
        shell = os.path.basename(shell).lower()  # Accept a path, such as "$SHELL".
        script = completion_scripts.script(shell)
        wanted[f"completion:{shell}"] = blocks.for_completion(shell, script)
    if not (chosen or wanted or uninstall):
        fix = f"Give --{', --'.join(known)}, --project or --completion SHELL."
        raise UsageError("setup needs to be told what to set up", fix)
    ledger = SetupLedger()
    report = SetupReport(ledger.directory, dry_run=dry_run, uninstall=uninstall)
    try:
        if uninstall:
            for owner in [*chosen, *wanted] or list(ledger.owners):
                marked: list[Part] = [p for p in wanted.get(owner, ()) if isinstance(p, Block)]
                report.add(owner, installing.uninstall(ledger, owner, marked, save=not dry_run))
        else:
            wanted = {**_for_clients(call, chosen, ledger, report), **wanted}
            for owner, parts in wanted.items():
                report.add(owner, installing.install(ledger, owner, parts, save=not dry_run))
    except OSError as error:
        cause = f"setup cannot keep its backups in {ledger.directory} ({error.strerror})"
        raise StorageError(cause, "Make that writable, or run this outside the sandbox.") from None
    return report.result()


def _for_clients(
    call: Call, chosen: dict[str, clients.ClientSetup], ledger: SetupLedger, report: SetupReport
) -> dict[str, list[Part]]:
    if not chosen:
        return {}
    mailbox, command = integrations.sandbox_root(call.box.directory), server.command()
    if not mailbox:
        report.notes.append(
            "This folder has no mailbox, so no sandbox was opened for one. "
            "Run this again in a wired folder."
        )
    if not command:
        install = extras.install_command("mcp")
        report.notes.append(f"The MCP server needs the mcp extra. Run {install}, then this again.")
    if not shutil.which("postbox"):
        export = integrations.path_fix()
        report.notes.append(f"Agents need postbox on the PATH. In your shell's profile: {export}")
    wanted = {}
    for name, client in chosen.items():
        earlier = [p for entry in ledger.owners.get(name, {}).values() for p in entry.parts]
        mailboxes = [part.value for part in earlier if part.label == clients.SANDBOX]
        mailboxes += [mailbox] if mailbox and mailbox not in mailboxes else []
        # Without the `mcp` extra, keep the server entry that an earlier run added.
        kept = [part for part in earlier if part.label == clients.SERVER and not command]
        wanted[name] = kept + client.wants(command, mailboxes)
        with suppress(ConfigError):  # The user's own file is reported when it is edited.
            for found in client.sandbox_problems(call.box.config.cwd, mailbox) if mailbox else ():
                report.notes.append(one_line(f"{found.problem}. To do that: {found.fix}", 2000))
    return wanted


def _has_block(folder: str, name: str) -> bool:
    return os.path.join(folder, name) in SetupLedger().owners.get(f"project:{folder}", ())
