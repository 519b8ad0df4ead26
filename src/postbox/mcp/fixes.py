"""An error's fix, with its commands worded as tools and its flags as fields."""

from __future__ import annotations

from postbox.errors import Command, Fix, Flag
from postbox.mcp.tool import Tool
from postbox.mcp.tools import TOOLS
from postbox.model.location import TODO
from postbox.model.text import listed


def worded(fix: str, called: Tool) -> str:
    """A command or flag that no tool has stays in shell syntax, unless the fix has a fallback."""
    if not isinstance(fix, Fix):
        return fix
    text = ""
    for part in fix.parts:
        if isinstance(part, str):
            text += worded(part, called)
        elif name := _field(part, called) if isinstance(part, Flag) else _tool(part):
            text += f"the {name}" if text else f"The {name}"
        elif fix.otherwise:
            return worded(fix.otherwise, called)
        else:
            text += str(part)
    return text


def _field(flag: Flag, called: Tool) -> str | None:
    name = called.field_for(flag.name)
    return name and f"field {name}"


def _tool(command: Command) -> str | None:
    if command.verb == "retry":
        command = Command("move", *command.operands, TODO)
    if not (tool := TOOLS.get(command.verb)):
        return None
    given = dict(zip((operand.into for operand in tool.verb.operands), command.operands))
    given |= {flag.name: flag.value for flag in command.flags if flag.name not in ("help", "next")}
    if not all(map(tool.field_for, given)):
        return None
    fields = [f"{tool.field_for(argument)} {value}".rstrip() for argument, value in given.items()]
    if any(flag.name == "next" for flag in command.flags):
        fields.append(f"no {tool.field_for('task_id')}")
    return f"tool {tool.name}, with {listed(fields)}" if fields else f"tool {tool.name}"
