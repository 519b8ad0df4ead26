"""The handler of `postbox work`."""

from __future__ import annotations

import os
import shutil

from postbox.errors import UsageError
from postbox.verbs.spec import Call, Result
from postbox.verbs.texts import items
from postbox.verbs.unit import NEVER_STOPS, printed_unit
from postbox.work.options import WorkOptions
from postbox.work.service import serve
from postbox.work.worker import CommandWorker


def work(
    call: Call,
    *,
    command: list[str] | None,
    client: str | None,
    worktree: bool,
    setup: str | None,
    check: str | None,
    check_timeout: str | None,
    land: str | None,
    push: str | None,
    concurrency: str | None,
    timeout: str | None,
    stall: str | None,
    leftovers: str | None,
    budget: str | None,
    once: bool,
    until: str | None,
    per_hour: str | None,
    breaker: str | None,
    backoff: str | None,
    ttl: str | None,
    identities: list[str] | None,
    print_unit: bool,
) -> Result:
    typed = {"client": client, "concurrency": concurrency, "timeout": timeout, "stall": stall}
    typed |= {"leftovers": leftovers, "budget": budget, "until": until, "per-hour": per_hour}
    typed |= {"breaker": breaker, "backoff": backoff, "ttl": ttl}
    typed |= {"worktree": "true" if worktree else None, "setup": setup, "check": check}
    typed |= {"check-timeout": check_timeout, "land": land, "push": push}
    options = WorkOptions(command or [], typed, items(identities), once, call.box.config.cwd)
    if call.directory and not call.box.exists():
        call.box.create()
        call.warn(f"made a new mailbox at {call.box.directory}")
    call.box.require()
    call.box.introduce()
    if print_unit:
        typed |= {"identities": ",".join(options.identities or ()), "tenant": call.tenant}
        return _unit(call, options, {**typed, "dir": call.box.directory})
    return serve(CommandWorker(call.box.config, options, call.warn))


def _unit(call: Call, options: WorkOptions, typed: dict[str, str | None]) -> Result:
    if options.once or options.until is not None:
        flag = "--once" if options.once else "--until"
        raise UsageError(NEVER_STOPS, f"Drop {flag}.")
    given = ((name, value) for name, value in typed.items() if value)
    flags = [f"--{name}" if name == "worktree" else f"--{name}={value}" for name, value in given]
    command = options.command
    if not options.driver.program:
        command = [os.path.abspath(shutil.which(command[0]) or command[0]), *command[1:]]
    return printed_unit(call, ["work", *flags, "--", *command], options.title(call.box.address))
