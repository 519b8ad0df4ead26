"""The agents view: lists a roster's agents and workers, and edits it and the knowledge files."""

from __future__ import annotations

import os
from itertools import chain, islice

from postbox.agents.roster import files, needs, schema
from postbox.agents.roster.lines import line_of
from postbox.agents.roster.redaction import STAND_IN, Redaction
from postbox.agents.roster.workers import WorkerSpec
from postbox.board.boss import Boss, Data
from postbox.board.request_data import RequestData
from postbox.board.roster_files import revision_of
from postbox.errors import ConfigError
from postbox.model.text import one_line, unix_lines, with_tilde

_MAX_UNMET = 10


def look(boss: Boss, given: RequestData) -> Data:
    roster_files = boss.roster_files
    data = {
        "path": with_tilde(roster_files.path),
        "exists": os.path.exists(roster_files.path),
        "editable": roster_files.editable,
        "knowledge": roster_files.knowledge(),
        "agents": [],
        "workers": [],
        "lacks": [],
    }
    if not data["exists"]:
        return data
    try:
        roster = _parsed(files.read_text(roster_files.path), roster_files.path)
    except ConfigError as error:
        return {**data, "problem": str(error)}
    agents = [_agent(member) for member in roster.members.values()]
    workers = [_worker(spec) for spec in roster.workers.values()]
    return {**data, "agents": agents, "workers": workers, "lacks": _unmet_needs(roster)}


def file(boss: Boss, given: RequestData) -> Data:
    """Returns a file's revision, and its text unless the page already `has` that revision."""
    name = given.text("name")
    text = boss.roster_files.read(name)
    data: Data = {"revision": revision_of(text)}
    if text is None or data["revision"] == given.text("has"):
        return data
    if name != files.NAME:
        return {**data, "text": text}
    redaction = Redaction(text)
    return {**data, "text": redaction.text, "hidden": len(redaction)}


def save(boss: Boss, given: RequestData) -> Data:
    roster_files, name, text = boss.roster_files, given.text("name"), unix_lines(given.text("text"))
    old = roster_files.read_unchanged(name, given.text("revision"))
    if name == files.NAME:
        text = Redaction(old or "").restore(text)
        if lost := STAND_IN.search(text):
            line = text.count("\n", 0, lost.start()) + 1
            cause = f"line {line}: the value that {lost[0]} stood for is no longer known"
            raise ConfigError(cause, "Type it again, or better, write ${VARIABLE}.", line=line)
        _parsed(text, roster_files.path)
    roster_files.write(name, text)
    return {"said": f"Saved {name}.", "revision": revision_of(roster_files.read(name))}


def remove(boss: Boss, given: RequestData) -> Data:
    name = given.text("name")
    boss.roster_files.read_unchanged(name, given.text("revision"))
    boss.roster_files.remove(name)
    return {"said": f"Removed {name}."}


def _parsed(text: str, path: str) -> schema.Roster:
    try:
        roster = schema.parse(text, path)
        for error in needs.unmet_by_workers(roster):
            if error.details.get("is_mistake"):
                raise error
        return roster
    except ConfigError as error:
        problem = error.cause.removeprefix(path).removeprefix(": ")
        line = line_of(problem, text)
        problem = Redaction(f"it{problem}" if problem.startswith(" ") else problem).text
        cause = f"line {line}: {problem}" if line else problem
        raise ConfigError(cause, error.fix, line=line) from None


def _agent(member: schema.AgentSpec) -> Data:
    return {
        "name": member.name,
        "description": one_line(member.description, 300),
        "models": [model.name for model in member.models],
        "tools": member.tools,
    }


def _worker(spec: WorkerSpec) -> Data:
    """The command's arguments are left out, since they may hold a secret."""
    program = Redaction(spec.keys.get("client") or next(iter(spec.command), "")).text
    return {"name": spec.name, "folder": with_tilde(spec.folder), "runs": one_line(program, 80)}


def _unmet_needs(roster: schema.Roster) -> list[str]:
    members = roster.members.values()
    lacks = islice(chain(needs.unmet(roster, members), needs.unmet_by_workers(roster)), _MAX_UNMET)
    text = "\n".join(f"{Redaction(lack.cause).text}. {lack.fix}" for lack in lacks)
    for member in members:
        text = needs.redact(text, roster, member)
    return text.replace(f"{roster.path}: ", "").splitlines()
