"""One call of a tool, which can be undone if the client stops listening."""

from __future__ import annotations

from typing import Any

from postbox.desk import Desk
from postbox.errors import ConfigError, LeaseNotOwned, PostboxError, WaitTimeout
from postbox.mcp import answers
from postbox.mcp.caller import Caller
from postbox.mcp.tool import Tool
from postbox.verbs.spec import Call


class ToolCall:
    """The methods block and are called one at a time, but `stop_waiting` is safe at any moment."""

    def __init__(self, caller: Caller, tool: Tool, arguments: dict[str, Any]) -> None:
        self._caller, self._tool, self._arguments = caller, tool, arguments
        self._wait_stopped = False
        self._box: Desk | None = None
        self._claimed: str | None = None
        self._locked: str | None = None
        self._receipts: list[str] = []
        self.waited = False
        self.failed = False

    def run(self) -> dict[str, Any]:
        warnings: list[str] = []
        try:
            values = self._tool.values(self._arguments)
            self.waited = values.get("timeout") is not None
            self._box = box = self._caller.desk(warnings.append)
            box.context.ends_waits = lambda: self._wait_stopped
            with box.guard:
                answer = self._answer(Call(warnings.append, self._caller.folder, box), box, values)
        except PostboxError as error:
            answer = answers.refusal(error, self._tool)
            self.failed = not isinstance(error, WaitTimeout)
            self._box = None  # So that nothing read before the error is marked as seen.
        return answers.with_warnings(answer, warnings)

    def stop_waiting(self) -> None:
        self._wait_stopped = True

    def confirm(self) -> None:
        """Mark the items in the answer as seen, now that it is being sent."""
        if self._box:
            self._receipts = self._box.confirm_receipts()

    def undo(self) -> None:
        """Nobody saw the answer, so nothing stays claimed, locked or marked as read."""
        if not self._box:
            return
        try:
            with self._box.guard:
                self._box.withdraw_receipts(self._receipts)
            if self._claimed:
                self._box.release(self._claimed)
            if self._locked:
                self._box.release_lock(self._locked)
        except LeaseNotOwned:
            pass  # The claim or lock has already ended.

    def _answer(self, call: Call, box: Desk, values: dict[str, Any]) -> dict[str, Any]:
        name, page = self._tool.name, values.pop("page", None) or 1
        # Without this check, `send` would create a mailbox here that no other agent reads.
        if not box.is_wired():
            raise ConfigError(
                f"{self._caller.folder} is not wired to a postbox mailbox",
                "Ask your user which mailbox to join, and have this run in that folder: "
                "postbox init --mailbox PATH. Then call again; no restart is needed.",
            )
        box.introduce()
        locking = name == "lock" and values["action"].lower() == "acquire"
        before = [(k.name, k.holder) for k in box.locks()] if locking and box.exists() else []
        data = self._tool.verb.load()(call, **values).data()
        if name == "claim" and not data["repeated"]:
            self._claimed = data["id"]
        if locking and (data["name"], data["holder"]) not in before:
            self._locked = data["name"]
        if name == "who":
            me = box.reader(None)
            data["me"] = {"address": me.address, "session": me.owner}
        if name in ("plan", "status"):
            return answers.first_tasks(data)
        return answers.inbox(data, page) if name == "inbox" else answers.whole(data)
