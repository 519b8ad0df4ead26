"""Scripted models behind Anthropic's and OpenAI's APIs, and `postbox agent run` as a process."""

import json
import re
import subprocess
import sys
import threading
import uuid
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.model_api import Refusal, _text_of, tool
from support.shop import REPOSITORY

KEY = "a-dummy-key-for-tests"
PATIENCE_S = 90


def fan_out(**tasks):
    """A step in which the model gives each named coworker a task."""
    return tool("fan_out", subtasks=[{"to": to, "task": task} for to, task in tasks.items()])


def repeat(request):
    """A step in which the model says what it was just told."""
    return request.news


def obey(request):
    """A model that makes the calls in its task, and answers with their results."""
    if request.turn:
        return repeat(request)
    _, _, calls = request.news.partition("Call: ")
    return json.JSONDecoder().raw_decode(calls)[0] if calls else "The answer is heron."


def calling(*calls):
    return f"Call: {json.dumps(calls)}"


def via(coworker, *calls):
    return tool("delegate", to=coworker, task=calling(*calls))


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def system(self):
        own = [m for m in self.body["messages"] if m["role"] in ("system", "developer")]
        return _text_of(self.body.get("system") or own)

    @property
    def agent(self):
        return re.search(r"You are ([\w-]+), an agent", self.system)[1]

    @property
    def told(self):
        """All of the conversation, the model's own words too."""
        return _text_of(self.body["messages"])

    @property
    def news(self):
        """What came since the model last spoke: a task, or the results of its calls."""
        messages = [m for m in self.body["messages"] if m["role"] not in ("system", "developer")]
        own = [n for n, message in enumerate(messages, 1) if message["role"] == "assistant"]
        return _text_of(messages[max(own, default=0) :])

    @property
    def turn(self):
        """How often the model has spoken since the latest task."""
        messages = self.body["messages"]
        tasks = [n for n, m in enumerate(messages) if re.match(r"Task \w{8} from", _text_of(m))]
        return sum(message["role"] == "assistant" for message in messages[tasks[-1] :])

    @property
    def tools(self):
        return [entry.get("function", entry)["name"] for entry in self.body.get("tools", ())]


class Models:
    """`scripts[agent]` has a step for each turn of a task, and its last step is repeated.

    The step follows from the conversation alone, so a request that is made again after a kill gets
    the same answer. It is text, a `tool` call or a list of them, a `Refusal`, or a function that
    takes the Request and gives one of those.
    """

    def __init__(self, **scripts):
        self.scripts, self.requests = scripts, []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.models = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def asked(self, agent):
        return [request for request in self.requests if request.agent == agent]

    def answer(self, request):
        self.requests.append(request)
        script = self.scripts.get(request.agent, ["ok"])
        step = script[min(request.turn, len(script) - 1)]
        return step(request) if callable(step) else step

    def providers(self):
        """A roster's tables that lead every provider here."""
        paths = {"anthropic": "", "openai": "/v1", "openrouter": "/api/v1"}
        return "".join(
            f'\n[providers.{name}]\nbase_url = "{self.url}{path}"\nkey_env = "MODEL_KEY"\n'
            for name, path in paths.items()
        )


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """The list of models, which is how a key is tried."""
        self.send_response(200 if self.headers["Authorization"] == f"Bearer {KEY}" else 401)
        self.end_headers()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(data := self.rfile.read(length)) < length:
            return  # The agent was killed.
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path.partition("?")[0], headers, json.loads(data))
        if not request.path.endswith(("/v1/messages", "/v1/chat/completions")):
            self.send_error(404)
            return
        reply, status = self.server.models.answer(request), 200
        if isinstance(reply, Refusal):
            error = {"type": reply.kind, "code": reply.kind, "message": reply.message}
            status, body = reply.status, {"type": "error", "error": error}
        else:
            speak = _anthropic if request.path == "/v1/messages" else _openai
            body = speak([reply] if isinstance(reply, dict) else reply, request.body["model"])
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def _anthropic(reply, model):
    if isinstance(reply, str):
        content, stop = [{"type": "text", "text": reply}], "end_turn"
    else:
        content = [{**call, "type": "tool_use", "id": f"toolu_{_key()}"} for call in reply]
        stop = "tool_use"
    usage = {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 10}
    message = {"id": f"msg_{_key()}", "type": "message", "role": "assistant", "model": model}
    return {**message, "content": content, "stop_reason": stop, "usage": usage}


def _openai(reply, model):
    if isinstance(reply, str):
        said, stop = {"content": reply}, "stop"
    else:
        said, stop = {"tool_calls": list(map(_function_call, reply))}, "tool_calls"
    choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": stop}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    heading = {"id": _key(), "object": "chat.completion", "created": 1}
    return {**heading, "model": model, "provider": "local", "choices": [choice], "usage": usage}


def _function_call(call):
    """An input that is text goes as it is, so that it can be malformed."""
    given = call["input"]
    function = {
        "name": call["name"],
        "arguments": given if type(given) is str else json.dumps(given),
    }
    return {"id": f"call_{_key()}", "type": "function", "function": function}


def _key():
    return uuid.uuid4().hex


class Running:
    def __init__(self, process):
        self.process, self.events = process, []

    def until(self, event, agent=None):
        for line in self.process.stdout:
            self.events.append(said := json.loads(line))
            if said["event"] == event and agent in (None, said["agent"]):
                return said
        pytest.fail(f"it ended before it said {event}: {self.events}")

    def kill(self):
        self.process.kill()
        self.process.wait()


class Team(ExitStack):
    """A roster whose every provider is `models`, run in one of the shop's folders."""

    def __init__(self, shop, models, folder="lead"):
        super().__init__()
        self.shop, self.models, self.folder = shop, models, folder
        self.roster = shop.home / "team" / "agents.toml"
        self.roster.parent.mkdir(exist_ok=True)
        self.env = {"PYTHONPATH": str(REPOSITORY / "src"), "MODEL_KEY": KEY}
        self.program = [sys.executable, "-m", "postbox"]

    def write(self, agents, defaults="", top=""):
        if not re.search(r"^model =", defaults, re.MULTILINE):
            defaults += '\nmodel = "anthropic:claude-sonnet-4-6"'
        staged = self.roster.with_suffix(".new")
        staged.write_text(f"{top}\n[defaults]\n{defaults}\n{agents}\n{self.models.providers()}")
        staged.replace(self.roster)

    def command(self, *words):
        return [*self.program, "agent", "run", "--roster", self.roster, *words]

    def once(self, *names):
        """Until no task is ready. What it gives also has the `events`."""
        ran = self.shop.execute(self.command("--once", *names), self.folder, self.env, timeout=400)
        ran.events = [json.loads(line) for line in ran.out.splitlines()]
        return ran

    def start(self, *names):
        process = subprocess.Popen(
            self.command(*names),
            cwd=self.shop.root / self.folder,
            env={**self.shop.environment, **self.env},
            stdout=subprocess.PIPE,
            text=True,
        )
        timer = threading.Timer(2 * PATIENCE_S, process.kill)
        timer.start()
        self.callback(timer.cancel)
        self.enter_context(process)
        self.callback(process.kill)
        running = Running(process)
        running.until("running")
        return running
