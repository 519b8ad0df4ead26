"""At a worker's start, refuse flags that cannot work here. Then choose each job's workplace."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress

from postbox.config.git import Checkout
from postbox.config.links import read_links
from postbox.config.settings import Config
from postbox.errors import ConfigError, UsageError
from postbox.model.text import one_line
from postbox.work import commands
from postbox.work.held_task import HeldTask
from postbox.work.options import WorkOptions
from postbox.work.workplaces.folder import Workplace
from postbox.work.workplaces.project import Project
from postbox.work.workplaces.worktree import WorktreeWorkplace


def open_project(
    config: Config, options: WorkOptions, warn: Callable[[str], None]
) -> Project | None:
    """None for a worker that uses no worktrees. Raises UsageError."""
    _require_startable("setup", options.setup, config.cwd)
    # The set-up may be what installs the check's program. That is seen before each first run.
    _require_startable("check", options.check, "" if options.setup else config.cwd)
    if not options.uses_worktrees:
        if options.concurrency > 1 and Checkout(config.cwd).exists():
            warn(f"{options.concurrency} tasks will edit one checkout at once. Add --worktree")
        return None
    project = Project(config, options, warn)
    if options.land and not options.check:
        warn(f"with no --check, every change lands on {options.land} untested")
    if options.check and not options.setup and (name := _variable_into(project.repository.top)):
        warn(
            f"${name} leads into your checkout, so the check may test that and not the task's "
            "change. Give each worktree its own with --setup"
        )
    if options.land and not options.push and _has_pool(config):
        warn("it takes no task from a pool, since without --push another site could land it too")
    return project


def workplace_for(held: HeldTask, project: Project | None) -> Workplace:
    return WorktreeWorkplace(held, project) if project else Workplace(held)


def _variable_into(top: str) -> str:
    """An editable install in an active environment imports the checkout from any folder."""
    for name in ("VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH"):
        if any(f"{path}/".startswith(f"{top}/") for path in os.environ.get(name, "").split(":")):
            return name
    return ""


def _has_pool(config: Config) -> bool:
    with suppress(ConfigError):  # The links report that themselves.
        return any(link.kind == "nats" for link in read_links(config.directory).values())
    return False


def _require_startable(flag: str, line: str, folder: str) -> None:
    if line and (error := commands.syntax_error(line)):
        raise UsageError(f"--{flag} is not a valid shell command ({error})", "Correct it.")
    if line and folder and (program := commands.missing_program(line, folder)):
        shown = one_line(program, 80)
        if "/" in program and os.path.isfile(os.path.join(folder, program)):
            raise UsageError(
                f"--{flag} cannot be started: {shown} is not executable", f"Run: chmod +x {shown}"
            )
        cause = f'--{flag} cannot be started: there is no command "{shown}"'
        raise UsageError(cause, "Give a program on the PATH, or its path.")
