"""One driver for each kind of program that a worker runs. `driver.py` has the interface.

To drive another client, write a module like `codex.py`, and list its class here.
"""

from __future__ import annotations

from importlib import import_module

from postbox.work.drivers.driver import Driver

CLIENTS = {
    "claude": "ClaudeDriver",
    "codex": "CodexDriver",
    "gemini": "GeminiDriver",
    "acp": "AcpDriver",
}


def driver_for(client: str) -> type[Driver]:
    """With no client, the driver of a plain command."""
    module, name = (client, CLIENTS[client]) if client else ("plain", "PlainDriver")
    driver: type[Driver] = getattr(import_module(f"{__name__}.{module}"), name)
    return driver
