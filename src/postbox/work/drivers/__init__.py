"""One driver for each kind of program that a worker runs. `driver.py` has the interface.

To drive another client, write a module like `codex.py`, and list its class here.
"""

from __future__ import annotations

from importlib import import_module

from postbox.work.drivers.driver import Driver

# A driver is imported only when it is used. Each is a module here and the name of its class.
CLIENTS = {
    "claude": ("claude", "ClaudeDriver"),
    "codex": ("codex", "CodexDriver"),
    "gemini": ("gemini", "GeminiDriver"),
    "acp": ("acp.driver", "AcpDriver"),
}


def driver_for(client: str) -> type[Driver]:
    """With no client, the driver of a plain command."""
    module, name = CLIENTS[client] if client else ("plain", "PlainDriver")
    driver: type[Driver] = getattr(import_module(f"{__name__}.{module}"), name)
    return driver
