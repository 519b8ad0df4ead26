"""The fast path: exit at once if a hook has nothing to do, though hooks/hook.sh could not tell.

It uses only `os`, and reads nothing in the mailbox but file times.
"""

from __future__ import annotations

import os
import time

from postbox.hooks import shell_state
from postbox.hooks.hook_input import PULSE_OF, HookInput


def receive(event: str) -> HookInput:
    pieces = []
    try:
        while not os.isatty(0) and (piece := os.read(0, 1 << 16)):
            pieces.append(piece)
    except OSError:
        pass  # Without its input, a hook still knows its folder and session from the environment.
    return HookInput(event, b"".join(pieces))


def is_idle(hook: HookInput) -> bool:
    """Whether the hook has nothing to do. When in doubt, returns False."""
    if hook.event in PULSE_OF and hook.event != "SessionStart":
        if saved := hook.read_state(PULSE_OF[hook.event]):
            return _skips(hook, saved)
    # A command run by `postbox work` has one task, and must not mark the folder's news as seen.
    if "POSTBOX_TASK" in os.environ and hook.event != "PreToolUse":
        return True
    return not takes_part(os.path.realpath(hook.folder))


def _skips(hook: HookInput, saved: bytes) -> bool:
    try:
        pulse, activity_file = shell_state.unpacked(saved)
        if not pulse.is_quiet(time.time_ns() // 1_000_000):
            return False
        if activity_file:
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK
            os.close(os.open(activity_file, flags, 0o666))
    except (OSError, ValueError):
        return False
    shell_state.renew(hook, pulse, activity_file)
    return True


def takes_part(folder: str) -> bool:
    """Whether the folder uses postbox. A parent's mailbox is not enough: it may be excluded."""
    from postbox.config import find

    if os.environ.get("POSTBOX_DIR") or find.find_config(folder):
        return True
    return find.find_unconfigured_mailbox(folder) == os.path.join(folder, find.DEFAULT_MAILBOX)
