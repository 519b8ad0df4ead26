"""The routes. They are private to the page, which is always of the same release."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from postbox.agents.roster.files import MAX_FILE_BYTES
from postbox.board import actions, agents, charts, detail, filters, graph, lanes, page, sidebar
from postbox.board.access import HOSTS, AccessCheck, Keys, bearer, refusal
from postbox.board.boss import Boss, Data
from postbox.board.live import Live
from postbox.board.request_data import RequestData
from postbox.errors import Fix, Flag, NoSuchTask, PostboxError, UsageError

Handler = Callable[[Boss, RequestData], Data]

# A new view adds its rows here, and its module to static/views/index.js.
LOOKS: dict[str, Handler] = {
    "agents": agents.look,
    "charts": charts.look,
    "detail": detail.look,
    "file": agents.file,
    "graph": graph.look,
    "lanes": lanes.look,
    "sidebar": sidebar.look,
}
ACTIONS: dict[str, Handler] = {
    "accept": actions.accept,
    "ack": actions.ack,
    "cancel": actions.cancel,
    "move": actions.move,
    "reject": actions.reject,
    "remove-file": agents.remove,
    "reply": actions.reply,
    "retry": actions.retry,
    "save-file": agents.save,
    "send": actions.send,
}


def make_app(boss: Boss, live: Live, keys: Keys) -> Starlette:
    def route(name: str, handler: Handler, method: str) -> Route:
        async def answer(request: Request) -> Response:
            values = await _body(request) if method == "POST" else dict(request.query_params)
            given = RequestData(values)
            if given.text("q"):
                await run_in_threadpool(filters.read_ahead, boss)
            return _json(await run_in_threadpool(boss.run, handler, given))

        return Route(f"/api/{name}", answer, methods=[method])

    async def changes(request: Request) -> Response:
        return _json({"version": await live.after(request.query_params.get("after"))})

    async def texts(request: Request) -> Response:
        await run_in_threadpool(filters.read_ahead, boss)
        return _json({})

    async def redeem(request: Request) -> Response:
        if keys.redeem(bearer(request.headers)):
            return _json({"token": keys.token.value})
        return refusal(401, "token", "that link has been used already")

    largest_file = MAX_FILE_BYTES if boss.roster_files.editable else 0
    largest_text = max(boss.desk.config.max_envelope_bytes, largest_file)
    # JSON spells a line break or a quote in two bytes.
    largest_request = 2 * largest_text + (1 << 16)
    return Starlette(
        routes=[
            *(route(name, handler, "GET") for name, handler in LOOKS.items()),
            *(route(name, handler, "POST") for name, handler in ACTIONS.items()),
            Route("/api/changes", changes),
            Route("/api/texts", texts),
            Route("/ticket", redeem, methods=["POST"]),
            *page.routes(),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=HOSTS),
            Middleware(AccessCheck, keys=keys),
            Middleware(RequestBodyLimitMiddleware, max_body_size=largest_request),
        ],
        exception_handlers={PostboxError: _refused},
    )


async def _body(request: Request) -> Any:
    try:
        return await request.json()
    except (ValueError, RecursionError, ClientDisconnect):
        return None


def _json(data: Data, status: int = 200) -> Response:
    # Escaped to ASCII, since a file's name may hold bytes that are not UTF-8.
    return Response(json.dumps(data), status, media_type="application/json")


def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, PostboxError)
    status = 404 if isinstance(error, NoSuchTask) else 400 if isinstance(error, UsageError) else 409
    data = {"ok": False, "reason": error.reason, "error": str(error), "cause": error.cause}
    parts = error.fix.parts if isinstance(error.fix, Fix) else ()
    forceable = any(isinstance(part, Flag) and part.name == "force" for part in parts)
    more = {"forceable": forceable, "line": error.details.get("line")}
    return _json({**data, **more}, status)
