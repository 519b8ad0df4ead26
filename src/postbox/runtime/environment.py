"""The variables that name a session. A client inherits those of the session that started it."""

from __future__ import annotations

import os

# Exported to a session's shell by its first hook: the client's id, a slash, and the name it took.
TAKEN_BY = "POSTBOX_SESSION_TAKEN_BY"
# Exported likewise: the Codex thread from whose shell this Claude Code was started.
OUTER_THREAD = "POSTBOX_OUTER_THREAD"
CLAUDE_SESSION, CODEX_THREAD = "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"
# Set by the hook lines that `setup` writes for clients other than Claude Code.
CLIENT, CLIENT_PID = "POSTBOX_CLIENT", "POSTBOX_CLIENT_PID"


def client_sessions() -> list[str]:
    return [os.environ[name] for name in (CLAUDE_SESSION, CODEX_THREAD) if os.environ.get(name)]


def chosen_session(client_session: str | None) -> str | None:
    name = os.environ.get("POSTBOX_SESSION")
    taker, _, taken = os.environ.get(TAKEN_BY, "").partition("/")
    return None if taken == name and taker != client_session else name or None
