"""The program that `driver.py` runs. It takes an ACP agent through one prompt, on the official SDK.

Its arguments are its settings in JSON and then the agent's command. The prompt is its stdin, and
it prints the events that `driver.py` lists. The agent shares its stderr.
"""

from __future__ import annotations

import asyncio
import json
import logging
import os
import sys
import time
from typing import Any, cast

import acp
from acp import schema
from pydantic import ValidationError

from postbox import __version__
from postbox.work.drivers.acp.client import UnattendedClient, emit
from postbox.work.drivers.acp.permissions import PermissionRule
from postbox.work.drivers.acp.transport import AgentTransport

_QUIET_S, _MAX_WAIT_FOR_QUIET_S = 0.25, 10


class _OtherVersion(Exception):
    pass


class _Exchange:
    def __init__(self, settings: dict[str, Any], transport: AgentTransport) -> None:
        self._settings, self._transport, self._folder = settings, transport, settings["folder"]
        rule = PermissionRule(
            self._folder,
            settings["mailbox"],
            settings["allowed"],
            os.path.realpath,
            settings["check"],
        )
        self._client = client = UnattendedClient(rule)
        # The SDK's type for a client lists every optional method too.
        self._agent = acp.connect_to_agent(
            cast("acp.Client", client), transport, observers=[client.observe]
        )
        self._method = "initialize"

    async def perform(self, prompt: str) -> None:
        """Its last event is `end` or `error`."""
        details: dict[str, object] = {}
        try:
            await self._prompt(await self._open_session(await self._initialize()), prompt)
            return
        except acp.RequestError as error:
            why = f"{self._method} failed"
            details = {"code": error.code, "said": str(error), "data": json.dumps(error.data)}
        except _OtherVersion as version:
            why = f"it speaks version {version} of ACP, and postbox speaks {acp.PROTOCOL_VERSION}"
        except asyncio.TimeoutError:
            why = f"it did not answer initialize within {self._settings['initialize_s']} seconds"
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"])) or "the result"
            why = f"its answer to {self._method} is not ACP: {where} is missing or unknown"
        except ConnectionError:
            why = f"{await self._transport.why_it_ended()} before it answered {self._method}"
            details = {"is_gone": True}
        self._transport.pass_on_the_rest(with_last_message=not self._client.session)
        emit("error", why=why, **details)

    async def _initialize(self) -> schema.AgentCapabilities:
        # No files and no terminals are offered, so the agent uses its own tools and its own limits.
        offered = schema.ClientCapabilities.model_validate({"tokenUsage": {}})
        own = schema.Implementation(name="postbox", version=__version__)
        asking = self._agent.initialize(acp.PROTOCOL_VERSION, offered, own)
        answer = await asyncio.wait_for(asking, self._settings["initialize_s"])
        if answer.protocol_version != acp.PROTOCOL_VERSION:
            raise _OtherVersion(answer.protocol_version)
        # Gemini CLI sends no arguments with a call, but a shell call's title is its exact command.
        name = answer.agent_info.name if answer.agent_info else ""
        self._client.title_is_command = name == "gemini-cli"
        return answer.agent_capabilities or schema.AgentCapabilities()

    async def _open_session(self, capabilities: schema.AgentCapabilities) -> str:
        if earlier := str(self._settings["session"]):
            try:
                if await self._resume(earlier, capabilities):
                    return earlier
                why = "the agent cannot resume one"
            except acp.RequestError as error:
                why = f"{self._method} failed ({error})"
            emit("line", text=f"Starting a new session, because {why}.")
        self._method = "session/new"
        answer = await self._agent.new_session(self._folder)
        self._client.earlier_usd = 0.0
        return answer.session_id

    async def _resume(self, session: str, capabilities: schema.AgentCapabilities) -> bool:
        if capabilities.session_capabilities and capabilities.session_capabilities.resume:
            self._method = "session/resume"
            await self._agent.resume_session(session_id=session, cwd=self._folder, mcp_servers=[])
        elif capabilities.load_session:
            self._method = "session/load"
            await self._agent.load_session(session_id=session, cwd=self._folder)
        else:
            return False
        # History that an agent still replays after its answer would look like this run's work.
        deadline = time.monotonic() + _MAX_WAIT_FOR_QUIET_S
        while time.monotonic() < min(deadline, self._transport.last_heard + _QUIET_S):
            await asyncio.sleep(_QUIET_S)
        return True

    async def _prompt(self, session: str, prompt: str) -> None:
        client, self._method = self._client, "session/prompt"
        client.session = session
        emit("begin", session=session, earlier_usd=client.earlier_usd)
        text = schema.TextContentBlock(text=prompt)
        answer = await self._agent.prompt(session_id=session, prompt=[text])
        if client.unanswered_requests:  # The SDK has answered with an error, which is a refusal.
            emit("denied", action="a request that postbox cannot read")
        # Agents state their tokens in a draft field of the answer, which the SDK leaves out.
        result = client.last_result if isinstance(client.last_result, dict) else {}
        emit("end", stop_reason=answer.stop_reason, usage=result.get("usage"))


async def _run(settings: dict[str, Any], command: list[str], prompt: str) -> None:
    # The driver has changed PYTHONPATH for this program, and the agent must not inherit that.
    environment = {**os.environ, "PYTHONPATH": settings["python_path"]}
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env={name: value for name, value in environment.items() if value is not None},
        )
    except OSError as error:
        emit("error", why=f"it cannot be started: {error.strerror}")
        return
    transport = AgentTransport(process, lambda text: emit("line", text=text))
    try:
        await _Exchange(settings, transport).perform(prompt)
    finally:
        await transport.close()


def main() -> None:
    # The SDK logs a traceback for each message that it does not know.
    logging.disable()
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    loop = asyncio.new_event_loop()
    loop.run_until_complete(_run(json.loads(sys.argv[1]), sys.argv[2:], prompt))
    # A normal exit would warn about the pipes that a child of the agent still holds.
    os._exit(0)


if __name__ == "__main__":
    main()
