"""Tools from MCP servers. Each task has its own connection, so an idle agent holds none."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Self

from fastmcp.client.transports import StdioTransport, StreamableHttpTransport
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.toolsets import AbstractToolset, WrapperToolset

from postbox.agents.failures import describe
from postbox.agents.roster.needs import expand
from postbox.agents.roster.schema import Roster
from postbox.errors import PostboxError

# npx and uvx may first have to fetch the server.
_START_S = 120


def toolset(roster: Roster, name: str) -> AbstractToolset[Any]:
    server = roster.servers[name]
    transport: StdioTransport | StreamableHttpTransport
    if server.command:
        program, *words = map(expand, server.command)
        program = os.path.join(roster.folder, program) if "/" in program else program
        env = {key: expand(value) for key, value in server.env.items()}
        transport = StdioTransport(program, words, env, roster.folder, keep_alive=False)
    else:
        headers = {key: expand(value) for key, value in server.headers.items()}
        transport = StreamableHttpTransport(expand(server.url), headers)
    tools: AbstractToolset[Any] = MCPToolset(
        transport, id=name, init_timeout=_START_S, tool_error_behavior="failed"
    )
    if (only := server.only) is not None:
        tools = tools.filtered(lambda _, tool: tool.name in only)
    return _Named(tools.prefixed(name), name)


@dataclass
class _Named(WrapperToolset[Any]):
    server: str

    async def __aenter__(self) -> Self:
        try:
            return await super().__aenter__()
        except Exception as error:
            cause = f"the MCP server {self.server} cannot be used ({describe(error)})"
            raise PostboxError(cause) from error
