"""The stdio transport, which serves one client."""

from __future__ import annotations

import asyncio
import os
import signal

from mcp.server.stdio import stdio_server

from postbox.mcp.caller import Caller, ServerOptions, new_session
from postbox.mcp.server import Context, ToolServer, client_name


class _StdioServer(ToolServer):
    def __init__(self, options: ServerOptions) -> None:
        super().__init__()
        self._options, self._unnamed = options, new_session()

    def caller_of(self, context: Context) -> Caller:
        meta = dict(context.meta or {})
        return Caller.parent(self._options, client_name(context), meta, self._unnamed)


async def serve(options: ServerOptions) -> None:
    tools, stopped = _StdioServer(options), asyncio.Event()

    async def converse() -> None:
        try:
            async with stdio_server() as (reader, writer):
                await tools.server.run(reader, writer, tools.server.create_initialization_options())
        except BaseExceptionGroup as errors:  # noqa: F821
            if errors.split(BrokenPipeError)[1]:  # A broken pipe only means that the client left.
                raise
        stopped.set()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(converse())
        tasks.create_task(tools.keep_leases())
        await stopped.wait()
        await tools.end_session()
        # A normal exit would hang, as nothing can interrupt the SDK's thread that reads stdin.
        os._exit(0)
