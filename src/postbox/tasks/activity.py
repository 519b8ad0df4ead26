"""Find out what interactive sessions are doing, from their hooks and from the client itself."""

from __future__ import annotations

from postbox.model import notices
from postbox.model.activity import DIALOG, IDLE, WORKING, Activity
from postbox.model.times import SECOND
from postbox.store import clients, presence
from postbox.store.layout import CLIENTS
from postbox.tasks import leases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.context.context import Context
    from postbox.model.notices import Notice
    from postbox.model.task import Task
    from postbox.pulse import Pulse
    from postbox.runtime.client_process import ClientProcess
    from postbox.store.layout import Store
    from postbox.store.presence import Session

_STATE_AFTER = {
    clients.PROMPT: WORKING,
    clients.TOOL: WORKING,
    clients.DIALOG: DIALOG,
    clients.STOP: IDLE,
}
# Claude Code says `shell` when its turn is over but a background command still runs.
_CLAUDE_STATES = {"busy": WORKING, "waiting": DIALOG, "idle": IDLE, "shell": IDLE}
# It says this of a menu that the person opened, such as /config, which holds up no work.
_OWN_MENU = "dialog open"
_UNEXPECTED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
_MAX_STATUS_BYTES = 1 << 16
# No file changes when a process is killed, so a session that needs you is looked at this often.
_RECHECK_MS = 10 * SECOND


def of_session(store: Store, session: str) -> Activity | None:
    """None unless it is an interactive session that may still run."""
    process = clients.read(store, session)
    if not process or process.has_ended():
        return None
    marks = {name: clients.marked_ms(store, session, name) for name in clients.MARKS}
    row = process.row()
    state, since_ms = (row and _from_client(store, process)) or _from_marks(marks)
    if row and row.is_stopped and state == WORKING:  # It was suspended in mid-turn, as by Ctrl-Z.
        state, since_ms = IDLE, max(marks.values())
    return Activity(state, since_ms, process.pane, process.terminal) if since_ms else None


def described(store: Store, sessions: list[Session]) -> list[Session]:
    for session in sessions:
        session.activity = of_session(store, session.id)
    return sessions


def interactive_sessions(store: Store) -> list[Session]:
    if not store.disk.exists(store.path(CLIENTS)):
        return []
    return [each for each in described(store, presence.open_anywhere(store)) if each.activity]


def waiting_for_a_person(
    context: Context, sessions: list[Session], among: list[Task] | None
) -> Iterator[tuple[Session, Activity, list[Task]]]:
    """Each session at a dialog, or idle with a claim, and its claims that are `among` the tasks."""
    for session in sessions:
        if (doing := session.activity) and doing.state != WORKING:
            held = leases.held_by(context, session.id) if among is None else among
            held = [task for task in held if task.holder == session.id]
            if held or doing.state == DIALOG:
                yield session, doing, held


def waiting_notices(
    context: Context, sessions: list[Session], among: list[Task] | None
) -> list[Notice]:
    """One for each session at a dialog, and each claim of an idle one that is `among` the tasks."""
    found, now_ms = [], context.now_ms()
    for session, doing, held in waiting_for_a_person(context, sessions, among):
        if doing.state == DIALOG:
            task = held[0] if held else None
            found.append(notices.of_dialog(session.address, session.folder, doing, task, now_ms))
        else:
            found += [notices.of_idle_claim(task, session.folder, doing, now_ms) for task in held]
    return sorted(found, key=lambda notice: notice.kind != notices.WAITING)


def watch(context: Context, pulse: Pulse) -> None:
    """Record in `pulse` what reveals a change in any session's state. Call it before reading."""
    store = context.store
    pulse.watch(store.path(CLIENTS))
    for session in presence.open_anywhere(store):
        if not (process := clients.read(store, session.id)):
            continue
        if process.status_file:
            pulse.watch(process.status_file)
        for name in (clients.PROMPT, clients.DIALOG, clients.STOP):
            pulse.watch(clients.mark_path(store, session.id, name))
        activity = of_session(store, session.id)
        if activity and activity.state != WORKING:
            # Only now does a tool call change the state.
            pulse.watch(clients.mark_path(store, session.id, clients.TOOL))
            if activity.state == DIALOG or leases.held_by(context, session.id):
                pulse.wake_at(pulse.taken_ms + _RECHECK_MS)


def _from_client(store: Store, process: ClientProcess) -> tuple[str, int] | None:
    """No hook runs when a dialog is answered or a turn is interrupted, but this file changes.

    Its format is Claude Code's own and may change, so anything unexpected leaves it to the marks.
    """
    if not process.status_file:
        return None
    import json

    try:
        said = json.loads(store.disk.read(process.status_file, _MAX_STATUS_BYTES))
        state = IDLE if said.get("waitingFor") == _OWN_MENU else _CLAUDE_STATES[said["status"]]
        since_ms, is_its_own = said["statusUpdatedAt"], said["pid"] == process.pid
        return (state, min(int(since_ms), store.clock.now_ms())) if is_its_own else None
    except (OSError, *_UNEXPECTED):
        return None


def _from_marks(marks: dict[str, int]) -> tuple[str, int]:
    last = max(reversed(marks), key=marks.__getitem__)
    began_with_prompt = last == clients.TOOL and marks[clients.PROMPT] > marks[clients.STOP]
    return _STATE_AFTER[last], marks[clients.PROMPT if began_with_prompt else last]
