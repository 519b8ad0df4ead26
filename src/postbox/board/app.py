"""The routes. They are private to the page, which is always of the same release."""

from __future__ import annotations

import asyncio
import json
import time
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
from postbox.board import (
    actions,
    agents,
    charts,
    detail,
    diff,
    filters,
    graph,
    lanes,
    needs,
    page,
    plans,
    runs,
    sidebar,
    task_form,
    wording,
)
from postbox.board.access import HOSTS, AccessCheck, Keys, bearer, refusal
from postbox.board.boss import Boss, Data
from postbox.board.live import MAX_WAIT_S, Live
from postbox.board.request_data import RequestData
from postbox.errors import NoSuchTask, PostboxError, UsageError

Handler = Callable[[Boss, RequestData], Data]

# A new view adds its rows here, and its module to static/views/index.js.
LOOKS: dict[str, Handler] = {
    "agents": agents.look,
    "charts": charts.look,
    "detail": detail.look,
    "file": agents.file,
    "graph": graph.look,
    "lanes": lanes.look,
    "needs": needs.look,
    "plans": plans.look,
    "sidebar": sidebar.look,
}
ACTIONS: dict[str, Handler] = {
    "accept": actions.accept,
    "ack": actions.ack,
    "cancel": actions.cancel,
    "dismiss-worker": actions.dismiss_worker,
    "edit": task_form.edit,
    "move": actions.move,
    "pause": actions.pause,
    "reject": actions.reject,
    "remove-file": agents.remove,
    "reply": actions.reply,
    "resume": actions.resume,
    "retry": actions.retry,
    "save-file": agents.save,
    "send": task_form.send,
    "write": actions.write,
}
_OUTPUT_TICK_S = 0.04


def make_app(boss: Boss, live: Live, keys: Keys) -> Starlette:
    def route(name: str, handler: Handler, method: str) -> Route:
        async def answer(request: Request) -> Response:
            values = await _body(request) if method == "POST" else dict(request.query_params)
            given = RequestData(values)
            if given.text("q"):
                await run_in_threadpool(filters.read_ahead, boss)
            data = await run_in_threadpool(boss.run, handler, given)
            return _json({**data, "warnings": [*map(wording.of_warning, data["warnings"])]})

        return Route(f"/api/{name}", answer, methods=[method])

    async def changes(request: Request) -> Response:
        return _json({"version": await live.after(request.query_params.get("after"))})

    async def changed_files(request: Request) -> Response:
        given = RequestData(dict(request.query_params))
        return _json(await run_in_threadpool(diff.look, boss, given))

    async def output(request: Request) -> Response:
        """Answers once the run has something new, or the page has waited long enough."""
        given, deadline = RequestData(dict(request.query_params)), time.monotonic() + MAX_WAIT_S
        while "run" not in (data := await run_in_threadpool(boss.run, runs.output, given)):
            if time.monotonic() > deadline or live.is_ending or await request.is_disconnected():
                break
            await asyncio.sleep(_OUTPUT_TICK_S)
        return _json(data)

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
            Route("/api/diff", changed_files),
            Route("/api/output", output),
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
    return _json(wording.of_error(error), status)
