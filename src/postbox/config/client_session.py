"""Find a client's current session id, for child processes that the client does not tell.

Gemini CLI tells only its hooks. Claude Code tells an MCP server once, and that id is wrong after
`--continue` or `/resume`. So the hooks write the id to a file named after the client's process id.
"""

from __future__ import annotations

import os

from postbox.config.find import first_line
from postbox.runtime.files import cache_folder

_MAX_GENERATIONS = 16


def path_for(harness: str, process: int | str) -> str:
    return f"{cache_folder()}/sessions/{harness}-{process}.client"


def read(path: str) -> tuple[str, list[str]]:
    """The session, and those of the clients from whose shells this one was started."""
    session, *outer = first_line(path).split("\t")
    return session, outer


def nearest(harness: str, *, below: str = "") -> str:
    """The session file of the nearest ancestor process, or "". The search stops at pid `below`."""
    process = os.getppid()
    for _ in range(_MAX_GENERATIONS):
        if first_line(path := path_for(harness, process)):
            return path
        if (process := _parent(process)) <= 1 or str(process) == below:
            break
    return ""


def _parent(process: int) -> int:
    from postbox.runtime.process_table import processes

    row = processes().row(process)
    return row.parent if row else 0
