"""Shared by the hooks that keep running after their event: the permission check, and waiting."""

from __future__ import annotations

import os
import time

from postbox.config.find import CONFIG_NAME, in_main_checkout
from postbox.config.load import load_config
from postbox.config.private import Private
from postbox.config.settings import Config
from postbox.config.wake_permission import TEAMS, WAKE, WakePermission
from postbox.errors import PostboxError
from postbox.hooks import state_files
from postbox.hooks.hook_input import HookInput
from postbox.pulse import Pulse
from postbox.runtime import macos

_TICK_S = 0.15


class StopWaiting(Exception):
    """The hook should exit: its client is gone, its permission was withdrawn or it was replaced."""


class HookContext:
    """A background hook's client process, its folder's settings and the permission it needs."""

    def __init__(self, hook: HookInput, config: Config, kind: str) -> None:
        self.hook, self.config, self._kind = hook, config, kind
        pid = os.environ.get("CLAUDE_PID", "")
        self._client = int(pid) if pid.isdecimal() else 0

    def fresh_pulse(self) -> Pulse:
        """Raises StopWaiting if the folder has lost its permission, or has left the mailbox."""
        pulse, config = Pulse(_now_ms()), self.config
        pulse.watch(WakePermission.path_for(config.directory))
        pulse.watch(os.path.join(config.folder, CONFIG_NAME))
        permission = WakePermission(config.directory)
        is_permitted = permission.covers(self._kind, in_main_checkout(config.folder))
        if not is_permitted or Private(config.directory).is_for_another():
            raise StopWaiting
        if load_config(self.hook.folder).directory != config.directory:
            raise StopWaiting
        return pulse

    def pause(self, seconds: float = _TICK_S) -> None:
        """Sleep. Raises StopWaiting if the client has exited or closed its end of our stderr."""
        if macos.reader_has_left(2, seconds):
            raise StopWaiting
        try:
            os.kill(self._client, 0)
        except OSError:
            raise StopWaiting from None


def ignore_warning(warning: str) -> None:
    """Nobody would see it here. The prompt hook gets the same warning, and shows it."""


def is_quiet(pulse: Pulse) -> bool:
    return pulse.is_quiet(_now_ms())


def run(hook: HookInput) -> int:
    """Returns the exit code. The client hides our output, so the next prompt reports an error."""
    try:
        kind = WAKE if hook.event == "Wake" else TEAMS
        context = HookContext(hook, load_config(hook.folder), kind)
        context.fresh_pulse()
        if hook.event == "Wake":
            from postbox.hooks.waking import watch

            return watch(context)
        from postbox.hooks.teammates import forward

        forward(context)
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
