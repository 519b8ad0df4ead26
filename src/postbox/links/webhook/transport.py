"""Makes one POST with `http.client`, which follows no redirect and reads no proxy variable."""

from __future__ import annotations

import http.client
import socket
import ssl
import threading
from contextlib import closing, suppress

from postbox import __version__
from postbox.errors import UsageError
from postbox.links.webhook.addresses import Endpoint, refusal
from postbox.model.times import SECOND
from postbox.runtime import macos

CONNECT_S, ANSWER_S = 5, 15
_OVERLOADED = (429, 502, 503, 504)
_HEADERS = {"Content-Type": "application/json", "User-Agent": f"postbox/{__version__}"}


class Failure(Exception):
    """`reached`: the receiver may have seen the post. `down`: other posts would fail too."""

    def __init__(self, cause: str, *, reached: bool, down: bool, wait_ms: int = 0) -> None:
        super().__init__(cause)
        self.reached = reached
        self.down = down
        self.wait_ms = wait_ms


def resolve(endpoint: Endpoint, *, allow_public: bool) -> list[str]:
    """The host's permitted addresses. Connect to these, since a second look-up could differ."""
    found = socket.getaddrinfo(endpoint.host, endpoint.port, type=socket.SOCK_STREAM)
    refusals = {a: refusal(a, allow_public=allow_public) for a in (str(f[4][0]) for f in found)}
    if all(refusals.values()):
        raise UsageError(str(next(iter(refusals.values()))), "Nothing is posted there.")
    return [address for address, refused in refusals.items() if not refused]


def post(endpoint: Endpoint, body: bytes, headers: dict[str, str], *, allow_public: bool) -> None:
    try:
        connected = _connect(resolve(endpoint, allow_public=allow_public), endpoint.port)
    except (OSError, UsageError) as error:
        raise Failure(_cause(error), reached=False, down=True) from None
    late = threading.Event()
    # A socket timeout is per read, so a receiver could drip its answer for ever. Use a timer.
    with connected, connected.dup() as duplicate:
        timer = threading.Timer(ANSWER_S, _cut_off, (duplicate, late))
        timer.daemon = True
        timer.start()
        try:
            status, retry_after = _exchange(connected, endpoint, body, headers)
        except (OSError, http.client.HTTPException) as error:
            if not late.is_set():
                insecure = isinstance(error, ssl.SSLError)
                raise Failure(_cause(error), reached=not insecure, down=insecure) from None
        finally:
            timer.cancel()
    if late.is_set():
        raise Failure(f"no answer within {ANSWER_S}s", reached=True, down=True)
    if not 200 <= status < 300:
        cause = f"HTTP {status}" + (", and redirects are not followed" * (300 <= status < 400))
        wait_ms = int(retry_after[:9]) * SECOND if retry_after.isdecimal() else 0
        raise Failure(cause, reached=True, down=status in _OVERLOADED, wait_ms=wait_ms)


def _connect(addresses: list[str], port: int) -> socket.socket:
    for address in addresses[:-1][:3]:
        with suppress(OSError):
            return socket.create_connection((address, port), CONNECT_S)
    return socket.create_connection((addresses[-1], port), CONNECT_S)


def _exchange(
    connected: socket.socket, endpoint: Endpoint, body: bytes, headers: dict[str, str]
) -> tuple[int, str]:
    connected.settimeout(None)
    with closing(http.client.HTTPConnection(endpoint.host, endpoint.port)) as connection:
        if endpoint.secure:
            connection.default_port = http.client.HTTPS_PORT
            context = ssl.create_default_context()
            connected = context.wrap_socket(connected, server_hostname=endpoint.host)
        connection.sock = connected
        connection.request("POST", endpoint.path, body, {**_HEADERS, **headers})
        with connection.getresponse() as response:
            return response.status, response.getheader("Retry-After", "")


def _cut_off(duplicate: socket.socket, late: threading.Event) -> None:
    late.set()
    with suppress(OSError):
        duplicate.shutdown(socket.SHUT_RDWR)


def _cause(error: Exception) -> str:
    """Never quotes the receiver's response, which would reach a model through `status`."""
    if isinstance(error, UsageError):
        return error.cause
    if isinstance(error, ssl.SSLCertVerificationError) and (advice := macos.certificate_advice()):
        return advice
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return "its answer is not HTTP"
