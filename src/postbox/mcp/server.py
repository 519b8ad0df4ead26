"""The protocol's side of the tools, the same on every transport."""

from __future__ import annotations

import asyncio
import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from postbox import __version__
from postbox.errors import PostboxError
from postbox.mcp import answers
from postbox.mcp.caller import Caller
from postbox.mcp.lease_keeper import LeaseKeeper
from postbox.mcp.tool_call import ToolCall
from postbox.mcp.tools import INSTRUCTIONS, TOOLS
from postbox.model.text import listed, one_line

MAX_CALLS = 100
# A cancellation and an answer can cross on the wire.
_CROSSING_S = 2.0
_TEND_S = 1.0
_log = logging.getLogger("postbox")

Context = ServerRequestContext[Any, Any]


class _RunningCall:
    """An errand in a thread, and what takes it back if it is abandoned."""

    def __init__(self, caller: Caller, tool_call: ToolCall, running: asyncio.Future[Any]) -> None:
        self.caller, self.tool_call, self.running = caller, tool_call, running
        self.returning: asyncio.Task[None] | None = None


class ToolServer(ABC):
    """A transport says who is calling, and by which connection."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MAX_CALLS)
        self._flights: set[_RunningCall] = set()
        self._just_answered: dict[tuple[str, str], _RunningCall] = {}
        self._lease_keeper = LeaseKeeper()
        self.server: Server[Any] = Server(
            "postbox",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=_list_tools,
            on_call_tool=self._call,
        )
        self.server.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, self._cancelled
        )

    @abstractmethod
    def caller_of(self, context: Context) -> Caller: ...

    def connection_of(self, context: Context) -> str:
        return ""

    def when_cut_off(self, context: Context, then: Callable[[], None]) -> None:  # noqa: B027
        """Call `then` once no answer to this request can be delivered."""

    async def attend(self) -> None:
        while True:
            await asyncio.sleep(_TEND_S)
            if self._lease_keeper:
                await asyncio.to_thread(self._lease_keeper.tend)

    async def part(self, session: str | None = None) -> None:
        """That session has gone, or all have."""
        for flight in self._flights_of(session):
            self._abandon(flight)
        await self._settled(session)
        await asyncio.to_thread(self._lease_keeper.end, session)

    async def _call(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if not (tool := TOOLS.get(params.name)):
            cause = f'there is no tool "{one_line(params.name, 40)}"'
            raise MCPError(types.INVALID_PARAMS, f"{cause}. There are {listed(list(TOOLS))}.")
        try:
            caller = self.caller_of(context)
            await self._settled(caller.session)
            if len(self._flights) >= MAX_CALLS:
                raise PostboxError(f"{MAX_CALLS} calls are under way", "Call again shortly.")
        except PostboxError as error:
            return _result(answers.refusal(error, tool), failed=True)
        tool_call = ToolCall(caller, tool, params.arguments or {})
        loop = asyncio.get_running_loop()
        flight = _RunningCall(caller, tool_call, loop.run_in_executor(self._threads, tool_call.run))
        self._flights.add(flight)
        self._lease_keeper.note(caller)
        self.when_cut_off(context, lambda: self._abandon_unanswered(flight))
        try:
            result = _result(await asyncio.shield(flight.running), failed=tool_call.failed)
        except BaseException:
            self._abandon(flight)
            raise
        if flight.returning:
            ended = PostboxError("the connection has ended", "Reconnect.")
            return _result(answers.refusal(ended, tool), failed=True)
        # With no await from here on, a cancellation comes before all of this or after it.
        tool_call.confirm()
        self._flights.discard(flight)
        self._lease_keeper.note(caller)
        if tool_call.waited:
            key = (self.connection_of(context), str(context.request_id))
            self._just_answered[key] = flight
            loop.call_later(_CROSSING_S, self._just_answered.pop, key, None)
        return result

    async def _cancelled(self, context: Context, params: types.CancelledNotificationParams) -> None:
        """The SDK deals with a call that is under way. This is for a wait that had just ended."""
        if flight := self._just_answered.pop(
            (self.connection_of(context), str(params.request_id)), None
        ):
            self._abandon(flight)

    def _abandon_unanswered(self, flight: _RunningCall) -> None:
        if flight in self._flights:
            self._abandon(flight)

    def _abandon(self, flight: _RunningCall) -> None:
        if not flight.returning:
            flight.tool_call.hurry()
            self._flights.add(flight)
            flight.returning = asyncio.create_task(self._take_back(flight))

    async def _take_back(self, flight: _RunningCall) -> None:
        try:
            await asyncio.wait([flight.running])
            await asyncio.to_thread(flight.tool_call.take_back)
        except PostboxError as error:
            _log.warning("a cancelled call could not be taken back: %s", error)
        finally:
            self._flights.discard(flight)

    async def _settled(self, session: str | None) -> None:
        """A session's next call must find its cancelled ones undone."""
        if returning := [f.returning for f in self._flights_of(session) if f.returning]:
            await asyncio.wait(returning)

    def _flights_of(self, session: str | None) -> list[_RunningCall]:
        return [flight for flight in self._flights if session in (None, flight.caller.session)]


def client_name(context: Context) -> str:
    params = context.session.client_params
    return params.client_info.name if params else ""


async def _list_tools(context: Context, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.schema(),
                annotations=types.ToolAnnotations(
                    read_only_hint=tool.read_only,
                    destructive_hint=tool.destructive,
                    open_world_hint=False,
                ),
            )
            for tool in TOOLS.values()
        ]
    )


def _result(answer: dict[str, Any], *, failed: bool) -> types.CallToolResult:
    # A file's name may hold bytes that are not UTF-8.
    text = json.dumps(answer, ensure_ascii=False).encode(errors="replace").decode()
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)],
        structured_content=json.loads(text),
        is_error=failed,
    )
