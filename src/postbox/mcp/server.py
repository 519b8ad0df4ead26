"""List, call and cancel tools: the part of the MCP server that both transports share."""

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
from postbox.mcp.tool import Tool
from postbox.mcp.tool_call import ToolCall
from postbox.mcp.tools import INSTRUCTIONS, TOOLS
from postbox.model.text import listed, one_line

MAX_CALLS = 100
# A cancellation and an answer can cross on the wire.
_CROSSING_S = 2.0
_RENEW_S = 1.0
_log = logging.getLogger("postbox")

Context = ServerRequestContext[Any, Any]


class _RunningCall:
    """A tool call that runs in a thread, and the asyncio task that undoes it if it is abandoned."""

    def __init__(self, caller: Caller, tool_call: ToolCall, running: asyncio.Future[Any]) -> None:
        self.caller, self.tool_call, self.running = caller, tool_call, running
        self.undoing: asyncio.Task[None] | None = None


class ToolServer(ABC):
    """Each transport's subclass says who is calling, and on which connection."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MAX_CALLS)
        self._calls: set[_RunningCall] = set()
        self._just_answered: dict[tuple[str, str], _RunningCall] = {}
        self._lease_keeper = LeaseKeeper()
        self.server: Server[Any] = Server(
            "postbox",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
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

    async def keep_leases(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_S)
            if self._lease_keeper:
                await asyncio.to_thread(self._lease_keeper.renew)

    async def end_session(self, session: str | None = None) -> None:
        """End the given session, or all sessions if it is None, and undo unanswered calls."""
        for call in self._calls_of(session):
            self._abandon(call)
        await self._await_undoing(session)
        await asyncio.to_thread(self._lease_keeper.end, session)

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        try:
            is_linked = await asyncio.to_thread(self.caller_of(context).has_links)
        except PostboxError:
            is_linked = True  # The calls will say what is wrong. Until then, a client should ask.
        return types.ListToolsResult(tools=[_described(t, is_linked) for t in TOOLS.values()])

    async def _call(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if not (tool := TOOLS.get(params.name)):
            cause = f'there is no tool "{one_line(params.name, 40)}"'
            raise MCPError(types.INVALID_PARAMS, f"{cause}. There are {listed(list(TOOLS))}.")
        try:
            caller = self.caller_of(context)
            await self._await_undoing(caller.session)
            if len(self._calls) >= MAX_CALLS:
                raise PostboxError(f"{MAX_CALLS} calls are under way", "Call again shortly.")
        except PostboxError as error:
            return _result(answers.refusal(error, tool), failed=True)
        tool_call = ToolCall(caller, tool, params.arguments or {})
        loop = asyncio.get_running_loop()
        call = _RunningCall(caller, tool_call, loop.run_in_executor(self._threads, tool_call.run))
        self._calls.add(call)
        self._lease_keeper.track(caller)
        self.when_cut_off(context, lambda: self._abandon_unanswered(call))
        try:
            result = _result(await asyncio.shield(call.running), failed=tool_call.failed)
        except BaseException:
            self._abandon(call)
            raise
        if call.undoing:
            ended = PostboxError("the connection has ended", "Reconnect.")
            return _result(answers.refusal(ended, tool), failed=True)
        # With no await from here on, a cancellation comes before all of this or after it.
        tool_call.confirm()
        self._calls.discard(call)
        self._lease_keeper.track(caller)
        if tool_call.waited:
            key = (self.connection_of(context), str(context.request_id))
            self._just_answered[key] = call
            loop.call_later(_CROSSING_S, self._just_answered.pop, key, None)
        return result

    async def _cancelled(self, context: Context, params: types.CancelledNotificationParams) -> None:
        """Undo a waiting call that was answered just before. The SDK cancels running calls."""
        key = (self.connection_of(context), str(params.request_id))
        if call := self._just_answered.pop(key, None):
            self._abandon(call)

    def _abandon_unanswered(self, call: _RunningCall) -> None:
        if call in self._calls:
            self._abandon(call)

    def _abandon(self, call: _RunningCall) -> None:
        if not call.undoing:
            call.tool_call.stop_waiting()
            self._calls.add(call)
            call.undoing = asyncio.create_task(self._undo(call))

    async def _undo(self, call: _RunningCall) -> None:
        try:
            await asyncio.wait([call.running])
            await asyncio.to_thread(call.tool_call.undo)
        except PostboxError as error:
            _log.warning("a cancelled call could not be undone: %s", error)
        finally:
            self._calls.discard(call)

    async def _await_undoing(self, session: str | None) -> None:
        """Wait until the session's cancelled calls are undone, so that its next call sees that."""
        if undoing := [c.undoing for c in self._calls_of(session) if c.undoing]:
            await asyncio.wait(undoing)

    def _calls_of(self, session: str | None) -> list[_RunningCall]:
        return [call for call in self._calls if session in (None, call.caller.session)]


def client_name(context: Context) -> str:
    params = context.session.client_params
    return params.client_info.name if params else ""


def _described(tool: Tool, is_linked: bool) -> types.Tool:
    """Codex asks its user before it calls a tool that is destructive or open-world."""
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema(),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only,
            destructive_hint=tool.destructive,
            open_world_hint=tool.writes_outside and is_linked,
        ),
    )


def _result(answer: dict[str, Any], *, failed: bool) -> types.CallToolResult:
    # A file's name may hold bytes that are not UTF-8.
    text = json.dumps(answer, ensure_ascii=False).encode(errors="replace").decode()
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)],
        structured_content=json.loads(text),
        is_error=failed,
    )
