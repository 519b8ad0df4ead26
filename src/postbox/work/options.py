"""The validated options of `postbox work`."""

from __future__ import annotations

import shutil

from postbox.errors import UsageError
from postbox.model.names import display
from postbox.model.text import one_line
from postbox.model.times import lease_ms

MAX_CONCURRENCY = 64


class WorkOptions:
    def __init__(
        self,
        command: list[str],
        flags: dict[str, str | None],
        identities: list[str] | None,
        once: bool,
    ) -> None:
        if not shutil.which(command[0]):
            fix = "Give a program on the PATH, or its path, and each argument as a word of its own."
            raise UsageError(f'there is no command "{one_line(command[0], 80)}"', fix)
        if not shutil.which("ps"):
            raise UsageError("a worker needs ps to stop a command's children", "Install procps.")
        self.command, self.identities, self.once = command, identities, once
        self.concurrency = _number("concurrency", flags, MAX_CONCURRENCY) or 1
        self.per_hour = _number("per-hour", flags, 1_000_000)
        self.breaker = _number("breaker", flags, 1_000_000) or 5
        self.timeout_ms = None if flags["timeout"] is None else lease_ms(flags["timeout"])
        self.backoff_ms = lease_ms("30s" if flags["backoff"] is None else flags["backoff"])
        # The lease is renewed, so it can be short, which frees a killed worker's task sooner.
        self.ttl_ms = lease_ms("2m" if flags["ttl"] is None else flags["ttl"])

    def addresses(self, own: str) -> list[str]:
        return self.identities or [own]

    def title(self, own: str) -> str:
        return ",".join(map(display, self.addresses(own)))


def _number(flag: str, flags: dict[str, str | None], maximum: int) -> int | None:
    if (typed := flags[flag]) is None:
        return None
    if not (typed.isdecimal() and len(typed) < 10 and 1 <= int(typed) <= maximum):
        cause = f'--{flag} cannot be "{one_line(typed, 40)}"'
        raise UsageError(cause, f"Use a whole number from 1 to {maximum}.")
    return int(typed)
