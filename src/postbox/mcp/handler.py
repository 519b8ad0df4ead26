"""mcp"""

from __future__ import annotations

import asyncio
import logging
import os
import socket
import sys

from postbox.config.load import working_directory
from postbox.config.tokens import token_for
from postbox.errors import PostboxError, UsageError
from postbox.mcp.caller import ServerOptions
from postbox.model.names import address_key, display, file_key
from postbox.model.text import one_line
from postbox.verbs.spec import Call, Result


def serve(call: Call, *, http: str | None) -> Result:
    logging.basicConfig(format="postbox: %(message)s")
    post = ServerOptions(working_directory(), call.directory, call.tenant)
    if http is None:
        from postbox.mcp import stdio

        if sys.stdin.isatty():
            call.warn("waiting for an MCP client on stdin; see postbox setup. Ctrl-C stops it.")
        asyncio.run(stdio.serve(post))
    else:
        _listen(call, post, http)
    return Result(lambda: {"ok": True}, lambda: ())


def _listen(call: Call, post: ServerOptions, port: str) -> None:
    if not (port.isdecimal() and len(port) <= 5 and int(port) <= 65535):
        raise UsageError(f'"{one_line(port, 40)}" is not a port', "Give a number up to 65535.")
    box = call.box
    # A person starts this one, and the token is kept for a mailbox.
    box.require()
    # One token for all of a mailbox's folders would let each one's callers be any other.
    whose = address_key(box.address) + (f"/{box.config.tenant}" if box.config.tenant else "")
    token = token_for(box.directory, f"mcp-{file_key(whose)}", "POSTBOX_MCP_TOKEN")
    try:
        listener = socket.create_server(("127.0.0.1", int(port)))
    except OSError as error:
        cause = f"port {port} cannot be used ({os.strerror(error.errno or 0)})"
        raise PostboxError(cause, "Choose another, or 0 for any.") from None

    from postbox.mcp import http

    url = f"http://127.0.0.1:{listener.getsockname()[1]}{http.PATH}"
    line = f"serving {display(box.address)} at {url}; the bearer token is in {token.origin}"
    asyncio.run(http.serve(post, listener, token, lambda: call.warn(line)))
