"""The handler of `postbox doctor`."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from typing import Any

from postbox.config.clients import CLIENTS
from postbox.config.load import working_directory
from postbox.context.place import Place
from postbox.errors import UnsafeFileSystem
from postbox.model.problems import ERROR, UNSAFE, WARNING
from postbox.model.text import count, listed, one_line, with_tilde
from postbox.setup.doctor.checkup import Checkup
from postbox.setup.doctor.integrations import Integration, examine
from postbox.verbs.spec import Call, Result

_EXIT_CODES = {UNSAFE: UnsafeFileSystem.exit_code, ERROR: 1, WARNING: 0}
_MAX_SHOWN = 50
_QUOTED, _PLAIN = re.compile(r"""(?:'[^']*'|"'")+"""), re.compile(r"[\w ./]", re.ASCII)


def doctor(call: Call, *, integrations: bool, repair: bool, roster: str | None) -> Result:
    repaired = []
    if repair and call.box.exists():
        repaired = call.box.health().repair_locks()
        place = Place(call.box.context)
        if place.is_replaced and not place.former_path():
            place.remember(afresh=True)
    cwd = call.cwd or working_directory()
    checkup = Checkup(cwd, call.directory, call.tenant, roster)
    clients = examine(cwd, checkup.mailbox) if integrations else []
    found = [*checkup.problems, *(problem for each in clients for problem in each.problems)]
    problems = sorted(found, key=lambda problem: -_EXIT_CODES[problem.level])
    code = _EXIT_CODES[problems[0].level] if problems else 0
    if code == UnsafeFileSystem.exit_code:
        summary = f"the file system ({checkup.file_system}) is not safe for a mailbox"
    elif checkup.proven:
        summary = f"rename is atomic and exclusive here ({checkup.file_system})"
    else:
        summary = "rename could not be tried"

    def data() -> dict[str, Any]:
        return {
            "ok": not code,
            "dir": checkup.mailbox,
            "note": summary,
            "fileSystem": checkup.file_system,
            "repaired": repaired,
            "problems": [vars(problem) for problem in problems],
            **({"integrations": [_described(each) for each in clients]} if integrations else {}),
        }

    def lines() -> Iterator[str]:
        yield f"{with_tilde(checkup.mailbox or 'No mailbox')}: {summary}."
        for each in clients:
            state = f"receiving, through {each.through}" if each.receiving else "not receiving"
            yield f"{each.client.title}: {state}."
        if integrations and not clients:
            yield f"None of {listed([client.title for client in CLIENTS])} is installed."
        for path in repaired:
            yield f"Repaired the lock {one_line(path, 500)}; what lay in it is in quarantine/."
        for problem in problems[:_MAX_SHOWN]:
            yield f"{problem.level}: {one_line(problem.problem, 2000)}"
            yield f"  fix: {_on_one_line(problem.fix)}"
        more = "; --json lists them all" if problems[_MAX_SHOWN:] else ""
        yield f"{count(len(problems), 'problem')}{more}." if problems else "No problems."

    return Result(data, lines, exit_code=code)


def _on_one_line(command: str) -> str:
    """Have `printf` spell each quoted word that holds a line break or a control character."""

    def spelled(quoted: re.Match[str]) -> str:
        if quoted[0].isprintable():
            return quoted[0]
        word = os.fsencode(shlex.split(quoted[0])[0])
        text = "".join(chr(b) if _PLAIN.match(chr(b)) else f"\\{b:03o}" for b in word)
        return f"\"$(printf '{text}')\""

    return command if command.isprintable() else _QUOTED.sub(spelled, command)


def _described(each: Integration) -> dict[str, Any]:
    through = each.through or None
    return {"client": each.client.name, "receiving": each.receiving, "through": through}
