"""work"""

from __future__ import annotations

import os
import shutil
import signal
import time

from postbox.errors import UsageError
from postbox.model.names import short_id
from postbox.model.text import one_line
from postbox.runtime import launch
from postbox.schedules import keeping
from postbox.verbs.spec import Result
from postbox.verbs.texts import items
from postbox.work.options import WorkOptions
from postbox.work.unit import unit
from postbox.work.worker import Worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

    from postbox.agents.worker import Crew
    from postbox.verbs.spec import Call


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
    typed = {"concurrency": concurrency, "timeout": timeout, "per_hour": per_hour}
    typed |= {"breaker": breaker, "backoff": backoff, "ttl": ttl}
    terms = WorkOptions(command, identities=items(identities), once=once, **typed)
    if call.directory and not call.box.exists():
        call.box.create()
    call.box.require()
    call.box.introduce()
    if print_unit:
        typed |= {"identities": ",".join(terms.identities or ()), "tenant": call.tenant}
        return _unit(call, terms, {**typed, "dir": call.box.directory})
    keeping.adopt(call.box)
    return running(Worker(call.box.config, terms, call.warn), once=once)


def running(worker: Worker | Crew, *, once: bool) -> Result:
    for sign in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(sign) != signal.SIG_IGN:  # as under nohup
            signal.signal(sign, lambda *_: worker.stop())

    def events() -> Generator[dict[str, Any], None, None]:
        yield from worker.events()
        result.exit_code = int(once and not worker.went_well)

    feed = events()
    result = Result(dict, lambda: map(_line, feed))
    result.feed, result.close = feed, feed.close
    return result


def _unit(call: Call, terms: WorkOptions, typed: dict[str, str | None]) -> Result:
    if terms.once:
        raise UsageError("a service does not stop when the queue is empty", "Drop --once.")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in typed.items() if value]
    program = os.path.abspath(shutil.which(terms.command[0]) or terms.command[0])
    words = [*launch.own_command(), "work", *flags, "--", program, *terms.command[1:]]
    text = unit(words, call.box.config.cwd, terms.title(call.box.address))
    call.wants_json = False  # It is on its way to a file.
    return Result(dict, lambda: [text])


def _line(event: dict[str, Any]) -> str:
    what = f"{event['event']} {short_id(event['id'])}" if event["id"] else ""
    what = " ".join(filter(None, (event.get("agent"), what)))
    return f"{time.strftime('%H:%M:%S')} {': '.join(filter(None, (what, one_line(event['text']))))}"
