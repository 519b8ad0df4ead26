"""How to start this same postbox again, from any folder and whatever is on the PATH."""

from __future__ import annotations

import os
import sys

# Begins the name of the variable that marks the processes of one run (see `process_tree`).
RUN_MARKER = "POSTBOX_RUN_"
_INHERITED_FD = 3
_SOURCE = os.path.abspath(f"{__file__}/../../..")


def own_command() -> list[str]:
    bundled = os.path.realpath(os.path.join(_SOURCE, "../bin/postbox"))
    if sys.flags.no_site:
        return [sys.executable, "-I", "-S", "-X", "utf8", bundled]
    return [sys.executable, "-X", "utf8", "-P", "-m", "postbox"]


def plugin_file(name: str) -> str:
    """A wheel has the plugin's files inside the package. A git clone has them at its root."""
    packaged = f"{_SOURCE}/postbox/plugin"
    root = packaged if os.path.isdir(packaged) else os.path.realpath(f"{_SOURCE}/..")
    return f"{root}/{name}"


def own_environment() -> dict[str, str]:
    """For `own_command`. It is not marked as part of a run, so it is not ended with one."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(RUN_MARKER)}
    if not _SOURCE.endswith("-packages"):  # A program may have put us on `sys.path` by itself.
        paths = [_SOURCE, environment.get("PYTHONPATH", "")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return environment


def command_directory() -> str:
    """Where this copy's `postbox` command is."""
    if sys.flags.no_site:
        return os.path.dirname(own_command()[-1])
    import sysconfig

    return sysconfig.get_path("scripts")


def detach(words: list[str], descriptor: int) -> None:
    """Start postbox as a detached process, and pass it one open file descriptor."""
    # The shell exits at once, so a long-lived caller is left with no zombie. `subprocess` is not
    # used, because importing it would slow a send down more than all of this does.
    script = 'exec 3<&0 </dev/null >/dev/null 2>&1; "$@" &'
    shell = os.posix_spawn(
        "/bin/sh",
        ["sh", "-c", script, "sh", *own_command(), *words],
        own_environment(),
        file_actions=[(os.POSIX_SPAWN_DUP2, descriptor, 0)],
        setpgroup=0,
    )
    os.waitpid(shell, 0)


def settle_detached() -> int:
    """Detach from the parent's terminal and pipes. Returns the descriptor that `detach` passed."""
    os.setsid()
    os.closerange(_INHERITED_FD + 1, 1024)
    os.set_inheritable(_INHERITED_FD, False)
    return _INHERITED_FD
