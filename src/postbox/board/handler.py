"""The `board` verb, which starts the web server."""

from __future__ import annotations

import errno
import os
import secrets
import signal
import socket
import threading
import webbrowser
from collections.abc import Iterator
from typing import TypeVar
from urllib.parse import quote

import uvicorn

from postbox.agents.roster.files import own_roster
from postbox.board.access import Keys
from postbox.board.app import make_app
from postbox.board.boss import BOSS, Boss
from postbox.board.live import Live
from postbox.board.roster_files import RosterFiles
from postbox.config.tokens import Token, token_for
from postbox.desk import Desk
from postbox.errors import PostboxError
from postbox.model.names import file_key
from postbox.model.text import with_tilde
from postbox.verbs.spec import Call, Result
from postbox.verbs.texts import port_number

Item = TypeVar("Item")

_HOST, _TOKEN_VARIABLE = "127.0.0.1", "POSTBOX_BOARD_TOKEN"
# The first free one is used, so that bookmarks keep working and a second board can still start.
_USUAL_PORTS = range(7678, 7698)


def board(
    call: Call, *, port: str | None, open_browser: bool, roster: str | None, edit_agents: bool
) -> Result:
    ports = _USUAL_PORTS if port is None else [port_number(port)]
    box = call.box
    box.require()
    path = os.path.abspath(os.path.expanduser(roster)) if roster else own_roster(box.directory)
    keys = Keys(_token(box, edit_agents))
    listener = _listen(list(ports))
    address = f"http://{_HOST}:{listener.getsockname()[1]}/"
    # The token is in the fragment, which a browser never sends to a server.
    url = f"{address}#token={quote(keys.token.value, safe='')}"
    boss = Boss(box.config, RosterFiles(path, editable=edit_agents))
    live = Live(Desk(box.config, on_warning=call.warn))
    boss.overview.rows()  # Fill the cache now, so that the first page loads quickly.

    def then_serve(*items: Item) -> Iterator[Item]:
        server = _Server(boss, live, keys)
        # Uvicorn handles Ctrl-C only once its event loop runs. Any earlier, it leaves a traceback.
        signal.signal(signal.SIGINT, server.handle_exit)
        yield from items
        if open_browser:
            link = f"{address}#ticket={keys.issue_ticket()}"
            threading.Thread(target=_browse, args=(call, link), daemon=True).start()
        server.run([listener])
        raise KeyboardInterrupt  # Only Ctrl-C makes it return.

    data = {"ok": True, "url": url, "dir": box.directory}
    heading = f"The board of {with_tilde(box.directory)}, where you are {BOSS}. Ctrl-C stops it."
    if edit_agents:
        heading += "\nWhoever has this link can edit the agents, and so run commands as you."
    result = Result(lambda: data, lambda: then_serve(heading, url))
    result.feed = then_serve(data)
    return result


class _Server(uvicorn.Server):
    def __init__(self, boss: Boss, live: Live, keys: Keys) -> None:
        config = uvicorn.Config(
            make_app(boss, live, keys),
            access_log=False,
            lifespan="off",
            log_level="error",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
            ws="none",
        )
        super().__init__(config)
        self._live = live

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._live.start()
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._live.end()
        await super().shutdown(sockets)


def _token(box: Desk, edit_agents: bool) -> Token:
    if edit_agents and not os.environ.get(_TOKEN_VARIABLE):
        # The stored token is in a file and in browsers, and was not issued for editing agents.
        return Token(secrets.token_urlsafe(32), "this run", "")
    subject = f"board-{file_key(box.config.tenant)}" if box.config.tenant else "board"
    return token_for(box.directory, subject, _TOKEN_VARIABLE)


def _listen(ports: list[int]) -> socket.socket:
    try:
        listener = socket.create_server((_HOST, ports[0]))
    except OSError as error:
        if error.errno == errno.EADDRINUSE and ports[1:]:
            return _listen(ports[1:])
        why = "it is in use" if error.errno == errno.EADDRINUSE else "it is not allowed"
        cause = f"the board cannot listen on port {ports[0]}: {why}"
        raise PostboxError(cause, "Choose another with --port.") from None
    # Connections inherit it. Without it, each small answer waits for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _browse(call: Call, link: str) -> None:
    if not webbrowser.open(link):
        call.warn("no browser could be started; open the link yourself")
