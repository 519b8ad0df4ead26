"""What hooks/hook.sh needs in order to skip a hook, and which interpreter it starts otherwise.

A shell can only ask whether one file is older than another. So the script written here lists the
paths of a pulse, and its own mtime is a moment before which all of them last changed. The mtime of
the pulse's file is when the hook is next due. The fast path imports this, so it needs only `os`.
"""

from __future__ import annotations

import os
import sys
import time

from postbox.hooks.hook_input import PULSE_OF, HookInput
from postbox.pulse import ABSENT, Pulse, tick_ms, time_of
from postbox.runtime import files

_SECOND_NS = 10**9


def packed(pulse: Pulse, activity_file: str) -> bytes:
    """What a pulse's file holds."""
    return os.fsencode(f"{activity_file}\0") + pulse.to_bytes()


def unpacked(saved: bytes) -> tuple[Pulse, str]:
    """Raises ValueError if the file is damaged, or from a release that wrote it differently."""
    activity_file, _, pulse = saved.partition(b"\0")
    return Pulse.from_bytes(pulse), os.fsdecode(activity_file)


def renew(hook: HookInput, pulse: Pulse, activity_file: str) -> None:
    """Let the shell skip this event from now on, if the pulse that was saved is still quiet."""
    try:
        if _is_own(files.cache_folder()):
            _keep_interpreter()
            # Only Claude Code tells a hook's shell which session it is.
            session = os.environ.get("CLAUDE_CODE_SESSION_ID")
            if session and session == hook.client_session and "CLAUDE_PROJECT_DIR" in os.environ:
                _write_script(hook, pulse, activity_file)
    except OSError:
        forget(hook, PULSE_OF[hook.event])


def forget(hook: HookInput, name: str) -> None:
    try:
        files.remove(_script_path(hook, name))
    except OSError:
        pass


def _write_script(hook: HookInput, pulse: Pulse, activity_file: str) -> None:
    name, now_ms = PULSE_OF[hook.event], time.time_ns() // 1_000_000
    if pulse.is_quiet(now_ms):
        # A directory that was absent may be here now, and sealed.
        paths = [f"!{p}" if seen == ABSENT == time_of(p) else p for p, seen in pulse.times.items()]
        given = [hook.folder, *(os.environ.get(v, "") for v in ("POSTBOX_DIR", "POSTBOX_SESSION"))]
        # The shell checks the last line, so a script that was cut short counts for nothing.
        script = (
            f"set -- {' '.join(map(_quoted, paths))}\n"
            f"postbox_due={_quoted(hook.state_path(name))}\n"
            f"postbox_activity={_quoted(activity_file)}\n"
            f"postbox_for={_quoted(':'.join(given))}\n"
        )
        files.replace(_script_path(hook, name), os.fsencode(script), time_ns=_mark(pulse, now_ms))
        # A hook that ran beside this one may have saved an older pulse, which is due later.
        if hook.read_state(name) == packed(pulse, activity_file):
            return
    forget(hook, name)


def _mark(pulse: Pulse, now_ms: int) -> int:
    """A time that any change after `now_ms` will reach.

    It is no later than bash 3.2 needs, since a writer may read the clock a while before it stamps.
    """
    times = [time_ns for time_ns in map(time_of, pulse.times) if time_ns != ABSENT] or [0]
    settled_ns = (now_ms - max(map(tick_ms, times))) * 1_000_000
    return min(settled_ns, (max(times) // _SECOND_NS + 1) * _SECOND_NS)


def _keep_interpreter() -> None:
    """`sys.executable` is the real program, whatever shim started it."""
    if not sys.flags.no_site:
        return  # An installed postbox is always started by the path of its own Python.
    path, python = f"{files.cache_folder()}/python", os.path.abspath(sys.executable)
    if _is_own(path):
        with open(path, "rb") as file:
            if os.access(file.readline().rstrip(b"\n"), os.X_OK):
                return
    # One project's virtual environment must not run the hooks of all the others.
    if os.path.exists(f"{os.path.dirname(python)}/../pyvenv.cfg"):
        python = os.path.realpath(python)
    files.replace(path, os.fsencode(f"{python}\n"))


def _script_path(hook: HookInput, name: str) -> str:
    return hook.state_path(f"{name}.sh", hook.client_session)


def _is_own(path: str) -> bool:
    return os.path.exists(path) and os.stat(path).st_uid == os.geteuid()


def _quoted(text: str) -> str:
    """`shlex` would import `re`, which takes longer than the whole fast path."""
    return "'" + text.replace("'", "'\\''") + "'"
