"""A shell, for an agent whose roster gives it one. It is no sandbox."""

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

# No key is among them.
_PASSED_ON = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR")
_MAX_SHOWN, _TICK_S = 30_000, 0.05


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
        how = (
            f"Exit code {run.exit_code}."
            if ended
            else "It ran or printed too long, and was stopped."
        )
        return "\n".join(filter(None, (how, _shown(run.output), _shown(run.errors))))


def _shown(path: str) -> str:
    text = output.head(path, _MAX_SHOWN)
    return f"{text}\n…\n{output.tail(path)}" if os.path.getsize(path) > _MAX_SHOWN else text
