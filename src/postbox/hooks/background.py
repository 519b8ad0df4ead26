"""What the hooks that outlive their event share: the leave that they need, and their waiting."""

from __future__ import annotations

import os
import select
import time

from postbox.config.find import CONFIG_NAME, in_main_checkout
from postbox.config.load import load_config
from postbox.config.settings import Config
from postbox.config.wake_permission import TEAMS, WAKE, WakePermission
from postbox.errors import PostboxError
from postbox.hooks import state_files
from postbox.hooks.hook_input import HookInput
from postbox.pulse import Pulse

_TICK_S = 0.15


class StopWaiting(Exception):
    """There is nobody, or no leave, to go on for."""


class HookContext:
    """Where a background hook stands: its client, its folder's settings and the person's leave."""

    def __init__(self, hook: HookInput, config: Config, kind: str) -> None:
        self.hook, self.config, self._kind = hook, config, kind
        pid = os.environ.get("CLAUDE_PID", "")
        self._client = int(pid) if pid.isdecimal() else 0

    def fresh_pulse(self) -> Pulse:
        """Raises Dismissed if the folder has lost its leave, or has left the mailbox."""
        pulse, config = Pulse(_now_ms()), self.config
        pulse.watch(WakePermission.path_for(config.directory))
        pulse.watch(os.path.join(config.folder, CONFIG_NAME))
        has_leave = in_main_checkout(config.folder) in WakePermission(config.directory).folders(
            self._kind
        )
        if not has_leave or load_config(self.hook.folder).directory != config.directory:
            raise StopWaiting
        return pulse

    def pause(self, seconds: float = _TICK_S) -> None:
        """Raises Dismissed if the client is gone: its process, or its end of our stderr."""
        stderr = select.poll()
        stderr.register(2, 0)
        if stderr.poll(seconds * 1000):
            raise StopWaiting
        try:
            os.kill(self._client, 0)
        except OSError:
            raise StopWaiting from None


def unheard(warning: str) -> None:
    """The prompt's hook meets the same trouble, and has someone to tell."""


def is_quiet(pulse: Pulse) -> bool:
    return pulse.is_quiet(_now_ms())


def run(hook: HookInput) -> int:
    """The exit code. The client shows nothing that this prints, so the next prompt says a fault."""
    try:
        post = HookContext(hook, load_config(hook.folder), WAKE if hook.event == "Wake" else TEAMS)
        post.fresh_pulse()
        if hook.event == "Wake":
            from postbox.hooks.waking import watch

            return watch(post)
        from postbox.hooks.teammates import forward

        forward(post)
    except StopWaiting:
        pass
    except Exception as error:
        what = "waking" if hook.event == "Wake" else "the teams bridge"
        cause = error if isinstance(error, PostboxError) else f"{type(error).__name__}: {error}"
        state_files.write(hook, state_files.FAULT, os.fsencode(f"{what} stopped: {cause}"))
        state_files.forget_pulses(hook)
    return 0


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
