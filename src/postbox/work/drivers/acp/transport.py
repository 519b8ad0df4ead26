"""An ACP agent's process, as a transport for the SDK: one JSON-RPC message on each line.

The SDK's own transport discards what is not the protocol, holds a line of any length in memory,
and misses the agent's exit while a child of the agent keeps the pipe open.
"""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_MAX_LINE_BYTES = 64 << 20
# A banner is tolerated, but a program that prints this much before any message is no agent.
_MAX_BANNER_BYTES = 1 << 18
_CHUNK_BYTES = _MAX_KEPT_BYTES = 1 << 16
_EXIT_WAIT_S, _POLL_S = 2, 0.05


class AgentTransport:
    """`on_text` is given each line that is not a message."""

    def __init__(self, process: asyncio.subprocess.Process, on_text: Callable[[str], None]) -> None:
        assert process.stdin and process.stdout
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self._on_text, self._unread = on_text, bytearray()
        self._last_message, self._text_bytes = b"", 0
        self._fault = ""
        self.last_heard = time.monotonic()

    async def send(self, message: dict[str, Any]) -> None:
        # There is no wait for the write, so an agent that reads nothing cannot block the adapter.
        if not self._stdin.is_closing():
            self._stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        while line := await self._read_line():
            await asyncio.sleep(0)  # The SDK handles the previous message in a task of its own.
            with suppress(ValueError, RecursionError):
                message = json.loads(line.decode(errors="replace"))
                if isinstance(message, dict) and message.get("jsonrpc") == "2.0":
                    self._last_message = line[:_MAX_KEPT_BYTES]
                    return message
            self._pass_on(line)
            self._text_bytes += len(line)
            if not self._last_message and self._text_bytes > _MAX_BANNER_BYTES:
                self._fault = "it kept printing what is not ACP"
                break
        return None

    async def close(self) -> None:
        """End the agent. What it leaves running is the worker's to end or keep."""
        for ask_to_end in (self._stdin.close, self._process.terminate, self._process.kill):
            with suppress(ProcessLookupError):
                ask_to_end()
            if await self._exits_soon():
                return

    def pass_on_the_rest(self, *, with_last_message: bool) -> None:
        """After a failure, what was last received may show the reason."""
        self._pass_on(self._last_message if with_last_message else b"")
        self._pass_on(bytes(self._unread[:_MAX_KEPT_BYTES]))

    async def why_it_ended(self) -> str:
        if self._fault or not await self._exits_soon():
            return self._fault or "it closed its output"
        code = self._process.returncode or 0
        return f"it was ended by signal {-code}" if code < 0 else f"it exited with code {code}"

    async def _read_line(self) -> bytes:
        """Empty when there is no more to read."""
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if searched > _MAX_LINE_BYTES:
                self._fault = f"it printed a line of more than {_MAX_LINE_BYTES >> 20} MiB"
                return b""
            if not (data := await self._read()):
                end = searched
                break
            self._unread += data
        line = bytes(self._unread[: end + 1])
        del self._unread[: end + 1]
        return line

    async def _read(self) -> bytes:
        while True:
            had_exited = self._process.returncode is not None
            with suppress(asyncio.TimeoutError):
                data = await asyncio.wait_for(self._stdout.read(_CHUNK_BYTES), 0.5)
                self.last_heard = time.monotonic()
                return data
            if had_exited:
                return b""

    async def _exits_soon(self) -> bool:
        # `Process.wait` would also wait for the pipes to close.
        deadline = time.monotonic() + _EXIT_WAIT_S
        while self._process.returncode is None and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_S)
        return self._process.returncode is not None

    def _pass_on(self, line: bytes) -> None:
        if text := line[:_MAX_KEPT_BYTES].decode(errors="replace").rstrip():
            is_cut = len(line) > _MAX_KEPT_BYTES
            self._on_text(f"{text} [postbox cut the rest of this line]" if is_cut else text)
