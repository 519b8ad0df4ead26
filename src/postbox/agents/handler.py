"""The handler of `postbox agent`."""

from __future__ import annotations

import os
import sys
import threading
import warnings
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import Any, TextIO

from postbox.agents.roster import files, needs
from postbox.agents.roster.schema import Roster
from postbox.agents.supervisor import Supervisor
from postbox.errors import ConfigError, MissingExtra, UsageError
from postbox.model.text import one_line
from postbox.runtime import extras
from postbox.verbs.spec import Call, Result
from postbox.verbs.unit import NEVER_STOPS, printed_unit
from postbox.work.service import serve


def agent(
    call: Call,
    *,
    action: str,
    names: list[str] | None,
    roster: str | None,
    once: bool,
    print_unit: bool,
) -> Result:
    if action.lower() != "run":
        raise UsageError(f'unknown action "{one_line(action, 40)}"', "Write postbox agent run.")
    if once and print_unit:
        raise UsageError(NEVER_STOPS, "Drop --once.")
    _require_tomllib()
    if call.directory and not call.box.exists():
        call.box.create()
    call.box.require()
    path = _own_roster(call) if roster is None else os.path.abspath(os.path.expanduser(roster))
    parsed, names = files.load(path), names or []
    members, _ = parsed.select(names)
    if members:
        extras.require("agents", "a model-driven agent")
    if print_unit:
        return _unit(call, parsed, names)
    # Show the SDKs' warnings, such as a model's deprecation, as postbox warnings.
    warnings.showwarning = lambda message, *_, **__: call.warn(one_line(str(message), 500))
    with redirect_stdout(sys.stderr):
        supervisor = Supervisor(call.box.config, path, names, once, call.warn)
    sys.stdout = _EventsOnly(sys.stdout)
    call.box.remember_place()
    return serve(supervisor)


def _require_tomllib() -> None:
    """On an older Python, the bundled CLI hands over to the installed command, if there is one."""
    if find_spec("tomllib"):
        return
    try:
        extras.require("agents", "a roster")
    except MissingExtra:
        install = extras.install_command("agents")
        newer = "Put one first on the PATH as python3 and delete ~/.cache/postbox/python"
        fix = f"{newer}, or install postbox: {install}"
        raise MissingExtra("a roster needs Python 3.11 or later", fix, extra="agents") from None


def _unit(call: Call, roster: Roster, names: list[str]) -> Result:
    """The agents' keys are not checked, since a service does not get them from this shell."""
    members, workers = roster.select(names)
    mailbox, tenant = call.box.directory, call.box.config.tenant
    for spec in workers.values():
        options = spec.options()
        if options.once or options.until is not None:
            key = "once" if options.once else "until"
            raise spec.refusal(key, f"cannot be used: {NEVER_STOPS}", "Remove it.")
        if conflict := spec.wiring_conflict(mailbox, tenant):
            call.warn(conflict)
    chosen = [*members, *workers] if names else []
    words = ["agent", "run", *chosen, f"--roster={roster.path}", f"--dir={mailbox}"]
    words += [f"--tenant={tenant}"] if tenant else []
    title = " ".join(["roster", os.path.basename(os.path.dirname(mailbox)), *chosen])
    folders = [spec.folder for spec in workers.values()] + [m.folder for m in members.values()]
    paths = [roster.folder, *filter(None, folders)]
    return printed_unit(call, words, title, paths, [*needs.variables(roster, members.values())])


class _EventsOnly:
    """A stdout for the main thread's events. Other threads (users' tools) write to stderr."""

    def __init__(self, stdout: TextIO) -> None:
        self._stdout = stdout

    def __getattr__(self, name: str) -> Any:
        is_main = threading.current_thread() is threading.main_thread()
        return getattr(self._stdout if is_main else sys.stderr, name)


def _own_roster(call: Call) -> str:
    path = files.own_roster(call.box.directory)
    if os.path.lexists(path):
        return path
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    fix = "Write one there, or name one with --roster."
    if os.path.exists(files.NAME):
        fix = f"A roster can run commands. Review the one here, then add --roster {files.NAME}"
    raise ConfigError(f"there is no roster at {path}", fix)
