"""Receive what an ACP agent sends: pass its updates on as events, and answer its requests."""

from __future__ import annotations

import json
import sys
from typing import Any

from acp import CLIENT_METHODS, schema
from acp.connection import StreamDirection, StreamEvent

from postbox.work.drivers.acp.permissions import PermissionRule, command_of, paths_of

# Even with every character escaped, an event stays within the length that the driver reads.
_MAX_TEXT_LENGTH = 100_000


def emit(kind: str, **fields: object) -> None:
    """Print one event for the driver. `driver.py` lists them."""
    cut = {k: v[:_MAX_TEXT_LENGTH] if isinstance(v, str) else v for k, v in fields.items()}
    sys.stdout.write(json.dumps({"type": kind, **cut}) + "\n")
    sys.stdout.flush()


class UnattendedClient:
    """The SDK calls `session_update` and `request_permission`, and drops what it does not know."""

    def __init__(self, rule: PermissionRule) -> None:
        self._rule = rule
        self.session = ""
        """It is set as the prompt is sent. Any update before that is a session's history."""
        self.title_is_command = False
        self.earlier_usd: float | None = None
        """What the session had cost before the prompt, if the agent said."""
        self.last_result: object = None
        self.unanswered_requests = 0
        self._calls: dict[str, dict[str, Any]] = {}

    def observe(self, event: StreamEvent) -> None:
        """See each message before the SDK parses it, for what the SDK would not pass on."""
        if event.direction is not StreamDirection.INCOMING:
            return
        method = str(event.message.get("method"))
        self.last_result = event.message.get("result", self.last_result)
        if method == CLIENT_METHODS["session_request_permission"]:
            self.unanswered_requests += 1
        elif method.startswith(("fs/", "terminal/")):  # The agent was told that there are none.
            emit("denied", action=method)

    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        if not self.session:
            if isinstance(update, schema.UsageUpdate) and (usd := _usd_in(update)) is not None:
                self.earlier_usd = usd
        elif isinstance(update, schema.SessionUpdateTokenUsage):
            emit("tokens", usage=_as_json(update.usage))
        elif session_id != self.session:
            emit("progress")
        elif isinstance(update, (schema.AgentMessageChunk, schema.AgentThoughtChunk)):
            _pass_on_text(update)
        elif isinstance(update, (schema.ToolCallStart, schema.ToolCallProgress)):
            self._pass_on_call(update)
        elif isinstance(update, schema.UsageUpdate):
            emit("usage", usd=_usd_in(update))
        else:
            emit("progress")

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: object,
    ) -> schema.RequestPermissionResponse:
        call = self._pass_on_call(tool_call)
        offered = {option.kind: option.option_id for option in reversed(options)}
        # An answer for always would outlast this run, and cover calls that the rule never sees.
        is_allowed = "allow_once" in offered and self._rule.allows(
            call, title_is_command=self.title_is_command
        )
        if not is_allowed:
            emit("denied", action=f"{call.get('kind', 'other')}({_subject_of(call)})")
        self.unanswered_requests -= 1
        chosen = offered.get("allow_once" if is_allowed else "reject_once")
        if chosen is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    def _pass_on_call(
        self, update: schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
    ) -> dict[str, Any]:
        """Return all that is known of the call, since an update holds only what has changed."""
        key, changes = update.tool_call_id, _as_json(update)
        is_new = isinstance(update, schema.ToolCallStart) or key not in self._calls
        earlier = {} if is_new else self._calls[key]
        self._calls[key] = call = earlier | changes
        tool, subject = call.get("kind", "other"), _subject_of(call)
        if is_new or (earlier and subject != _subject_of(earlier)):
            emit("call", tool=tool, subject=subject, is_new=is_new)
        if update.status in ("completed", "failed"):
            blocks = [item.get("content", {}) for item in call.get("content", ())]
            text = "\n".join(block["text"] for block in blocks if "text" in block)
            has_failed = update.status == "failed"
            emit("result", tool=tool, subject=subject, text=text, has_failed=has_failed)
            self._calls[key] = {}  # A call may hold whole files, so only its id is kept.
        else:
            emit("progress")
        return call


def _pass_on_text(update: schema.AgentMessageChunk | schema.AgentThoughtChunk) -> None:
    kind = "text" if isinstance(update, schema.AgentMessageChunk) else "thought"
    text = update.content.text if isinstance(update.content, schema.TextContentBlock) else ""
    # Gemini CLI marks a thought in this way when its model's answer has broken off.
    if kind == "thought" and (update.field_meta or {}).get("retry"):
        emit("broken_off")
        return
    for start in range(0, len(text), _MAX_TEXT_LENGTH):
        emit(kind, text=text[start : start + _MAX_TEXT_LENGTH], message=update.message_id)


def _subject_of(call: dict[str, Any]) -> str:
    paths = "" if call.get("kind") == "execute" else ", ".join(paths_of(call))
    return command_of(call) or paths or call.get("title", "")


def _usd_in(update: schema.UsageUpdate) -> float | None:
    return update.cost.amount if update.cost and update.cost.currency == "USD" else None


def _as_json(model: Any) -> dict[str, Any]:
    fields: dict[str, Any] = model.model_dump(by_alias=True, exclude_none=True)
    return fields
