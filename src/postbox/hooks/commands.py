"""The plugin's slash commands, by name."""

from __future__ import annotations

from postbox.hooks.hook_input import HookInput

COMMANDS = (
    *("send", "plan", "inbox", "claim", "report", "status"),
    *("wire", "reply", "who", "show", "review", "cancel"),
)


def is_typed_command(hook: HookInput) -> bool:
    """Whether the prompt is one of them. Most end with no turn, and its news would then be lost."""
    if hook.event != "UserPromptSubmit":
        return False
    first, *_ = hook.text("prompt").split(None, 1) or [""]
    return first in [f"/postbox:{name}" for name in COMMANDS]
