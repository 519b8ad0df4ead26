"""The user's own tools: `tools/NAME.py` beside the roster, or an installed entry point."""

from __future__ import annotations

import inspect
import sys
from dataclasses import dataclass
from importlib import metadata, util
from typing import Any

from pydantic_ai.toolsets import FunctionToolset

from postbox.agents.roster import needs
from postbox.agents.roster.schema import Roster
from postbox.errors import ConfigError
from postbox.model.text import one_line


@dataclass(frozen=True)
class PrivateTool:
    functions: FunctionToolset[Any]
    instructions: str


def load(roster: Roster, name: str) -> PrivateTool:
    """Load a tool, which is one function or all the public functions that a module defines."""
    path = needs.tool_files(roster).get(name)
    try:
        found = _import(path, name) if path else _installed(name)
        functions = [found] if callable(found) else _public_functions(found)
        tools: FunctionToolset[Any] = FunctionToolset(functions)
    except (Exception, SystemExit) as error:
        why = one_line(f"{type(error).__name__}: {error}")
        raise ConfigError(f"the tool {path or name} cannot be loaded ({why})", "Fix it.") from None
    if not functions:
        raise ConfigError(f"the tool {path or name} has no public function", "Define one.")
    if not isinstance(instructions := getattr(found, "INSTRUCTIONS", ""), str):
        raise ConfigError(f"INSTRUCTIONS of the tool {path or name} is no text", "Make it a str.")
    return PrivateTool(tools, inspect.cleandoc(instructions))


def _import(path: str, name: str) -> Any:
    spec = util.spec_from_file_location(f"postbox_tool_{name}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _installed(name: str) -> Any:
    points = metadata.entry_points(group=needs.ENTRY_POINTS)
    return next(point for point in points if point.name.lower() == name).load()


def _public_functions(module: Any) -> list[Any]:
    return [
        function
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    ]
