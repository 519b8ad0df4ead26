"""Run the `git` program. No other module starts it.

It never asks for anything, always speaks English, and is stopped at a time limit.
"""

from __future__ import annotations

import os
import signal
import subprocess

from postbox.errors import GitError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

TIMEOUT_S = 300
# A git hook that runs postbox has these set, for the repository that the hook belongs to.
_OF_ANOTHER_REPOSITORY = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "NAMESPACE", "PREFIX", "SHALLOW_FILE"),
        *("GRAFT_FILE", "QUARANTINE_PATH", "OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES"),
        "DEFAULT_HASH",
    )
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_EDITOR": ":",
    "GPG_TTY": "",
}
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.askPass": "",
    "credential.interactive": "false",
    "maintenance.auto": "false",
}
_NOT_A_CAUSE = ("To ", "Warning:", "warning:", "hint:")


class GitOutput:
    __slots__ = ("code", "command", "stderr", "stdout")

    def __init__(self, command: str, code: int, stdout: bytes, stderr: str) -> None:
        self.command, self.code, self.stdout, self.stderr = command, code, stdout, stderr

    @property
    def text(self) -> str:
        """Stdout without its last line break. A path in it keeps its bytes."""
        return os.fsdecode(self.stdout).removesuffix("\n")

    @property
    def entries(self) -> list[str]:
        """The fields of output that `-z` asked for."""
        return os.fsdecode(self.stdout).split("\0")[:-1]

    def causes(self) -> list[str]:
        """The lines of stderr that say something, without the secrets that a URL may hold."""
        import re

        lines = (line.strip() for line in self.stderr.splitlines())
        return [
            re.sub(r"^(fatal|error): |(?<=//)[^/\s]*@|\?[^\s']+", "", line)
            for line in lines
            if line.removeprefix("remote:").strip(" \t=@*-") and not line.startswith(_NOT_A_CAUSE)
        ]


def command_line(words: Sequence[str], settings: Mapping[str, str] | None = None) -> list[str]:
    """Hooks are off, unless `settings` has `core.hooksPath`."""
    pairs = {**_SETTINGS, **(settings or {})}.items()
    return ["git", *(word for pair in pairs for word in ("-c", "=".join(pair))), *words]


def without_repository(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables, less those that would point git away from the folder that it runs in."""
    return {name: value for name, value in variables.items() if name not in _OF_ANOTHER_REPOSITORY}


def run(
    words: Sequence[str],
    folder: str,
    *,
    stdin: bytes = b"",
    settings: Mapping[str, str] | None = None,
    variables: Mapping[str, str] | None = None,
    timeout_s: float = TIMEOUT_S,
    locks: Sequence[int] = (),
) -> GitOutput:
    """Raises GitError only if git cannot be started, or does not end.

    Git inherits the descriptors in `locks`, so that they stay locked if it outlives its caller.
    """
    command = next(word for word in words if not word.startswith("-"))
    environment = {**without_repository(os.environ), **_NO_PROMPTS, "LC_ALL": "C"}
    try:
        process = subprocess.Popen(
            command_line(words, settings),
            cwd=folder,
            env={**environment, **(variables or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=locks,
            start_new_session=True,  # With no terminal, ssh and gpg cannot prompt.
        )
    except OSError as error:
        if error.filename == folder:
            raise GitError(f"git cannot run in {folder} ({error.strerror})") from None
        if isinstance(error, FileNotFoundError):
            raise GitError("git is not installed", "Install it.") from None
        raise GitError(f"git cannot be started ({error.strerror})") from None
    with process:
        try:
            stdout, stderr = process.communicate(stdin, timeout_s)
        except BaseException as error:
            _stop(process)
            if isinstance(error, subprocess.TimeoutExpired):
                raise GitError(f"git {command} did not end within {timeout_s:g} s") from None
            raise
    return GitOutput(command, process.returncode, stdout, stderr.decode(errors="replace"))


def _stop(process: subprocess.Popen[bytes]) -> None:
    """SIGTERM comes first, because git then removes its lock files."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        try:
            os.killpg(process.pid, number)
            process.wait(1)
        except (ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            pass
