"""What is wrong with the user's own roster for a mailbox, and with its keys."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from importlib.util import find_spec

from postbox.agents.roster import files, keys, needs
from postbox.agents.roster.schema import Roster
from postbox.errors import ConfigError
from postbox.model.problems import ERROR, WARNING, Problem, edit
from postbox.runtime import extras


def problems(mailbox: str) -> Iterator[Problem]:
    path = files.own_roster(mailbox)
    if not os.path.lexists(path):
        return
    is_bundled = bool(sys.flags.no_site)
    installed = extras.installed_command() if is_bundled else None
    if not (installed or extras.is_present("agents")):
        yield Problem(WARNING, f"{path} needs the agents extra", extras.install_command("agents"))
    if not find_spec("tomllib"):
        fix = f"{installed or 'postbox'} doctor"
        yield Problem(WARNING, f"{path} was not checked, which needs Python 3.11", fix)
        return
    try:
        roster = files.load(path)
    except ConfigError as error:
        yield Problem(ERROR, str(error).rstrip("."), edit(path))
        return
    unset = []
    for lack in needs.unmet(roster, roster.members.values(), sees_packages=not is_bundled):
        if variable := lack.details.get("variable"):
            # The agents may well be started with another environment.
            unset.append(variable)
            yield Problem(WARNING, lack.cause, f"export {variable}=...")
        else:
            yield Problem(ERROR, str(lack).rstrip("."), edit(path))
    yield from _key_problems(roster, unset)


def _key_problems(roster: Roster, unset: list[object]) -> Iterator[Problem]:
    used = (model.provider for member in roster.members.values() for model in member.models)
    for provider in dict.fromkeys(used):
        where, variable = provider.base_url, provider.key_env
        if variable in unset:
            continue
        if (is_taken := keys.is_taken(provider)) is None:
            yield Problem(WARNING, f"{where} cannot be reached", edit(roster.path))
        elif not is_taken and variable:
            yield Problem(ERROR, f"{where} refuses the key in {variable}", f"export {variable}=...")
        elif not is_taken:
            yield Problem(ERROR, f"{where} wants a key: set its key_env", edit(roster.path))
