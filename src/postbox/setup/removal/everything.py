"""The steps of `postbox setup --remove-all`, in their order."""

from __future__ import annotations

import os
from shlex import join

from postbox.config.load import working_directory
from postbox.errors import StorageError, WrongState
from postbox.repository import worktrees
from postbox.runtime.files import cache_folder
from postbox.setup.install.ledger import SetupLedger
from postbox.setup.removal import claude_code, private_files, programs, repositories, settings
from postbox.setup.removal.finding import Whereabouts
from postbox.setup.removal.inventory import AGAIN, Inventory
from postbox.verbs.spec import Call, Result


def remove(call: Call, *, apply: bool) -> Result:
    """It does not use `call.box`, whose settings may be broken and whose due work would start."""
    cache = cache_folder()
    inventory, ledger = Inventory(apply), None
    found = Whereabouts(inventory, call.cwd or working_directory(), call.directory)
    with inventory.trying(private_files.directory()):
        found.add_from(ledger := SetupLedger())
    inventory.mailboxes = found.mailboxes
    if apply:
        _check_ready(cache, found)

    programs.list_services(inventory)
    # These go before the wiring, as opening a mailbox would start its links and schedules.
    private_files.remove(inventory)
    settings.unwire(inventory, found)
    if ledger:
        with inventory.trying(ledger.directory):
            settings.uninstall(inventory, ledger)
    private_files.list_the_rest(inventory)
    repositories.remove(inventory, found.wired)
    cached = {f"{cache}/sessions": "the hooks' notes", f"{cache}/python": "their Python's path"}
    for path, what in cached.items():
        inventory.delete(path, what)
    inventory.prune(cache)
    for mailbox in found.mailboxes:
        command = join(["rm", "-r", mailbox]) if mailbox in found.unmixed else ""
        inventory.leave(mailbox, "a mailbox, with its tasks and messages", command)
    claude_code.list_plugin(inventory, list(cached))
    programs.list_package(inventory)
    return inventory.result()


def _check_ready(cache: str, found: Whereabouts) -> None:
    """A sandbox lets a command write its own folder, and must not let it do a part unasked."""
    for path in (private_files.directory(), cache, worktrees.data_directory()):
        if os.path.isdir(path) and not os.access(path, os.W_OK):
            fix = f"Nothing was changed. Make it writable, or run outside the sandbox: {AGAIN}"
            raise StorageError(f"{path} cannot be written", fix)
    if found.has_worker or repositories.is_any_at_work():
        fix = "Nothing was changed. Stop it, and run this again; postbox status lists workers."
        raise WrongState("a worker is running", fix)
