"""Run the set-up, the check or git's commit hooks for a task.

Each is recorded as a run with a purpose. Its output is therefore kept, and its processes are ended
if the worker dies or the task is taken over, just as an agent's are.
"""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from postbox.landing.commit_message import SUBJECT_HINT
from postbox.model import run as endings
from postbox.model.run import HOOK
from postbox.model.text import one_line
from postbox.work.drivers.driver import Driver, RunRequest
from postbox.work.excerpt import Excerpt
from postbox.work.held_task import CannotRun, HeldTask
from postbox.work.running import RunLimits, SupervisedRun

# How much of a failed command's output its agent is given.
_TAIL_BYTES = 6000
# A shell's exit codes for a program that it cannot find or execute.
_NOT_STARTED = (126, 127)
_OUTDATED = "the changes ahead of it are no longer the same"


@dataclass(frozen=True)
class CommandFailure:
    why: str
    output: str = ""
    purpose: str = ""
    """Empty if the work was refused before any command could run."""
    could_not_start: bool = False
    has_timed_out: bool = False

    @property
    def summary(self) -> str:
        """One line: why it failed, and the last line that it printed."""
        last = one_line(self.output.rpartition("\n")[2], 120)
        return f"{self.why} ({last})" if last else self.why

    @property
    def report(self) -> str:
        why = f"{self.why}. {SUBJECT_HINT}" if self.purpose == HOOK else self.why
        return f"{why}. The end of its output:\n{self.output}" if self.output else why


class Outdated(Exception):
    """The command was stopped, because its result was no longer needed."""


class _ShellDriver(Driver):
    def __init__(self, line: str, folder: str) -> None:
        super().__init__(RunRequest("", [line], folder, "", [], "", None, "", 1))
        self.stderr, self.exit_code = Excerpt(_TAIL_BYTES), 0

    def command(self) -> list[str]:
        # With one stream, what it prints stays in order.
        return ["/bin/sh", "-c", f"exec >&2; {self.request.words[0]}"]

    def read(self, data: bytes) -> bytes:
        return data

    def conclude(self, exit_code: int | None) -> bytes:
        self.exit_code = exit_code or 0
        return b""


def never() -> bool:
    return False


def run(
    held: HeldTask,
    purpose: str,
    line: str,
    folder: str,
    is_outdated: Callable[[], bool] = never,
    *,
    of_tip: bool = False,
) -> CommandFailure | None:
    """`line` must come from whoever started the worker, or from postbox, and never from a task.

    `of_tip` says that it runs on the branch's untouched tip, and so says nothing of the task.
    """
    name = f"the {purpose}"
    limits = RunLimits(name, held.options.check_timeout_ms, 0, ends_leftovers=True)
    driver = _ShellDriver(line, folder)
    recorder = held.begin_run({"purpose": purpose, "folder": folder, "of_tip": of_tip})
    ending, why = endings.INTERRUPTED, "the worker cannot go on"
    try:
        held.keep_lease()  # A take-over that came before the run was recorded did not see it.
        held.raise_if_interrupted()
        cut_short = SupervisedRun(driver, recorder, limits).perform(
            held.environment(folder),
            lambda: held.interruption() or (_OUTDATED if is_outdated() else ""),
            held.keep_lease,
        )
        why = cut_short or (
            f"{name} failed with exit {driver.exit_code}" if driver.exit_code else ""
        )
        if why:
            held.keep_lease()  # A take-over ends the run's processes itself.
            held.raise_if_interrupted()
        if why is _OUTDATED:
            raise Outdated
        ending = endings.FAILED if why else endings.FINISHED
    except OSError as error:
        raise CannotRun(f"{name} cannot be run in {folder} ({error.strerror})") from None
    finally:
        recorder.close(ending, why)
    not_started = driver.exit_code in _NOT_STARTED
    return (
        CommandFailure(why, driver.stderr.text(), purpose, not_started, bool(cut_short))
        if why
        else None
    )


def syntax_error(line: str) -> str:
    said = subprocess.run(["/bin/sh", "-n", "-c", line], capture_output=True, check=False)
    return (
        one_line(said.stderr.decode(errors="replace").split(": ", 2)[-1]) if said.returncode else ""
    )


def missing_program(line: str, folder: str) -> str:
    """The program that the line begins with, if the shell would not find it. Otherwise empty."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        program = next((w for w in words if "=" not in w or w.startswith("PATH=")), "")
    except ValueError:
        return ""
    if not program or set(program) & set("$`~*?(){}<>=!"):
        return ""  # Only running the line would tell.
    if shutil.which(os.path.join(folder, program) if "/" in program else program):
        return ""
    if "/" in program:
        return program
    # It may be one of the shell's own words, such as `cd`.
    asked = ["/bin/sh", "-c", 'command -v -- "$1"', "sh", program]
    found = subprocess.run(asked, cwd=folder, capture_output=True, check=False)
    return program if found.returncode else ""
