"""Check a roster, by default the user's own for a mailbox, and the API keys that it needs."""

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


def problems(mailbox: str, named: str | None) -> Iterator[Problem]:
    path = named or files.own_roster(mailbox)
    if not (named or os.path.lexists(path)):
        return
    is_bundled = bool(sys.flags.no_site)
    installed = extras.installed_command() if is_bundled else None
    if not find_spec("tomllib"):
        fix = f"{installed} doctor" if installed else extras.install_command("agents")
        yield Problem(WARNING, f"{path} was not checked: that needs Python 3.11", fix)
        return
    try:
        roster = files.load(path)
    except ConfigError as error:
        yield Problem(ERROR, str(error).rstrip("."), edit(path))
        return
    if roster.members and not (installed or extras.is_present("agents")):
        yield Problem(WARNING, f"{path} needs the agents extra", extras.install_command("agents"))
    yield from _worker_problems(roster, mailbox)
    unset = []
    for missing in needs.unmet(roster, roster.members.values(), sees_packages=not is_bundled):
        if variable := missing.details.get("variable"):
            # Only a warning, since the agents may be started with a different environment.
            unset.append(variable)
            yield Problem(WARNING, missing.cause, f"export {variable}=...")
        else:
            yield Problem(ERROR, str(missing).rstrip("."), edit(path))
    yield from _key_problems(roster, unset)


def _worker_problems(roster: Roster, mailbox: str) -> Iterator[Problem]:
    for spec in roster.workers.values():
        try:
            spec.options()
            # The tenant is chosen when the roster is run, so only the mailbox is compared.
            conflict = spec.mailbox_conflict(mailbox)
        except ConfigError as error:
            yield Problem(ERROR, str(error).rstrip("."), edit(roster.path))
        else:
            if conflict:
                yield Problem(WARNING, conflict, edit(roster.path))


def _key_problems(roster: Roster, unset: list[object]) -> Iterator[Problem]:
    used = (model.provider for member in roster.members.values() for model in member.models)
    for provider in dict.fromkeys(used):
        where, variable = provider.base_url, provider.key_env
        if variable in unset:
            continue
        if (is_accepted := keys.is_accepted(provider)) is None:
            yield Problem(WARNING, f"{where} cannot be reached", edit(roster.path))
        elif not is_accepted and variable:
            yield Problem(ERROR, f"{where} refuses the key in {variable}", f"export {variable}=...")
        elif not is_accepted:
            yield Problem(ERROR, f"{where} needs an API key: set key_env", edit(roster.path))
