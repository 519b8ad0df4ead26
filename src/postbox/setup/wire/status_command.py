"""The command that Claude Code runs for its status line.

Claude Code runs only one, so postbox's also runs the user's. It asks postbox for a short script
that does both, and falls back on a copy of the user's command if no postbox answers.
"""

from __future__ import annotations

import os
from shlex import join, quote

import postbox
from postbox.config import find
from postbox.errors import ConfigError
from postbox.pulse import Pulse
from postbox.runtime.launch import own_command
from postbox.setup import hook_lines
from postbox.setup.clients import claude
from postbox.setup.edits import JsonFile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

KEY, SET_ASIDE = "statusLine", "statusLineBeforePostbox"
START, _WORDS = "postbox_fallback=", "hook StatusLine"
_FROM_SAVED = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from postbox.cli.saved_line import exit_with_script; exit_with_script()"
)


def command(fallback: str) -> str:
    asking = f"{{ {_asking()} || postbox {_WORDS}; }} </dev/null 2>/dev/null"
    return (
        f"{START}{quote(fallback)}; postbox_script=$({asking}) || postbox_script=; "
        'eval "${postbox_script:-$postbox_fallback}"'
    )


def _asking() -> str:
    *python, program = own_command()
    if not os.path.isabs(program):
        source = os.path.dirname(os.path.dirname(postbox.__file__))
        saved = join([python[0], "-I", "-S", "-X", "utf8", "-c", _FROM_SAVED, source])
        return f"{saved} || {join([*python, program])} {_WORDS}"
    locating = f"root={quote(program.removesuffix('/bin/postbox'))}; "
    if versions := hook_lines.versions_folder(program):
        # The plugin's manifest differs in every version, so its time tells which came last.
        manifest = ".claude-plugin/plugin.json"
        locating += (
            f'for other in {quote(versions)}/*; do [ ! -f "$other/{manifest}" ] || '
            f'[ "$root/{manifest}" -nt "$other/{manifest}" ] || root=$other; done; '
        )
    running = f'"$root/bin/postbox" {_WORDS}'
    return f"{locating}{join(python)} {running} || {running}"


def is_ours(setting: object) -> bool:
    return isinstance(setting, dict) and str(setting.get("command")).startswith(START)


def script(folder: str, line: str, pulse: Pulse) -> str:
    """A script that runs the user's status line as it is set now, and prints `line` below it."""
    paths = settings_paths(folder)
    for path in paths:
        pulse.watch(path)
    own = command_in(users_setting(paths))
    if not own:
        return f"printf '%s\\n' {quote(line)}"
    # The subshell lets that command exit. Claude Code drops the blank line after a final newline.
    return f"(eval {quote(own)}); printf '\\n%s\\n' {quote(line)}"


def command_in(setting: dict[str, Any]) -> str:
    own = setting.get("command")
    return own if isinstance(own, str) and "\0" not in own else ""


def users_setting(paths: list[str]) -> dict[str, Any]:
    """The status line as it would be without postbox. Claude Code merges it key by key."""
    merged: dict[str, Any] = {}
    for path in paths:
        try:
            file = JsonFile(path)
        except ConfigError:
            continue  # Claude Code skips a malformed file too, and tells the user.
        setting = file.get(SET_ASIDE if is_ours(file.get(KEY)) else KEY)
        if isinstance(setting, dict):
            merged |= setting
    return merged


def settings_paths(folder: str) -> list[str]:
    """The files that Claude Code reads in `folder`. A later one overrides an earlier one."""
    local = map(claude.local_settings_path, (folder, top_of(folder)))
    return list(dict.fromkeys([claude.user_settings_path(), claude.settings_path(folder), *local]))


def top_of(folder: str) -> str:
    """The top of the folder's main checkout, whose local settings hold in all of the repository."""
    above = find.ancestors(find.in_main_checkout(folder))
    return next((each for each in above if find.git_directory(each)), folder)
