"""Find the command that starts the MCP server, and test that a command starts one."""

from __future__ import annotations

import json
import select
import subprocess

from postbox.runtime import extras
from postbox.runtime.launch import own_command

_TIMEOUT_S = 60
_CLIENT = {"name": "postbox doctor", "version": "1"}
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": _CLIENT}


def command() -> list[str]:
    """Returns an empty list if no installed postbox has the `mcp` extra."""
    if extras.is_present("mcp"):
        return [*own_command(), "mcp"]
    installed = extras.installed_command()
    return [installed, "mcp"] if installed and answers([installed, "mcp"]) else []


def answers(words: list[str]) -> bool:
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": _HELLO})
    pipe = subprocess.PIPE
    try:
        with subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server:
            assert server.stdin and server.stdout
            try:
                server.stdin.write(request.encode() + b"\n")
                server.stdin.flush()
                ready = select.select([server.stdout], [], [], _TIMEOUT_S)[0]
                return bool(ready) and b'"serverInfo"' in server.stdout.readline()
            finally:
                server.kill()
    except (OSError, ValueError):
        return False
