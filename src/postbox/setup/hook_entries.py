"""Find and edit postbox's hooks among other tools'. Every client lists hooks in groups."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator
from typing import Any

from postbox.config.clients import CLIENT, CLIENT_PID, Client
from postbox.runtime.launch import own_command
from postbox.setup import hook_lines

_WATCHER = re.compile(r"\[ .*/postbox/mailboxes/.* postbox hook \w+; fi; ")


def group_of(line: str, timeout: int, matcher: str) -> dict[str, Any]:
    hook = {"type": "command", "command": line, "timeout": timeout}
    return {**({"matcher": matcher} if matcher else {}), "hooks": [hook]}


def group_for(client: Client, event: str, timeout: int, matcher: str) -> dict[str, Any]:
    """For clients other than Claude Code. They show the command to the user, so it is short.

    Codex runs it in the user's own shell, which may be zsh or fish, so the script is not sourced.
    Some of its releases report a hook that leaves its input unread as failed.
    """
    name = f"{CLIENT}={client.harness}"
    is_idle = f"{name} /bin/sh {shlex.quote(hook_lines.script())} {event} 2>/dev/null"
    running = f"{name} {CLIENT_PID}=$PPID {shlex.join(own_command())} hook {event}"
    line = f"{is_idle} && cat >/dev/null || {running}"
    fix = f"setup --{client.name}" if event == "UserPromptSubmit" else ""
    return group_of(hook_lines.guarded(line, fix), timeout, matcher)


def ours(groups: list[Any]) -> Iterator[dict[str, Any]]:
    for group in groups:
        hooks = group.get("hooks") if isinstance(group, dict) else None
        for hook in hooks if isinstance(hooks, list) else ():
            line = str(hook.get("command")) if isinstance(hook, dict) else ""
            if hook_lines.is_ours(line) or _WATCHER.match(line) or line.startswith(f"{CLIENT}="):
                yield hook


def with_job(groups: list[Any], line: str) -> list[dict[str, Any]]:
    """Return our hooks that do the same job as `line`, whichever copy of postbox they run."""
    jobs = (job_of(line),) if _WATCHER.match(line) else (job_of(line), "")
    return [hook for hook in ours(groups) if job_of(hook["command"]) in jobs]


def job_of(line: str) -> str:
    """Return the word after `postbox hook`. The older Node.js postbox's line has none."""
    found = re.search(r"postbox'? hook (\w+)", line)
    return found[1] if found else ""


def is_dead(line: str) -> bool:
    if not line.startswith(f"{CLIENT}="):
        return hook_lines.is_dead(line)
    try:
        paths = [word for word in shlex.split(line) if os.path.isabs(word)]
    except ValueError:
        return True
    # Without the script the line is slower, but it works.
    return not all(os.path.exists(path) or path.endswith(hook_lines.SCRIPT) for path in paths)


def remove(groups: list[Any], matches: Callable[[str], bool]) -> None:
    """Remove our hooks whose command matches, and any group that this leaves empty."""
    for group in list(groups):
        for hook in [hook for hook in ours([group]) if matches(hook["command"])]:
            group["hooks"].remove(hook)
            if not group["hooks"]:
                groups.remove(group)
