"""Where the hooks of other clients differ from Claude Code's. They take the same replies."""

from __future__ import annotations

import os

from postbox.config import client_session
from postbox.config.clients import BY_HARNESS, CLAUDE, CLIENT, CLIENT_PID, CLIENTS, client_sessions
from postbox.hooks.hook_input import HookInput
from postbox.runtime import files
from postbox.runtime.client_process import ClientProcess

_PATCHED = ("*** Add File", "*** Update File", "*** Delete File", "*** Move to")


def harness() -> str:
    return os.environ.get(CLIENT) or CLAUDE.harness


def process() -> str:
    return os.environ.get(CLIENT_PID) or os.environ.get("CLAUDE_PID") or "unknown"


def interactive_process() -> ClientProcess | None:
    """The client's process, if a person can type into it.

    Claude Code says so, and the others do not. Codex runs the hooks of all its windows in one
    background process, which has no terminal.
    """
    is_claude = not os.environ.get(CLIENT)
    pid = os.environ.get("CLAUDE_PID" if is_claude else CLIENT_PID, "")
    if not (pid.isdecimal() and len(pid) < 10):
        return None
    pane = os.environ.get("TMUX_PANE", "")
    if not is_claude:
        if (found := ClientProcess.find(int(pid), pane, "")) and not found.terminal:
            found.is_shared, found.pane = True, ""
        return found
    if os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") != "1":
        return None
    status_file = os.path.abspath(f"{claude_home()}/sessions/{pid}.json")
    return ClientProcess.find(int(pid), pane, status_file)


def claude_home() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def agent() -> str:
    return (os.environ.get(CLIENT) or CLAUDE.name).capitalize()


def command(verb: str) -> str:
    """How to tell the person to run a verb. Only Claude Code has the slash commands."""
    if not os.environ.get(CLIENT):
        return f"/postbox:{verb}"
    return f"ask {agent()} to run postbox {verb}"


def edited_paths(hook: HookInput) -> list[str]:
    """A patch may edit any number of files."""
    arguments = hook.value("tool_input")
    arguments = arguments if isinstance(arguments, dict) else {}
    paths = [arguments.get("file_path") or arguments.get("notebook_path")]
    if hook.text("tool_name") in [client.patch_tool for client in CLIENTS if client.patch_tool]:
        lines = (line.partition(": ") for line in str(arguments.get("command")).splitlines())
        paths = [path for opening, _, path in lines if opening in _PATCHED]
    return [path for path in paths if isinstance(path, str) and path and "\0" not in path]


def share_session(hook: HookInput) -> None:
    """Record the session id for the client's shells and MCP servers, so they claim under it."""
    session, client = hook.client_session, BY_HARNESS.get(harness())
    if (client and not client.needs_session_file) or not (process().isdecimal() and session):
        return
    path = client_session.path_for(harness(), process())
    try:
        if hook.event in ("SessionStart", "UserPromptSubmit"):
            outer = [other for other in client_sessions() if other != session]
            if client_session.read(path) != (session, outer):
                files.replace(path, os.fsencode("\t".join((session, *outer))))
        elif hook.event == "SessionEnd" and client_session.read(path)[0] == session:
            files.remove(path)
    except OSError:
        pass  # The shells and servers then use whatever session the client gave them.
