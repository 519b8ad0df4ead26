"""The agents view: lists a roster's agents and workers, and edits it and the knowledge files."""

from __future__ import annotations

import os
import re
from itertools import chain, islice

from postbox.agents.roster import files, needs, schema
from postbox.agents.roster.lines import line_of
from postbox.agents.roster.workers import WorkerSpec
from postbox.board.boss import Boss, Data
from postbox.board.redaction.key import key_for
from postbox.board.redaction.patterns import in_code, in_prose, masked
from postbox.board.redaction.placeholders import Redaction
from postbox.board.redaction.settings import is_key_itself
from postbox.board.redaction.values import NotToml
from postbox.board.request_data import RequestData
from postbox.board.roster_files import revision_of
from postbox.errors import ConfigError
from postbox.model.text import one_line, unix_lines, with_tilde

_MAX_UNMET, _MAX_DESCRIPTION = 10, 300
_CUT_WORD = re.compile(r"""(?<![^\s"])[^\s"]+…""")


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
    """Returns a file's revision, and its text unless the page already `has` that revision.

    Nothing can be hidden in a roster that is not TOML. It is `withheld` unless the page asks to
    `reveal` that very revision.
    """
    name = given.text("name")
    text, key = boss.roster_files.read(name), key_for(boss.desk.directory)
    data: Data = {"revision": revision_of(text, key)}
    if text is None or data["revision"] == given.text("has"):
        return data
    if name != files.NAME:
        return {**data, "text": text}
    if shown := _redacted(text, key):
        return {**data, **shown}
    if data["revision"] == given.text("reveal"):
        return {**data, "text": text, "revealed": True}
    return {**data, "withheld": _fault(text, boss.roster_files.path)}


def save(boss: Boss, given: RequestData) -> Data:
    """A roster's text is returned, since the edit may have added a secret or moved one."""
    roster_files, name, text = boss.roster_files, given.text("name"), unix_lines(given.text("text"))
    key = key_for(boss.desk.directory)
    old = roster_files.read_unchanged(name, given.text("revision"), key)
    if name == files.NAME:
        try:
            redaction = Redaction(old or "", key)
        except NotToml:
            redaction = Redaction("", key)
        text = redaction.restore(text)
        _parsed(text, roster_files.path)
    roster_files.write(name, text)
    saved = roster_files.read(name)
    shown = _redacted(saved or "", key) if name == files.NAME else {}
    return {"said": f"Saved {name}.", "revision": revision_of(saved, key), **shown}


def remove(boss: Boss, given: RequestData) -> Data:
    name = given.text("name")
    boss.roster_files.read_unchanged(name, given.text("revision"), key_for(boss.desk.directory))
    boss.roster_files.remove(name)
    return {"said": f"Removed {name}."}


def _redacted(text: str, key: bytes) -> Data:
    """Empty if the text is not TOML."""
    try:
        redaction = Redaction(text, key)
    except NotToml:
        return {}
    return {"text": redaction.text, "hidden": len(redaction)}


def _fault(text: str, path: str) -> str:
    try:
        _parsed(text, path)
    except ConfigError as error:
        return f"{error.cause}."
    return "its layout cannot be followed."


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
        problem = _without_secrets(f"it{problem}" if problem.startswith(" ") else problem)
        cause = f"line {line}: {problem}" if line else problem
        raise ConfigError(cause, _without_secrets(error.fix), line=line) from None


def _agent(member: schema.AgentSpec) -> Data:
    description = member.description[: 8 * _MAX_DESCRIPTION]
    return {
        "name": member.name,
        "description": one_line(masked(description, in_prose(description)), _MAX_DESCRIPTION),
        "models": [_without_secrets(model.name) for model in member.models],
        "tools": [_without_secrets(tool) for tool in member.tools],
    }


def _worker(spec: WorkerSpec) -> Data:
    """The command's arguments are left out, since they may hold a secret."""
    program = _without_secrets(spec.keys.get("client") or next(iter(spec.command), ""))
    return {"name": spec.name, "folder": with_tilde(spec.folder), "runs": one_line(program, 80)}


def _unmet_needs(roster: schema.Roster) -> list[str]:
    members = roster.members.values()
    lacks = islice(chain(needs.unmet(roster, members), needs.unmet_by_workers(roster)), _MAX_UNMET)
    text = "\n".join(map(_lack, lacks))
    for member in members:
        text = needs.redact(text, roster, member)
    return [_without_secrets(line) for line in text.replace(f"{roster.path}: ", "").splitlines()]


def _lack(error: ConfigError) -> str:
    text, variable = f"{error.cause}. {error.fix}", str(error.details.get("variable", ""))
    return text.replace(variable, "HIDDEN") if variable and is_key_itself(variable) else text


def _without_secrets(message: str) -> str:
    """A message may quote a value and cut it short, and half a secret is not recognised."""
    message = _CUT_WORD.sub("…", message)
    return masked(message, in_code(message))
