"""The HTTP transport, on 127.0.0.1. Clients share the server's address, but each has a session."""

from __future__ import annotations

import asyncio
import signal
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import uvicorn
from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import Message, Receive, Scope, Send

from postbox.config.tokens import Token
from postbox.mcp.caller import Caller, ServerOptions, new_session
from postbox.mcp.server import Context, ToolServer, client_name

PATH = "/mcp"
MAX_REQUEST_BYTES, MAX_CONNECTIONS, IDLE_S = 4 << 20, 1000, 30 * 60
# Claude Code never ends its session; its event stream just closes. Allow this long to reconnect.
_RECONNECT_S = 10
_ID, _FINISHED = "mcp-session-id", "postbox.over"


@dataclass
class _Connection:
    """`session` differs from the MCP session id, because `who` shows it and that id is a secret."""

    session: str = field(default_factory=new_session)
    requests: int = 0
    active_at: float = field(default_factory=time.monotonic)
    had_stream: bool = False


class HttpServer(ToolServer):
    def __init__(self, options: ServerOptions, port: int, token: Token) -> None:
        super().__init__()
        self._options, self._token = options, token
        self._connections: dict[str, _Connection] = {}
        hosts = [f"{name}:{port}" for name in ("127.0.0.1", "localhost")]
        settings = TransportSecuritySettings(
            allowed_hosts=hosts, allowed_origins=[f"http://{host}" for host in hosts]
        )
        self._security = TransportSecurityMiddleware(settings)
        self.manager = StreamableHTTPSessionManager(
            self.server,
            security_settings=settings,
            session_idle_timeout=IDLE_S,
            max_request_body_size=MAX_REQUEST_BYTES,
            max_sessions=MAX_CONNECTIONS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if refusal := await self._security.validate_request(request) or self._refusal(request):
            return await refusal(scope, receive, send)
        key = request.headers.get(_ID, "")
        conn = self._connections.get(key) or _Connection()

        async def watched(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] == 200:
                if request.method == "DELETE":
                    await self._disconnect(key)
                elif request.method == "GET":
                    conn.had_stream = True
                elif not key and (given := dict(message["headers"]).get(_ID.encode())):
                    self._connections[given.decode()] = conn
            await send(message)

        conn.requests += 1
        finished = scope[_FINISHED] = asyncio.get_running_loop().create_future()
        try:
            await self.manager.handle_request(scope, receive, watched)
        finally:
            finished.set_result(None)
            conn.requests, conn.active_at = conn.requests - 1, time.monotonic()

    async def drop_idle(self) -> None:
        """End idle sessions. A client whose stream closed may call again, as the same session."""
        while True:
            await asyncio.sleep(_RECONNECT_S / 5)
            for key, conn in list(self._connections.items()):
                silent_s = 0 if conn.requests else time.monotonic() - conn.active_at
                if silent_s > IDLE_S:
                    await self._disconnect(key)
                elif silent_s > _RECONNECT_S and conn.had_stream:
                    conn.had_stream = False
                    await self.end_session(conn.session)

    async def _disconnect(self, key: str) -> None:
        if conn := self._connections.pop(key, None):
            await self.end_session(conn.session)

    def caller_of(self, context: Context) -> Caller:
        conn = self._connections[self.connection_of(context)]
        return Caller.remote(self._options, client_name(context), conn.session)

    def connection_of(self, context: Context) -> str:
        return str(context.request.headers.get(_ID, "")) if context.request else ""

    def when_cut_off(self, context: Context, then: Callable[[], None]) -> None:
        """A client that times out may only close its socket, and the SDK lets the call run on."""
        if context.request:
            context.request.scope[_FINISHED].add_done_callback(lambda _: then())

    def _refusal(self, request: Request) -> Response | None:
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not self._token.matches(offered.strip()):
            text = "Send Authorization: Bearer TOKEN. postbox mcp prints its location at start-up."
            return PlainTextResponse(text, 401, {"WWW-Authenticate": "Bearer"})
        if request.url.path.rstrip("/") != PATH:
            return PlainTextResponse(f"The server is at {PATH}.", 404)
        version = request.headers.get("mcp-protocol-version")
        if version and version not in HANDSHAKE_PROTOCOL_VERSIONS:
            # Later versions have no sessions, so two callers' claims could not be told apart.
            error = {
                "code": types.UNSUPPORTED_PROTOCOL_VERSION,
                "message": "Over HTTP, postbox needs a protocol version with sessions.",
                "data": {"supported": HANDSHAKE_PROTOCOL_VERSIONS, "requested": version},
            }
            return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)
        return None


async def serve(
    options: ServerOptions, listener: socket.socket, token: Token, ready: Callable[[], None]
) -> None:
    tools = HttpServer(options, listener.getsockname()[1], token)
    config = uvicorn.Config(
        tools, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    # Uvicorn re-raises the signal after it stops, which would kill us before we end the sessions.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, server.handle_exit)
    async with tools.manager.run(), asyncio.TaskGroup() as tasks:
        jobs = [tasks.create_task(run()) for run in (tools.keep_leases, tools.drop_idle)]
        ready()
        await server.serve([listener])
        await tools.end_session()
        for job in jobs:
            job.cancel()
