"""The shell tool, for agents whose roster entry lists it. It is not sandboxed."""

from __future__ import annotations

import asyncio
import os
import tempfile
import time

from pydantic_ai import RunContext

from postbox.agents.assignment import Assignment
from postbox.model.envelope import MAX_ATTACHED_BYTES
from postbox.work import output
from postbox.work.command import Run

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
    with tempfile.TemporaryDirectory(prefix="postbox-agent-") as folder:
        run = Run(["sh", "-c", command], environment, "", folder, cwd=ctx.deps.member.folder)
        deadline, ended = time.monotonic() + seconds, False
        try:
            while not (ended := run.ended.is_set()):
                if time.monotonic() > deadline or run.printed_bytes() > MAX_ATTACHED_BYTES:
                    break
                await asyncio.sleep(_TICK_S)
        finally:
            if not ended:
                await asyncio.to_thread(run.stop)
        how = f"Exit code {run.exit_code}." if ended else _STOPPED
        return "\n".join(filter(None, (how, _shown(run.output), _shown(run.errors))))


def _shown(path: str) -> str:
    text = output.head(path, _MAX_SHOWN)
    return f"{text}\n…\n{output.tail(path)}" if os.path.getsize(path) > _MAX_SHOWN else text
