"""Kill or pause a real worker at one of its git commands."""

import os
import shlex
import shutil
import signal
import time

from support.waiting import eventually

KILL_BEFORE, KILL_AFTER = "kill-before", "kill-after"
PAUSE_BEFORE, PAUSE_AFTER = "pause-before", "pause-after"

# Only the worker's own commands count: its agent and its check have `$POSTBOX_TASK`.
# A paused worker's git waits too, and so runs on what the worker knew before the pause.
_SHIM = r"""#!/bin/sh
[ -z "$POSTBOX_TASK" ] || exec {git} "$@"
here=${{0%/*}}
read -r count < "$here/count"
echo $((count + 1)) > "$here/count"
(while [ "$1" = -c ]; do shift 2; done; printf '%s\n' "$*") >> "$here/commands"
[ "$count" = {index} ] || exec {git} "$@"
case {how} in *-after) {git} "$@"; code=$? ;; esac
case {how} in kill-*) : > "$here/struck"; kill -KILL $PPID; exit 1 ;; esac
exec 9< "$here/gate"
kill -STOP $PPID
: > "$here/struck"
read -r _ <&9
case {how} in *-after) exit $code ;; esac
exec {git} "$@" 9<&-
"""


class GitShim:
    """A `git` that strikes at the command with this index, counted over all who are given it."""

    def __init__(self, shop, how="", index=-1):
        self._folder = folder = shop.home / "shim"
        folder.mkdir()
        git = shlex.quote(shutil.which("git"))
        (folder / "git").write_text(_SHIM.format(git=git, how=shlex.quote(how), index=index))
        (folder / "count").write_text("0\n")
        (folder / "git").chmod(0o755)
        os.mkfifo(folder / "gate")
        self._gate = os.open(folder / "gate", os.O_RDWR)
        self.environment = {"PATH": f"{folder}:{shop.environment['PATH']}"}

    def close(self):
        os.close(self._gate)

    @property
    def commands(self):
        """The words of each command so far, without the settings that come first."""
        return (self._folder / "commands").read_text().splitlines()

    def strikes(self, worker):
        """Wait until the worker is struck, or else has exited."""
        struck = self._folder / "struck"
        eventually(lambda: struck.exists() or worker.poll() is not None)
        return struck.exists()

    def wake(self, worker):
        os.write(self._gate, b"\n")
        worker.send_signal(signal.SIGCONT)


def let_time_pass(repo):
    """End each lease, and each place in a merge queue, as a silent worker's would in time."""
    for path in repo.shop.files("claimed"):
        path.rename(path.with_name(f"{path.stem.rpartition('.')[0]}.1.md"))
    for path in repo.path.glob(".git/postbox/*/queue/*"):
        os.utime(path, (time.time() - 60,) * 2)
