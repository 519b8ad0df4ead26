"""The handler of `postbox work`."""

from __future__ import annotations

import os
import shutil

from postbox.errors import UsageError
from postbox.runtime import launch
from postbox.schedules import keeping
from postbox.verbs.spec import Call, Result
from postbox.verbs.texts import items
from postbox.work.options import WorkOptions
from postbox.work.service import serve
from postbox.work.unit import unit
from postbox.work.worker import CommandWorker


def work(
    call: Call,
    *,
    command: list[str],
    concurrency: str | None,
    timeout: str | None,
    once: bool,
    per_hour: str | None,
    breaker: str | None,
    backoff: str | None,
    ttl: str | None,
    identities: list[str] | None,
    print_unit: bool,
) -> Result:
    typed = {"concurrency": concurrency, "timeout": timeout, "per-hour": per_hour}
    typed |= {"breaker": breaker, "backoff": backoff, "ttl": ttl}
    options = WorkOptions(command, typed, items(identities), once)
    if call.directory and not call.box.exists():
        call.box.create()
    call.box.require()
    call.box.introduce()
    if print_unit:
        typed |= {"identities": ",".join(options.identities or ()), "tenant": call.tenant}
        return _unit(call, options, {**typed, "dir": call.box.directory})
    keeping.adopt(call.box)
    return serve(CommandWorker(call.box.config, options, call.warn))


def _unit(call: Call, options: WorkOptions, typed: dict[str, str | None]) -> Result:
    if options.once:
        raise UsageError("a service does not stop when the queue is empty", "Drop --once.")
    flags = [f"--{name}={value}" for name, value in typed.items() if value]
    program = os.path.abspath(shutil.which(options.command[0]) or options.command[0])
    words = [*launch.own_command(), "work", *flags, "--", program, *options.command[1:]]
    text = unit(words, call.box.config.cwd, options.title(call.box.address))
    call.wants_json = False  # The output is meant to be saved as a unit file.
    return Result(dict, lambda: [text])
