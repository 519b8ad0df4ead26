"""Scripted models behind OpenAI's Responses API and Google's Gemini API."""

import json
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from support.model_api import Refusal, Served


@dataclass
class Dropped:
    """A step in which the stream ends after this text, with no sign that the answer is whole."""

    text: str
    breaks_connection: bool = False


@dataclass
class CutOff:
    """A step in which the provider stops the answer after this text, for the given reason."""

    text: str
    reason: str


class _Scripted(Served):
    """Takes the same script as model_api.Model. A list of steps is one answer in several parts."""

    def __init__(self, script=()):
        self.requests = []
        self._steps = iter(script)

    @property
    def seen(self):
        """All that the model had been told by its last turn."""
        return "\n".join(_strings(self._told(self.requests[-1])))

    def answer(self, request):
        # Codex's newer models get their tools as an item of the input.
        has_tools = request.get("tools") or any("tools" in i for i in request.get("input", ()))
        if not has_tools:
            return "ok"
        self.requests.append(request)
        step = next(self._steps, "ok")
        return step() if callable(step) else step

    def handler(self):
        return _Handler


class ResponsesModel(_Scripted):
    path = "/responses"

    def error(self, refusal):
        return {"type": refusal.kind, "message": refusal.message}

    def _told(self, request):
        return [item for item in request["input"] if item.get("type") != "function_call"]

    def events(self, reply):
        usage = {"input_tokens": 1200, "output_tokens": 34, "total_tokens": 1234}
        response = {"id": uuid.uuid4().hex, "usage": usage}
        events = [{"type": "response.created", "response": {"id": response["id"]}}]
        for part in _parts(reply):
            events.append({"type": "response.output_item.done", "item": self._item(part)})
        if isinstance(reply, CutOff):
            response["incomplete_details"] = {"reason": reply.reason}
            events.append({"type": "response.incomplete", "response": response})
        elif not isinstance(reply, Dropped):
            events.append({"type": "response.completed", "response": response})
        return events

    def _item(self, part):
        key = uuid.uuid4().hex
        if isinstance(part, str):
            content = [{"type": "output_text", "text": part}]
            return {"type": "message", "role": "assistant", "id": f"msg_{key}", "content": content}
        if isinstance(part["input"], str):  # Codex's newer models call each tool from a script.
            return {"type": "custom_tool_call", "call_id": key, **part}
        namespace, _, name = part["name"].rpartition(".")
        call = {"type": "function_call", "call_id": key, "name": name}
        return {**call, "arguments": json.dumps(part["input"]), "namespace": namespace or None}


class GeminiModel(_Scripted):
    path = ":streamGenerateContent"

    def error(self, refusal):
        quota = {"@type": "type.googleapis.com/google.rpc.QuotaFailure"}
        quota["violations"] = [{"quotaId": refusal.kind}]
        return {"code": refusal.status, "message": refusal.message, "details": [quota]}

    def _told(self, request):
        told = [content for content in request["contents"] if content["role"] != "model"]
        return [request.get("systemInstruction"), told]

    def events(self, reply):
        contents = [{"role": "model", "parts": [self._part(part)]} for part in _parts(reply)]
        events = [{"candidates": [{"content": content}]} for content in contents]
        if not isinstance(reply, Dropped):
            reason = reply.reason if isinstance(reply, CutOff) else "STOP"
            usage = {"promptTokenCount": 1200, "candidatesTokenCount": 34, "totalTokenCount": 1234}
            events[-1]["candidates"][0]["finishReason"] = reason
            events[-1]["usageMetadata"] = usage
        return events

    def _part(self, part):
        if isinstance(part, str):
            return {"text": part}
        return {"functionCall": {"name": part["name"], "args": part["input"]}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.partition("?")[0].endswith(self.server.model.path):
            self.send_error(404)
            return
        reply = self.server.model.answer(request)
        if isinstance(reply, Refusal):
            error = self.server.model.error(reply)
            self.send_response(reply.status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"error": error}).encode())
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        if isinstance(reply, Dropped) and reply.breaks_connection:
            self.send_header("Content-Length", str(1 << 20))
        self.end_headers()
        for event in self.server.model.events(reply):
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def _parts(reply):
    if isinstance(reply, (Dropped, CutOff)):
        return [reply.text]
    return reply if isinstance(reply, list) else [reply]


def _strings(node):
    if isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _strings(child)
    elif isinstance(node, str):
        yield node
