"""The shell lines that run postbox from a settings file, where no plugin root is set."""

from __future__ import annotations

import glob
import json
import os
import re
import shlex
import shutil

import postbox
from postbox.runtime.launch import own_command, plugin_file

EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd")
# The settings that earlier releases wrote lack these, and work without them.
LATER_EVENTS = ("PermissionRequest", "PostToolUseFailure")
CLAUDE_EVENTS = (*EVENTS, *LATER_EVENTS)
SCRIPT = "hooks/hook.sh"
_OURS = re.compile(r"if \[ -x .* postbox hook \w+; fi \|\| .*")
_NODE_TOOLS = re.compile(
    r"postbox inbox --session .+ --mark-processed --format pointer 2>/dev/null \|\| true"
)


def guarded(line: str, fix: str) -> str:
    """Make `line` exit 0, since exit 2 drops the user's prompt. A failure shows `fix`, if any."""
    complaint = {"systemMessage": f"postbox: its hook could not run. To mend it: postbox {fix}"}
    return f"{line} || echo {shlex.quote(json.dumps(complaint))}" if fix else f"{line} || true"


def script() -> str:
    """The shell file that tells, with no Python, whether a hook has nothing to do."""
    return plugin_file(SCRIPT)


def running(event: str) -> str:
    """Return a line that runs this postbox or, once it is gone, a newer one or the PATH's."""
    command = own_command()
    python, program = command[0], command[-1]
    is_bundled, search = os.path.isabs(program), ""
    source = program if is_bundled else postbox.__file__
    present = f"[ -x {shlex.quote(python)} ] && [ -f {shlex.quote(source)} ]"
    if is_bundled:
        locations = shlex.quote(os.path.dirname(program))
        if versions := versions_folder(program):
            locations = f"{shlex.quote(versions)}/*/bin"
        search = f'for bin in {locations}; do PATH="$bin:$PATH"; done; '
    # `command` keeps a damaged file from ending the shell. In bash 3.2, a missing one still would.
    is_idle = f'set -- {event} {shlex.quote(script())}; [ -r "$2" ] && command . "$2"'
    preferred = f"{is_idle} || {shlex.join(command)} hook {event}"
    return f"if {present}; then {preferred}; else {search}postbox hook {event}; fi"


def is_ours(line: str) -> bool:
    """The older Node.js postbox's line counts too: beside ours, it would show each task twice."""
    return bool(_OURS.fullmatch(line) or _NODE_TOOLS.fullmatch(line))


def is_current(line: str) -> bool:
    """An earlier release's line still works, but starts Python at every event."""
    return SCRIPT in line and _is_present(line)


def _is_present(line: str) -> bool:
    """Whether the copy of postbox that the line tries first still exists."""
    paths = _first_choice(line)
    return bool(paths) and all(map(os.path.exists, paths))


def is_dead(line: str) -> bool:
    if _is_present(line) or shutil.which("postbox"):
        return False
    for program in _first_choice(line)[1:]:
        versions = versions_folder(program)
        pattern = f"{glob.escape(versions)}/*/bin/postbox" if versions else glob.escape(program)
        if program.endswith("/bin/postbox") and glob.glob(pattern):
            return False
    return True


def _first_choice(line: str) -> list[str]:
    try:
        words = shlex.split(line)
    except ValueError:
        return []
    return [path for test, path in zip(words, words[1:]) if test in ("-x", "-f")]


def versions_folder(program: str) -> str | None:
    """Claude Code keeps a plugin in plugins/cache/MARKET/NAME/VERSION and deletes old ones."""
    parts = program.split("/")
    return "/".join(parts[:-3]) if parts[-7:-5] == ["plugins", "cache"] else None
