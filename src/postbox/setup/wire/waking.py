"""Turn waking on or off for wired folders."""

from __future__ import annotations

from dataclasses import dataclass

from postbox.config.wake_permission import TEAMS, WAKE, WakePermission
from postbox.errors import ConfigError, UsageError


@dataclass
class PermissionChange:
    """`flag` is the command-line flag, and `folders` are those whose permission it changed."""

    flag: str
    folders: list[str]


def asked_for(*, wake: bool, teams: bool, no_wake: bool) -> list[str]:
    if no_wake and (wake or teams):
        raise UsageError("--no-wake undoes --wake and --teams", "Drop one or the other.")
    return [flag for flag, given in ((WAKE, wake), (TEAMS, teams), ("no-wake", no_wake)) if given]


def change(mailbox: str, folders: list[str], flag: str, *, save: bool) -> PermissionChange:
    try:
        permission = WakePermission(mailbox)
        if flag in (WAKE, TEAMS):
            return PermissionChange(flag, permission.grant(flag, folders, save=save))
        return PermissionChange(flag, permission.withdraw(folders, save=save))
    except OSError as error:
        cause = f"{error.filename} cannot be used ({error.strerror})"
        raise ConfigError(cause, "Waking is unchanged. Run this outside any sandbox.") from None
