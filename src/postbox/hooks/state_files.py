"""A session's state between hook runs. Losing it only costs time, or repeats a message."""

from __future__ import annotations

import os
import time

from postbox.config.clients import OTHER_CLIENTS, OUTER_THREAD, TAKEN_BY, client_sessions
from postbox.hooks import shell_state
from postbox.hooks.hook_input import PULSE_OF, HookInput
from postbox.pulse import Pulse
from postbox.runtime import files

PROBLEM, CLAIMED = "problem", "claimed"
WATCHER, WOKEN_FOR, WAKE_UPS, FAULT = "watcher", "rung", "wake-ups", "fault"
# Longer than a watcher may wait, because a watcher exits once its state file is gone.
_KEPT_NS = 30 * 86_400 * 10**9


def save_pulse(hook: HookInput, pulse: Pulse, activity_file: str = "") -> None:
    """While the pulse is quiet this event is skipped, and only truncates `activity_file`."""
    due_ns = max(pulse.taken_ms, pulse.wake_ms) * 1_000_000
    write(hook, PULSE_OF[hook.event], shell_state.packed(pulse, activity_file), due_ns)
    shell_state.renew(hook, pulse, activity_file)


def write(hook: HookInput, name: str, content: bytes, time_ns: int | None = None) -> None:
    try:
        replace(hook, name, content, time_ns)
    except OSError:
        forget(hook, name)


def replace(hook: HookInput, name: str, content: bytes, time_ns: int | None = None) -> None:
    """Like `write`, but raises OSError. Use it for state that must not be lost."""
    files.replace(hook.state_path(name), hook.heading() + content + b"\n", time_ns=time_ns)


def take(hook: HookInput, name: str) -> bytes | None:
    """Read a state file, and delete it."""
    if (content := hook.read_state(name)) is not None:
        forget(hook, name)
    return content


def forget(hook: HookInput, name: str) -> None:
    try:
        files.remove(hook.state_path(name))
    except OSError:
        pass


def forget_pulses(hook: HookInput) -> None:
    for name in set(PULSE_OF.values()):
        forget(hook, name)
        shell_state.forget(hook, name)


def tell_shell(hook: HookInput) -> None:
    """Export which session names are this session's, in a file read before each shell command."""
    exports = {OUTER_THREAD: "\t".join(client_sessions(OTHER_CLIENTS))}
    if hook.session and hook.session != hook.client_session:
        exports[TAKEN_BY] = f"{hook.client_session}/{hook.session}"
    if (path := os.environ.get("CLAUDE_ENV_FILE")) and any(exports.values()):
        import shlex

        lines = [f"export {key}={shlex.quote(value)}\n" for key, value in exports.items() if value]
        with open(path, "ab") as file:
            file.write(os.fsencode("".join(lines)))


def prune(hook: HookInput) -> None:
    """Remove old state files, such as those of sessions that ended without a SessionEnd."""
    directory = os.path.dirname(hook.state_path(""))
    try:
        for name in os.listdir(directory):
            if os.lstat(f"{directory}/{name}").st_mtime_ns < time.time_ns() - _KEPT_NS:
                files.remove(f"{directory}/{name}")
    except OSError:
        pass
