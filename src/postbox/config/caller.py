"""Who is calling: the address that they send from, and the session that holds their claims."""

from __future__ import annotations

import os

from postbox.config.find import ancestors, git_directory, in_main_checkout, main_checkout
from postbox.model.matching import EXPLICIT_LIST, ROLE, listed_for
from postbox.model.names import FOLDER_PREFIX, MAX_SESSION_BYTES, display
from postbox.model.text import one_line
from postbox.runtime.environment import (
    CLAUDE_SESSION,
    CODEX_THREAD,
    OUTER_THREAD,
    chosen_session,
    client_sessions,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.config.settings import Config

_GEMINI = "GEMINI_CLI"
_CLIENTS = {CLAUDE_SESSION: "claude-code", CODEX_THREAD: "codex", _GEMINI: "gemini"}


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
    return _CLIENTS.get(_client()[0] or "")


def named_session() -> str | None:
    session = _client()[1]
    return chosen_session(session) or session


def session_variable() -> str | None:
    """The environment variable that names the session, if any does."""
    variable, session = _client()
    return "POSTBOX_SESSION" if chosen_session(session) else variable


def _client() -> tuple[str | None, str | None]:
    """The innermost client's variable and session. Its hooks have said which ones it inherited."""
    if _GEMINI in os.environ:
        from postbox.config import client_session

        session, outer = client_session.read(client_session.nearest("gemini"))
        if session and set(client_sessions()) <= set(outer):
            return _GEMINI, session
    claude, codex = os.environ.get(CLAUDE_SESSION), os.environ.get(CODEX_THREAD)
    if codex and not (claude and codex == os.environ.get(OUTER_THREAD)):
        return CODEX_THREAD, codex
    return (CLAUDE_SESSION, claude) if claude else (None, None)


def shell_session(address: str, cwd: str) -> str:
    """Outside a client, all of a checkout's shells are one session. A worktree has its own."""
    name = display(address)
    if worktree := next((folder for folder in ancestors(cwd) if main_checkout(folder)), None):
        name += f".{os.path.basename(git_directory(worktree) or '')}"
    name = one_line(name).replace("/", "_").replace("\\", "_").strip(".") or "shell"
    return name.encode()[:MAX_SESSION_BYTES].decode(errors="ignore")
