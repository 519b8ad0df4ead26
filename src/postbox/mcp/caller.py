"""Who a client is. The server decides its folder and session, and no tool can change them."""

from __future__ import annotations

import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from postbox.config import client_session
from postbox.config.clients import BY_HARNESS, CLAUDE, CLIENTS, chosen_session
from postbox.config.links import read_links
from postbox.config.load import load_config
from postbox.desk import Desk
from postbox.errors import UsageError
from postbox.model.lanes import BOSS
from postbox.model.names import address_key, check_session
from postbox.model.text import one_line
from postbox.talk.who import check_agent

_HARNESSES = {client.mcp_name: client.harness for client in CLIENTS}


@dataclass(frozen=True)
class ServerOptions:
    """Where the server was started, and with which flags."""

    folder: str
    directory: str | None
    tenant: str | None
    name: str | None = None
    """The address that each caller takes, beside the folder's."""


@dataclass(frozen=True)
class Caller:
    options: ServerOptions
    folder: str
    session: str
    harness: str
    session_file: str = ""
    """The file in which the client's hooks record its current session, if the caller follows it."""

    @classmethod
    def remote(cls, options: ServerOptions, client: str, session: str) -> Caller:
        return cls(options, options.folder, session, _harness(client))

    @classmethod
    def parent(
        cls, options: ServerOptions, client: str, meta: dict[str, Any], fallback: str
    ) -> Caller:
        """The client that started this server. It shares its hooks' session, if that is known."""
        harness, folder, known, session_file = _harness(client), options.folder, None, ""
        # Trust the CLAUDE_* variables only in Claude Code. Other clients merely inherit them.
        if (row := BY_HARNESS.get(harness)) is CLAUDE:
            folder = os.environ.get("CLAUDE_PROJECT_DIR") or folder
            known = os.environ.get(CLAUDE.session_variable)
            # If $CLAUDE_PID is set, it names an outer Claude Code that started our client.
            session_file = client_session.nearest(harness, below=os.environ.get("CLAUDE_PID", ""))
        elif row and row.mcp_session_key and isinstance(meta.get(row.mcp_session_key), str):
            known = meta[row.mcp_session_key]
        elif row and row.needs_session_file:
            session_file = client_session.nearest(harness)
        known = client_session.read(session_file)[0] or known
        if chosen := chosen_session(known):
            return cls(options, folder, check_session(chosen), harness)
        return cls(options, folder, check_session(known or fallback), harness, session_file)

    def current(self) -> Caller | None:
        """Follow a client that changes session and keeps its server. None between two sessions."""
        if not self.session_file:
            return self
        session = client_session.read(self.session_file)[0]
        return replace(self, session=session) if session else None

    def desk(self, warn: Callable[[str], None]) -> Desk:
        """A desk that acts as this caller, whatever the environment says. Reloads the settings."""
        directory, tenant = self.options.directory, self.options.tenant
        box = Desk(load_config(self.folder, directory=directory, tenant=tenant), on_warning=warn)
        box.act_as(self.session, self.harness)
        box.hold_back_receipts()
        return box

    def check_new_name(self, name: str) -> None:
        given = self.options.name
        if address_key(check_own_name(name)) != address_key(given or name):
            raise UsageError(f"your user has named you {given}", "Leave the name out.")

    def has_links(self) -> bool:
        return bool(read_links(self.desk(lambda _: None).directory))


def check_own_name(name: str) -> str:
    """The person at the board may answer and judge for anyone, so no client may take that name."""
    if address_key(check_agent(name)) == BOSS:
        raise UsageError(f"{BOSS} is the person at the board", "Choose another name.")
    return name.strip()


def new_session() -> str:
    return f"mcp-{secrets.token_hex(6)}"


def _harness(client: str) -> str:
    return _HARNESSES.get(client) or one_line(client, 40) or "mcp"
