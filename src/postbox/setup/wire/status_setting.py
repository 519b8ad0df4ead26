"""Add postbox's status line to a folder's local settings, and take it out again.

Those override the user's and the project's settings, which therefore stay untouched. A status line
in the same file only has its key renamed, so it comes back character for character.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from postbox.config.find import main_checkout
from postbox.errors import ConfigError
from postbox.setup import edits
from postbox.setup.clients.claude import local_settings_path
from postbox.setup.edits import JsonFile
from postbox.setup.wire import status_command, worktrees
from postbox.setup.wire.status_command import KEY, SET_ASIDE, is_ours

# Each refresh kills a run that has not ended, so a command of the user's gets more time.
_REFRESH_S, _REFRESH_BESIDE_S = 2, 5
# Set aside in a file that was there but empty, so that it is not deleted later.
_NOTHING = False


@dataclass
class StatusLineChange:
    path: str
    adds: bool
    changed: bool = False
    error: str = ""


def change(folders: list[str], *, adds: bool, save: bool) -> list[StatusLineChange]:
    """A worktree's top folder needs no file, since it reads its main checkout's."""
    others = (tree for folder in folders for tree in worktrees.counterparts(folder))
    folders = [*folders, *(tree for tree in others if not main_checkout(tree))]
    changes = []
    for folder in folders:
        changes.append(each := StatusLineChange(local_settings_path(folder), adds))
        try:
            if adds:
                _require_no_override(folder, folders)
            each.changed = _add(folder, save) if adds else _remove(folder, save)
        except ConfigError as error:
            each.error = str(error)
        except OSError as error:
            each.error = f"{each.path} cannot be written ({error.strerror})."
    return changes


def _require_no_override(folder: str, folders: list[str]) -> None:
    if (top := status_command.top_of(folder)) not in folders:
        path = local_settings_path(top)
        setting = JsonFile(path).get(KEY)
        if isinstance(setting, dict) and "command" in setting and not is_ours(setting):
            cause = f"the status line in {path} would hide the one for {folder}"
            raise ConfigError(cause, f"Move it to your user settings, or wire {top} too.")


def _add(folder: str, save: bool) -> bool:
    """A second run renews the command, and keeps what the user has changed beside it."""
    file = JsonFile(local_settings_path(folder))
    before = edits.read(file.path)
    paths = status_command.settings_paths(folder)
    own = status_command.command_in(users := status_command.users_setting(paths))
    if not is_ours(file.get(KEY)):
        if KEY in file.values:
            file = _renamed(file, KEY, SET_ASIDE)
        elif before is not None and not file.values:
            file.values[SET_ASIDE] = _NOTHING
        seconds = users.get("refreshInterval", _REFRESH_BESIDE_S if own else _REFRESH_S)
        file.values[KEY] = {
            "type": "command",
            "command": "",
            **(file.get(SET_ASIDE) if isinstance(file.get(SET_ASIDE), dict) else {}),
            "refreshInterval": seconds,
        }
    file.values[KEY]["command"] = status_command.command(own)
    if save and file.text() != before:
        # The copy of the user's command may hold a secret.
        edits.replace(file.path, edits.encoded(file.text()), 0o600)
    return file.text() != before


def _remove(folder: str, save: bool) -> bool:
    """A file that does not name postbox's line is not even parsed, so it cannot stop `--remove`."""
    path = local_settings_path(folder)
    if status_command.START not in (edits.read(path) or ""):
        return False
    if not is_ours((file := JsonFile(path)).get(KEY)):
        return False
    del file.values[KEY]
    was_made_by_wire = not (file.values or os.path.islink(path))
    if file.get(SET_ASIDE) is _NOTHING:
        del file.values[SET_ASIDE]
    elif SET_ASIDE in file.values:
        file = _renamed(file, SET_ASIDE, KEY)
    if save and was_made_by_wire:
        edits.remove(path)
        edits.remove_if_empty(os.path.dirname(path))
    elif save:
        file.save()
    return True


def _renamed(file: JsonFile, old: str, new: str) -> JsonFile:
    """The same name may also occur further in, so each place is tried until the top one is hit."""
    text = file.text()
    for found in re.finditer(rf'(?<!\\)"({old})"\s*:', text) if new not in file.values else ():
        renamed = JsonFile(file.path, text[: found.start(1)] + new + text[found.end(1) :])
        if new in renamed.values:
            return renamed
    raise ConfigError(f'{file.path} has both "{old}" and "{new}"', "Delete one of them.")
