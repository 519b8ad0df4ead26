"""One call of a tool, which can be taken back if the client stops listening."""

from __future__ import annotations

from typing import Any

from postbox.desk import Desk
from postbox.errors import ConfigError, LeaseNotOwned, PostboxError, WaitTimeout
from postbox.mcp import answers
from postbox.mcp.caller import Caller
from postbox.mcp.tool import Tool
from postbox.verbs.spec import Call


class ToolCall:
    """Its methods block, and are called one at a time; `hurry` may be called at any moment."""

    def __init__(self, caller: Caller, tool: Tool, arguments: dict[str, Any]) -> None:
        self._caller, self._tool, self._arguments = caller, tool, arguments
        self._hurried = False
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
            box.context.ends_waits = lambda: self._hurried
            with box.guard:
                answer = self._answer(Call(warnings.append, self._caller.folder, box), box, values)
        except PostboxError as error:
            answer = answers.refusal(error, self._tool)
            self.failed = not isinstance(error, WaitTimeout)
            self._box = None  # What was read before the refusal is not delivered.
        return answers.with_warnings(answer, warnings)

    def hurry(self) -> None:
        self._hurried = True

    def confirm(self) -> None:
        """The answer is on its way."""
        if self._box:
            self._receipts = self._box.confirm_receipts()

    def take_back(self) -> None:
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
            pass  # It has ended some other way.

    def _answer(self, call: Call, box: Desk, values: dict[str, Any]) -> dict[str, Any]:
        name, page = self._tool.name, values.pop("page", None) or 1
        # The CLI's send would start a mailbox here, which no other agent reads.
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
        return answers.inbox(data, page) if name == "inbox" else answers.whole(data)
