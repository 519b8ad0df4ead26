"""When a hook is installed twice (by the plugin and in the settings), only one copy speaks.

Receipts already keep news from being shown twice. This covers reminders, warnings and problems.
"""

from __future__ import annotations

import os
import time
import zlib

from postbox.hooks.hook_input import HookInput
from postbox.model.notices import HOLDING, RESERVED, Notice
from postbox.runtime import files

# A hook's time limit. An older marker file must come from an earlier event.
_SAME_EVENT_NS = 10 * 10**9


def without_duplicates(hook: HookInput, notices: list[Notice]) -> list[Notice]:
    return [n for n in notices if n.kind not in (HOLDING, RESERVED) or is_first(hook, n.kind)]


def is_first(hook: HookInput, subject: str) -> bool:
    key = zlib.crc32(hook.payload + subject.encode(errors="replace"))
    path = hook.state_path(f"said-{key:08x}")
    speaker = os.fsencode(f"{os.environ.get('CLAUDE_PLUGIN_ROOT', '')}\0{__file__}")
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        try:
            files.create(path, speaker)
        except FileExistsError:
            is_recent = time.time_ns() - os.lstat(path).st_mtime_ns < _SAME_EVENT_NS
            with open(path, "rb") as file:
                if is_recent and file.read() != speaker:
                    return False
            files.replace(path, speaker)
    except OSError:
        pass  # Saying it twice is better than not saying it.
    return True
