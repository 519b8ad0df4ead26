"""Who is calling: the address that they send from, and the session that holds their claims."""

from __future__ import annotations

import os

from postbox.config import clients
from postbox.config.find import ancestors, git_directory, in_main_checkout, main_checkout
from postbox.model.matching import EXPLICIT_LIST, ROLE, listed_for
from postbox.model.names import FOLDER_PREFIX, MAX_SESSION_BYTES, display
from postbox.model.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.config.settings import Config


def folder_name(folder: str) -> str:
    return one_line(os.path.basename(folder), 255) or "root"


def folder_identities(folder: str) -> list[str]:
    """The addresses that `wire` gives a folder."""
    name = folder_name(folder)
    return [f"{FOLDER_PREFIX}{name}", f"session:{name}"]


def identities(config: Config) -> list[str]:
    """The first is the caller's own address."""
    declared = list(config.identities)
    if config.target_match == EXPLICIT_LIST:
        declared += listed_for(config.cwd, config.targets)
    return declared or folder_identities(in_main_checkout(config.folder))


def declares_addresses(config: Config) -> bool:
    return bool(config.identities) or config.target_match != ROLE


def harness() -> str | None:
    """The client that this runs in, if the environment says."""
    client = _client()[0]
    return client.harness if client else None


def named_session() -> str | None:
    session = _client()[1]
    return clients.chosen_session(session) or session


def session_variable() -> str | None:
    """The environment variable that names the session, if any does."""
    client, session = _client()
    variable = (client.session_variable or client.marker_variable) if client else None
    return "POSTBOX_SESSION" if clients.chosen_session(session) else variable


def _client() -> tuple[clients.Client | None, str | None]:
    """The innermost client and its session. Hooks record which sessions a client inherited."""
    for client in clients.OTHER_CLIENTS:
        if client.marker_variable and client.marker_variable in os.environ:
            from postbox.config import client_session

            recorded, outer = client_session.read(client_session.nearest(client.harness))
            if recorded and set(clients.client_sessions()) <= set(outer):
                return client, recorded
    claude = os.environ.get(clients.CLAUDE.session_variable)
    inherited = os.environ.get(clients.OUTER_THREAD, "").split("\t") if claude else []
    for client in clients.OTHER_CLIENTS:
        if (session := os.environ.get(client.session_variable)) and session not in inherited:
            return client, session
    return (clients.CLAUDE, claude) if claude else (None, None)


def shell_session(address: str, cwd: str) -> str:
    """Outside a client, all of a checkout's shells are one session. A worktree has its own."""
    name = display(address)
    if worktree := next((folder for folder in ancestors(cwd) if main_checkout(folder)), None):
        name += f".{os.path.basename(git_directory(worktree) or '')}"
    name = one_line(name).replace("/", "_").replace("\\", "_").strip(".") or "shell"
    return name.encode()[:MAX_SESSION_BYTES].decode(errors="ignore")
