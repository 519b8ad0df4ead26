"""The shell tool, for agents whose roster entry lists it. It is not sandboxed."""

from __future__ import annotations

import asyncio
import os
import threading
import time

from pydantic_ai import RunContext

from postbox.agents.assignment import Assignment
from postbox.model.envelope import MAX_ATTACHED_BYTES
from postbox.work.excerpt import Excerpt
from postbox.work.process import Process

# Only these variables are passed on, so that the command does not inherit API keys.
_PASSED_ON = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR")
_MAX_SHOWN, _TICK_S = 30_000, 0.05
_STOPPED = "It ran or printed too long, and was stopped."


async def shell(ctx: RunContext[Assignment], command: str, seconds: int = 120) -> str:
    """Run a command with sh. attach_file takes the path of any file that it makes.

    Args:
        command: The command line.
        seconds: Stop it after this long.
    """
    environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    is_cancelled = threading.Event()
    folder = ctx.deps.member.folder or os.curdir
    run = asyncio.to_thread(_run, command, folder, environment, seconds, is_cancelled)
    running = asyncio.ensure_future(run)
    try:
        return await asyncio.shield(running)
    finally:
        # A thread cannot be cancelled, so tell it to stop the command, and wait until it has.
        is_cancelled.set()
        await asyncio.wait([running])


def _run(
    command: str,
    folder: str,
    environment: dict[str, str],
    seconds: int,
    is_cancelled: threading.Event,
) -> str:
    out, err, deadline = Excerpt(_MAX_SHOWN), Excerpt(_MAX_SHOWN), time.monotonic() + seconds
    words, token = ["sh", "-c", command], os.urandom(8).hex()
    with Process(words, folder, environment, token, out.add, err.add, b"") as process:
        while process.exit_code is None and time.monotonic() < deadline:
            if is_cancelled.is_set() or out.total_bytes + err.total_bytes > MAX_ATTACHED_BYTES:
                break
            process.pump(_TICK_S)
        if (exit_code := process.exit_code) is None:
            process.stop()
    how = _STOPPED if exit_code is None else f"Exit code {exit_code}."
    return "\n".join(filter(None, (how, _shown(out), _shown(err))))


def _shown(output: Excerpt) -> str:
    return output.text() if output.is_whole else f"{output.head(_MAX_SHOWN)}\n…\n{output.tail()}"
