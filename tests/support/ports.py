"""Ports on loopback for the servers that tests start."""

import itertools
import os
import socket
from contextlib import suppress

# Each of the parallel test processes has a thousand ports of its own.
_FIRST_PORT = 20_000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 1000))


def free_port():
    """It is below the ports that the system hands out, so no connection takes it meanwhile."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", next(_PORTS)))
            return probe.getsockname()[1]
