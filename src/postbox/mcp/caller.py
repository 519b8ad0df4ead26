"""Who a client is. The server decides that, and no tool's field can change it."""

from __future__ import annotations

import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from postbox.config import client_session
from postbox.config.clients import BY_HARNESS, CLAUDE, CLIENTS, chosen_session
from postbox.config.load import load_config
from postbox.desk import Desk
from postbox.model.names import check_session
from postbox.model.text import one_line

_HARNESSES = {client.mcp_name: client.harness for client in CLIENTS}


@dataclass(frozen=True)
class ServerOptions:
    """Where the server was started, and with which flags."""

    folder: str
    directory: str | None
    tenant: str | None


@dataclass(frozen=True)
class Caller:
    post: ServerOptions
    folder: str
    session: str
    harness: str
    note: str = ""
    """Where its hooks say which session the client is in, if that is what it goes by."""

    @classmethod
    def remote(cls, post: ServerOptions, client: str, session: str) -> Caller:
        return cls(post, post.folder, session, _harness(client))

    @classmethod
    def parent(
        cls, post: ServerOptions, client: str, meta: dict[str, Any], otherwise: str
    ) -> Caller:
        """The client that started this server: where it can be known, its hooks' session too."""
        harness, folder, known, note = _harness(client), post.folder, None, ""
        # Any other client has these only by inheritance, from a session that is not its own.
        if (row := BY_HARNESS.get(harness)) is CLAUDE:
            folder = os.environ.get("CLAUDE_PROJECT_DIR") or folder
            known = os.environ.get(CLAUDE.session_variable)
            # A server has $CLAUDE_PID only from another Claude Code, which started its own.
            note = client_session.nearest(harness, below=os.environ.get("CLAUDE_PID", ""))
        elif row and row.mcp_session_key and isinstance(meta.get(row.mcp_session_key), str):
            known = meta[row.mcp_session_key]
        elif row and row.needs_session_file:
            note = client_session.nearest(harness)
        known = client_session.read(note)[0] or known
        if chosen := chosen_session(known):
            return cls(post, folder, check_session(chosen), harness)
        return cls(post, folder, check_session(known or otherwise), harness, note)

    def as_it_is_now(self) -> Caller | None:
        """A client keeps its server when it changes session. None while it is between two."""
        if not self.note:
            return self
        session = client_session.read(self.note)[0]
        return replace(self, session=session) if session else None

    def desk(self, warn: Callable[[str], None]) -> Desk:
        """Acts as this caller, whatever the environment says. The settings are read anew."""
        config = load_config(self.folder, directory=self.post.directory, tenant=self.post.tenant)
        box = Desk(config, on_warning=warn)
        box.act_as(self.session, self.harness)
        box.hold_back_receipts()
        return box


def new_session() -> str:
    return f"mcp-{secrets.token_hex(6)}"


def _harness(client: str) -> str:
    return _HARNESSES.get(client) or one_line(client, 40) or "mcp"
