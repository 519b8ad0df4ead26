"""The clients that postbox runs in, and the environment variables that name a session.

To add a client, add its row to OTHER_CLIENTS and a file of the same name to `setup/clients/`.
"""

from __future__ import annotations

import os

# A client inherits the variables of the session that started it. So Claude Code's first hook
# exports these two to its shell: "SESSION_ID/NAME" if it took its name from $POSTBOX_SESSION, and
# the sessions that it inherited from other clients, separated by tabs.
TAKEN_BY, OUTER_THREAD = "POSTBOX_SESSION_TAKEN_BY", "POSTBOX_OUTER_THREAD"
# Set by the hook lines that `setup` writes for clients other than Claude Code.
CLIENT, CLIENT_PID = "POSTBOX_CLIENT", "POSTBOX_CLIENT_PID"


class Client:
    def __init__(
        self,
        name: str,  # Its command, and its flag in `postbox setup`.
        title: str,
        *,
        harness: str = "",  # Its name in a mailbox's files, if that differs.
        mcp_name: str = "",  # Its name in an MCP handshake, if that differs from `harness`.
        session_variable: str = "",  # Holds the session's id in its shells.
        marker_variable: str = "",  # Is set in its shells, if they are not given the id.
        mcp_session_key: str = "",  # Holds the session's id in the `_meta` of each MCP call.
        patch_tool: str = "",  # Edits files with one patch, and so has no `file_path`.
        resume_words: tuple[str, ...] = ("--resume",),  # With an id, they open that session.
    ) -> None:
        self.name, self.title = name, title
        self.harness = harness or name
        self.mcp_name = mcp_name or self.harness
        self.session_variable, self.marker_variable = session_variable, marker_variable
        self.mcp_session_key, self.patch_tool = mcp_session_key, patch_tool
        self.resume_words = resume_words
        self.settings_folder = f".{name}"
        self.needs_session_file = not (session_variable and mcp_session_key)
        """True if its shells or MCP servers must get the session id from `client_session`."""


CLAUDE = Client(
    "claude", "Claude Code", harness="claude-code", session_variable="CLAUDE_CODE_SESSION_ID"
)
OTHER_CLIENTS = (
    Client(
        "codex",
        "Codex",
        mcp_name="codex-mcp-client",
        session_variable="CODEX_THREAD_ID",
        mcp_session_key="threadId",
        patch_tool="apply_patch",
        # A worker turns approvals off, and the session would keep that setting.
        resume_words=("resume", "-a", "on-request"),
    ),
    Client("gemini", "Gemini CLI", mcp_name="gemini-cli-mcp-client", marker_variable="GEMINI_CLI"),
)
CLIENTS = (CLAUDE, *OTHER_CLIENTS)
BY_HARNESS = {client.harness: client for client in CLIENTS}


def client_sessions(clients: tuple[Client, ...] = CLIENTS) -> list[str]:
    return [session for client in clients if (session := os.environ.get(client.session_variable))]


def chosen_session(client_session: str | None) -> str | None:
    name = os.environ.get("POSTBOX_SESSION")
    taker, _, taken = os.environ.get(TAKEN_BY, "").partition("/")
    return None if taken == name and taker != client_session else name or None
