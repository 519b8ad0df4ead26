"""One driver for each kind of program that a worker runs. `driver.py` has the interface.

To drive a client from `config/clients.py`, write `NAME.py` here, with a class `NameDriver`.
"""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec

from postbox.config.clients import CLIENTS
from postbox.work.drivers.driver import Driver

_ACP = "acp"


def client_names() -> list[str]:
    """What `--client` accepts."""
    return [*(c.name for c in CLIENTS if find_spec(f"{__name__}.{c.name}")), _ACP]


def driver_for(client: str) -> type[Driver]:
    """With no client, the driver of a plain command."""
    name = client or "plain"
    module = import_module(f"{__name__}.{name}.driver" if name == _ACP else f"{__name__}.{name}")
    driver: type[Driver] = getattr(module, f"{name.title()}Driver")
    return driver
