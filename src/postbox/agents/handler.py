"""The handler of `postbox agent`."""

from __future__ import annotations

import os
import sys
import threading
import warnings
from contextlib import redirect_stdout
from typing import Any, TextIO

from postbox.agents.roster import files
from postbox.agents.worker import AgentWorker
from postbox.errors import ConfigError, UsageError
from postbox.model.text import one_line
from postbox.schedules import keeping
from postbox.verbs.spec import Call, Result
from postbox.work.service import serve


def agent(
    call: Call, *, action: str, names: list[str] | None, roster: str | None, once: bool
) -> Result:
    if action.lower() != "run":
        raise UsageError(f'unknown action "{one_line(action, 40)}"', "Write postbox agent run.")
    if call.directory and not call.box.exists():
        call.box.create()
    call.box.require()
    path = _own_roster(call) if roster is None else os.path.abspath(os.path.expanduser(roster))
    # Show the SDKs' warnings, such as a model's deprecation, as postbox warnings.
    warnings.showwarning = lambda message, *_, **__: call.warn(one_line(str(message), 500))
    with redirect_stdout(sys.stderr):
        worker = AgentWorker(call.box.config, path, names or [], once=once, warn=call.warn)
    sys.stdout = _EventsOnly(sys.stdout)
    keeping.adopt(call.box)
    return serve(worker)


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
