"""Leave at once when a hook has nothing to do. It only reads, and with `os` alone."""

from __future__ import annotations

import os
import time

from postbox.hooks.hook_input import PULSE_OF, HookInput
from postbox.pulse import Pulse


def receive(event: str) -> HookInput:
    pieces = []
    try:
        while not os.isatty(0) and (piece := os.read(0, 1 << 16)):
            pieces.append(piece)
    except OSError:
        pass  # Without its input, a hook still knows its folder and session from the environment.
    return HookInput(event, b"".join(pieces))


def is_idle(hook: HookInput) -> bool:
    """In any doubt, False."""
    if hook.event in PULSE_OF and hook.event != "SessionStart":
        if note := hook.read_state(PULSE_OF[hook.event]):
            try:
                return Pulse.from_bytes(note).is_quiet(time.time_ns() // 1_000_000)
            except ValueError:
                return False
    # A worker's command has its one task, and must not use up the folder's news.
    if "POSTBOX_TASK" in os.environ and hook.event != "PreToolUse":
        return True
    return not _takes_part(os.path.realpath(hook.folder))


def _takes_part(folder: str) -> bool:
    """A mailbox further up is not enough: it lies above the folders that were left out, too."""
    from postbox.config import find

    if os.environ.get("POSTBOX_DIR") or find.find_config(folder):
        return True
    return find.find_unconfigured_mailbox(folder) == os.path.join(folder, find.DEFAULT_MAILBOX)
