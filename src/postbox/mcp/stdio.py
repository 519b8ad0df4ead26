"""One client, on stdin and stdout."""

from __future__ import annotations

import asyncio
import os
import signal

from mcp.server.stdio import stdio_server

from postbox.mcp.caller import Caller, ServerOptions, new_session
from postbox.mcp.server import Context, ToolServer, client_name


class _StdioServer(ToolServer):
    def __init__(self, post: ServerOptions) -> None:
        super().__init__()
        self._post, self._unnamed = post, new_session()

    def caller_of(self, context: Context) -> Caller:
        meta = dict(context.meta or {})
        return Caller.parent(self._post, client_name(context), meta, self._unnamed)


async def serve(post: ServerOptions) -> None:
    front, stopped = _StdioServer(post), asyncio.Event()

    async def converse() -> None:
        try:
            async with stdio_server() as (heard, said):
                await front.server.run(heard, said, front.server.create_initialization_options())
        except BaseExceptionGroup as errors:  # noqa: F821
            if errors.split(BrokenPipeError)[1]:  # Otherwise the client has gone.
                raise
        stopped.set()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(converse())
        tasks.create_task(front.attend())
        await stopped.wait()
        await front.part()
        # Nothing can interrupt the SDK's thread that reads stdin.
        os._exit(0)
