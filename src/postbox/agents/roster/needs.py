"""What a roster needs of the machine: variables, programs and files."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator

from postbox.agents.roster import files
from postbox.agents.roster.schema import BUILT_IN, OPT_IN, VARIABLE, AgentSpec, Roster
from postbox.agents.roster.tables import suggestion
from postbox.errors import ConfigError
from postbox.model.text import one_line

ENTRY_POINTS = "postbox.tools"


def expand(text: str) -> str:
    return VARIABLE.sub(lambda found: os.environ.get(found[1], "").strip(), text)


def variables(roster: Roster, members: Iterable[AgentSpec]) -> dict[str, str]:
    """Map each environment variable that these agents need to the first agent that needs it."""
    found: dict[str, str] = {}
    for member in members:
        providers = [model.provider for model in member.models]
        texts = [provider.base_url for provider in providers]
        for server in filter(None, map(roster.servers.get, member.tools)):
            texts += [*server.command, *server.env.values(), server.url, *server.headers.values()]
        for name in (*(p.key_env for p in providers), *VARIABLE.findall("\n".join(texts))):
            if name:
                found.setdefault(name, member.name)
    return found


def redact(text: str, roster: Roster, member: AgentSpec) -> str:
    """Hide variables' values in an error, which may quote them and goes to a model or sender."""
    for name in variables(roster, [member]):
        if len(value := os.environ.get(name, "").strip()) >= 8:
            text = text.replace(value, f"${{{name}}}")
    return text


def tool_files(roster: Roster) -> dict[str, str]:
    folder = f"{roster.folder}/tools"
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return {name[:-3].lower(): f"{folder}/{name}" for name in names if name.endswith(".py")}


def unmet(
    roster: Roster, members: Iterable[AgentSpec], *, sees_packages: bool = True
) -> Iterator[ConfigError]:
    """Yield an error for each missing need, without running anything or calling a provider."""
    members = list(members)
    for name, agent in variables(roster, members).items():
        value = os.environ.get(name, "").strip()
        if not (value and value.isprintable()):
            state = "holds a line break or a control character" if value else "is not set"
            cause = f"{name} {state}, and the agent {agent} needs it"
            yield ConfigError(cause, f"Set it first: export {name}=...", variable=name)
    known = [*BUILT_IN, *OPT_IN, *roster.servers, *tool_files(roster), *_installed()]
    for tool in dict.fromkeys(tool for member in members for tool in member.tools):
        if (server := roster.servers.get(tool)) and server.command:
            program = expand(server.command[0])
            path = os.path.join(roster.folder, program) if "/" in program else program
            if not shutil.which(path):
                cause = f'{roster.path}: mcp.{tool} runs "{one_line(program)}", which is not found'
                yield ConfigError(cause, "Install it, and give each argument as a word of its own.")
        elif tool not in known and sees_packages:
            fix = suggestion(tool, known, "Add [mcp.NAME], or tools/NAME.py beside the roster.")
            yield ConfigError(f'{roster.path}: there is no tool "{one_line(tool, 64)}"', fix)
    for folder in {member.folder for member in members if member.folder}:
        if not os.path.isdir(folder):
            yield ConfigError(f"{roster.path}: there is no folder {one_line(folder)}", "Make it.")
    for name in files.knowledge_names(roster.path, [member.name for member in members]):
        try:
            files.read_knowledge(roster.path, name)
        except ConfigError as error:
            yield error


def unmet_by_workers(roster: Roster) -> Iterator[ConfigError]:
    """Yield an error for each worker whose options would be refused here."""
    for spec in roster.workers.values():
        try:
            spec.options()
        except ConfigError as error:
            yield error


def _installed() -> list[str]:
    from importlib.metadata import entry_points

    return [point.name.lower() for point in entry_points(group=ENTRY_POINTS)]
