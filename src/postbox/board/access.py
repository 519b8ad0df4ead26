"""Access control for the board, and the security headers on its responses.

There is no cookie, since a browser sends one for 127.0.0.1 to every port there. The page keeps the
token in its own origin's storage, and sends it in a header.
"""

from __future__ import annotations

import hmac
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from postbox.config.tokens import Token

HOSTS = ["127.0.0.1", "localhost"]
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Keys:
    """The token, and a single-use ticket to start a browser with, as command lines are public."""

    def __init__(self, token: Token) -> None:
        self.token = token
        self.ticket: str | None = None

    def issue_ticket(self) -> str:
        self.ticket = secrets.token_urlsafe(24)
        return self.ticket

    def redeem(self, offered: str) -> bool:
        if not (self.ticket and hmac.compare_digest(offered.encode(), self.ticket.encode())):
            return False
        self.ticket = None
        return True


class AccessCheck:
    """The page's own files hold no data, so only /api/ needs the token."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app, self._keys = app, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, is_api = Headers(scope=scope), scope["path"].startswith("/api/")

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer, own = self._app, f"http://{headers.get('host')}"
        if headers.get("origin", own) != own:
            answer = refusal(403, "origin", "only the board's own page may ask this")
        elif is_api and not self._keys.token.matches(bearer(headers)):
            answer = refusal(401, "token", "the token is missing or wrong")
        await answer(scope, receive, send_guarded)


def bearer(headers: Headers) -> str:
    return headers.get("authorization", "").removeprefix("Bearer ")


def refusal(status: int, reason: str, text: str) -> JSONResponse:
    return JSONResponse({"ok": False, "reason": reason, "error": text}, status)
