"""Any number of clients on 127.0.0.1, all at the server's address and each its own session."""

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
# Claude Code never says that it is leaving; its stream of events just closes.
_RECONNECT_S = 10
_ID, _OVER = "mcp-session-id", "postbox.over"


@dataclass
class _Connection:
    """Its session is not its id: `who` shows the first, and the second is a secret."""

    session: str = field(default_factory=new_session)
    requests: int = 0
    heard: float = field(default_factory=time.monotonic)
    had_stream: bool = False


class HttpServer(ToolServer):
    def __init__(self, post: ServerOptions, port: int, token: Token) -> None:
        super().__init__()
        self._post, self._token = post, token
        self._lines: dict[str, _Connection] = {}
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
        line = self._lines.get(key) or _Connection()

        async def watched(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] == 200:
                if request.method == "DELETE":
                    await self._hang_up(key)
                elif request.method == "GET":
                    line.had_stream = True
                elif not key and (given := dict(message["headers"]).get(_ID.encode())):
                    self._lines[given.decode()] = line
            await send(message)

        line.requests += 1
        over = scope[_OVER] = asyncio.get_running_loop().create_future()
        try:
            await self.manager.handle_request(scope, receive, watched)
        finally:
            over.set_result(None)
            line.requests, line.heard = line.requests - 1, time.monotonic()

    async def drop_idle(self) -> None:
        """One whose stream has closed may yet call again, and is then the same session."""
        while True:
            await asyncio.sleep(_RECONNECT_S / 5)
            for key, line in list(self._lines.items()):
                silent_s = 0 if line.requests else time.monotonic() - line.heard
                if silent_s > IDLE_S:
                    await self._hang_up(key)
                elif silent_s > _RECONNECT_S and line.had_stream:
                    line.had_stream = False
                    await self.part(line.session)

    async def _hang_up(self, key: str) -> None:
        if line := self._lines.pop(key, None):
            await self.part(line.session)

    def caller_of(self, context: Context) -> Caller:
        line = self._lines[self.connection_of(context)]
        return Caller.remote(self._post, client_name(context), line.session)

    def connection_of(self, context: Context) -> str:
        return str(context.request.headers.get(_ID, "")) if context.request else ""

    def when_cut_off(self, context: Context, then: Callable[[], None]) -> None:
        """A client that times out may only close its socket, and the SDK lets the call run on."""
        if context.request:
            context.request.scope[_OVER].add_done_callback(lambda _: then())

    def _refusal(self, request: Request) -> Response | None:
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not self._token.matches(offered.strip()):
            text = "Send Authorization: Bearer TOKEN. At its start, postbox mcp said where that is."
            return PlainTextResponse(text, 401, {"WWW-Authenticate": "Bearer"})
        if request.url.path.rstrip("/") != PATH:
            return PlainTextResponse(f"The server is at {PATH}.", 404)
        version = request.headers.get("mcp-protocol-version")
        if version and version not in HANDSHAKE_PROTOCOL_VERSIONS:
            # Later versions have no sessions, so two callers' claims could not be told apart.
            error = {
                "code": types.UNSUPPORTED_PROTOCOL_VERSION,
                "message": "Over HTTP, postbox needs a version that begins with initialize.",
                "data": {"supported": HANDSHAKE_PROTOCOL_VERSIONS, "requested": version},
            }
            return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)
        return None


async def serve(
    post: ServerOptions, listener: socket.socket, token: Token, ready: Callable[[], None]
) -> None:
    door = HttpServer(post, listener.getsockname()[1], token)
    config = uvicorn.Config(
        door, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    # Uvicorn raises a signal again once it has stopped, which would cut the parting short.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, server.handle_exit)
    async with door.manager.run(), asyncio.TaskGroup() as tasks:
        chores = [tasks.create_task(job()) for job in (door.attend, door.drop_idle)]
        ready()
        await server.serve([listener])
        await door.part()
        for chore in chores:
            chore.cancel()
