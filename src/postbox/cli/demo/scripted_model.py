"""The model of the demo's team: a script behind OpenAI's API. The agents and tools are real."""

from __future__ import annotations

import json
import re
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

ROSTER = """
[defaults]
model = "script:demo"

[providers.script]
base_url = "http://127.0.0.1:{port}/v1"

[agents.coordinator]
description = "Asks the others, and answers."

[agents.orders]
description = "Knows where orders are."

[agents.archive]
description = "Finds earlier mail."
"""
_ORDERS = {
    "1042": "left on Monday, and arrives tomorrow",
    "1043": "is being packed",
    "1044": "waits for its payment",
}
_MAX_ORDERS = 5
Call = tuple[str, dict[str, Any]]


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            step = _next_step(asked["messages"])
        except (ValueError, LookupError, TypeError):
            self.send_error(400)
            return
        said: dict[str, Any] = {"content": step}
        if not isinstance(step, str):
            said = {"tool_calls": [_tool_call(*call) for call in step]}
        choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": "stop"}
        heading = {"id": uuid.uuid4().hex, "object": "chat.completion", "created": 0}
        with suppress(OSError):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({**heading, "model": "demo", "choices": [choice]}).encode())

    def log_message(self, *_: object) -> None:
        pass


def _next_step(messages: list[dict[str, Any]]) -> str | list[Call]:
    """An answer, or calls of tools. The messages begin with the prompt of one of the three."""
    agent = re.findall(r"You are (\w+)", messages[0]["content"])[0]
    latest = max(n for n, message in enumerate(messages) if message["role"] == "user")
    results = [message["content"] for message in messages[latest:] if message["role"] == "tool"]
    # The first line is postbox's own, and a reply's quoted lines are not what it asks.
    task = re.sub(r"\A.*|^[ |]*(>|Attached).*", "", messages[latest]["content"], flags=re.MULTILINE)
    numbers = list(dict.fromkeys(re.findall(r"\b1\d{3}\b", task)))[:_MAX_ORDERS]
    if agent == "orders":
        states = (f"Order {n} {_ORDERS.get(n, 'is not known')}." for n in numbers)
        return " ".join(states) or f"No order was named. I know {', '.join(_ORDERS)}."
    if agent == "archive":
        return _count_mails(results[0]) if results else [("search_mailbox", {"words": "mail:"})]
    if results:
        return _summary(results[-1])
    subtasks = [
        {"to": "orders", "task": f"Where are these orders? {' '.join(numbers)}"},
        {"to": "archive", "task": "What else has this person asked?"},
    ]
    status = {"text": "I am asking orders and archive."}
    return [("report_status", status), ("fan_out", {"subtasks": subtasks})]


def _count_mails(found: str) -> str:
    subjects = re.findall(r"^\w{8}: done task from mail:.*?Z: (.*)", found, re.MULTILINE)
    return f"Earlier mail: {'; '.join(subjects)}" if subjects else "I see no earlier mail of yours."


def _summary(answers: str) -> str:
    found = re.findall(r"^(\w+) \(\w{8}\) answered:\n(.*)", answers, re.MULTILINE)
    rows = ["| {} | {} |".format(name, said.replace("|", "/")) for name, said in found]
    return "\n".join(("Here is what **the team** found.", "", "| Who | Says |", "|---|---|", *rows))


def _tool_call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": uuid.uuid4().hex, "type": "function", "function": function}
