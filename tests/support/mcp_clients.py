"""The SDK's client, against real `postbox mcp` processes."""

import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from support.parts import missing, require
from support.shop import REPOSITORY

COMMAND = [sys.executable, "-m", "postbox", "mcp"]
FROM_SOURCE = {"PYTHONPATH": str(REPOSITORY / "src")}
HELLO = {
    "jsonrpc": "2.0",
    "id": 0,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "tests", "version": "1"},
    },
}


class Agent:
    def __init__(self, client):
        self.client = client

    async def ok(self, tool, meta=None, **arguments):
        result = await self.client.call_tool(tool, arguments, meta=meta)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def refused(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content
        return result.structured_content


@asynccontextmanager
async def over_stdio(shop, folder, *, name="tests", env=None, mode="auto", flags=()):
    server = StdioServerParameters(
        command=COMMAND[0],
        args=[*COMMAND[1:], *flags],
        cwd=shop.root / folder,
        env={**shop.environment, **FROM_SOURCE, **(env or {})},
    )
    info = types.Implementation(name=name, version="1")
    async with Client(server, client_info=info, mode=mode) as client:
        yield Agent(client)


@asynccontextmanager
async def over_http(server):
    headers = {"Authorization": f"Bearer {server.token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=120) as http,
        Client(streamable_http_client(server.url, http_client=http)) as client,
    ):
        yield Agent(client)


@contextmanager
def listening(shop, folder, env=None):
    environment = {**shop.environment, **FROM_SOURCE, **(env or {})}
    options = {"cwd": shop.root / folder, "env": environment, "text": True}
    with subprocess.Popen([*COMMAND, "--http", "0"], stderr=subprocess.PIPE, **options) as process:
        try:
            said = process.stderr.readline()
            url, origin = re.search(r"at (\S+); the bearer token is in (.+)", said).groups()
            token = environment.get(origin[1:]) or json.loads(Path(origin).read_text())["token"]
            yield SimpleNamespace(url=url, token=token, origin=origin, said=said, process=process)
        finally:
            process.terminate()
            rest = process.communicate(timeout=60)[1]
    assert "Traceback" not in rest, rest


def is_waiting():
    """Whether a server that this test started is in a wait, which holds an inotify descriptor."""
    if sys.platform != "linux":
        missing("a wait is seen only in Linux's /proc")
    for server in _servers():
        for descriptor in Path(f"/proc/{server}/fd").iterdir():
            with suppress(FileNotFoundError):  # It was closed after the listing.
                if os.readlink(descriptor) == "anon_inode:inotify":
                    return True
    return False


def _servers():
    command = [require("pgrep"), "--parent", str(os.getpid()), "--full", "postbox mcp"]
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def call(number, tool, **arguments):
    params = {"name": tool, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}


class Wire:
    """A stdio server spoken to by hand, so that a test decides the order of messages."""

    def __init__(self, process):
        self.process = process
        self.write(HELLO)
        self.read()
        self.write({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def write(self, *messages):
        self.process.stdin.write("".join(json.dumps(message) + "\n" for message in messages))
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def answer(self, number):
        while (message := self.read()).get("id") != number:
            pass
        return message["result"]["structuredContent"]


@contextmanager
def by_hand(shop, folder, command=COMMAND, env=FROM_SOURCE):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    options = {"cwd": shop.root / folder, "env": {**shop.environment, **env}, "text": True}
    with subprocess.Popen(command, **pipes, **options) as process:
        try:
            yield Wire(process)
        finally:
            said = process.communicate(timeout=60)[1]
    assert (process.returncode, said) == (0, "")
