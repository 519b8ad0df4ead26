"""Turn waking on or off for wired folders."""

from __future__ import annotations

from dataclasses import dataclass

from postbox.config.wake_permission import TEAMS, WAKE, WakePermission
from postbox.errors import ConfigError, UsageError


@dataclass
class PermissionChange:
    """`flag` is the one that asked for it, and `folders` are those that it changes."""

    flag: str
    folders: list[str]


def asked_for(*, wake: bool, teams: bool, no_wake: bool) -> list[str]:
    if no_wake and (wake or teams):
        raise UsageError("--no-wake undoes --wake and --teams", "Drop one or the other.")
    return [flag for flag, given in ((WAKE, wake), (TEAMS, teams), ("no-wake", no_wake)) if given]


def change(mailbox: str, folders: list[str], flag: str, *, save: bool) -> PermissionChange:
    try:
        leave = WakePermission(mailbox)
        if flag in (WAKE, TEAMS):
            return PermissionChange(flag, leave.grant(flag, folders, save=save))
        return PermissionChange(flag, leave.withdraw(folders, save=save))
    except OSError as error:
        cause = f"{error.filename} cannot be used ({error.strerror})"
        raise ConfigError(cause, "Waking is as it was. Run this outside any sandbox.") from None


def turn_off(mailbox: str, folders: list[str], *, save: bool) -> list[str]:
    """Gives the folders that had waking or the teams bridge on. Raises ConfigError."""
    return change(mailbox, folders, "no-wake", save=save).folders
