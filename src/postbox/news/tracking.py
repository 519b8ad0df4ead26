"""Record an interactive session's process and state, and log the changes that matter to others."""

from __future__ import annotations

from postbox.model.activity import DIALOG, IDLE, WORKING
from postbox.store import audit, clients, stamps
from postbox.tasks import leases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.runtime.client_process import ClientProcess


def mark(context: Context, owner: str, process: ClientProcess, name: str) -> str:
    """Record that a hook ran. Returns the file that says so."""
    store = context.store
    if clients.record(store, owner, process):
        clients.forget_others(store, owner, process)
    clients.mark(store, owner, name)
    return clients.mark_path(store, owner, name)


def log(context: Context, owner: str, process: ClientProcess, state: str) -> None:
    """Log each dialog, each stop with a claim, and what ends either. Other turns are no news."""
    store, last = context.store, clients.last_logged(context.store, owner)
    if state == WORKING and last not in (DIALOG, IDLE):
        return
    held = leases.held_by(context, owner)
    if state == IDLE and not (last == DIALOG or (held and last != IDLE)):
        return
    facts = {
        "id": held[0].id if held else "",
        "folder": context.config.cwd,
        "pane": process.pane,
        "terminal": process.terminal,
    }
    address = context.identities_of(owner)[0]
    audit.record(store, state, owner, address, **{key: v for key, v in facts.items() if v})
    clients.set_logged(store, owner, state)
    if state != WORKING:  # The next hook must not be skipped, since it logs the end of this.
        stamps.touch(store, [stamps.of_session(owner)])
    context.start_due_work()
