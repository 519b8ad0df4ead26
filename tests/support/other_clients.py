"""The real Codex and Gemini CLIs, with a throwaway home, a dummy key and only a scripted model."""

import json
import os
import subprocess
from contextlib import contextmanager

from support import offline
from support.other_models import GeminiModel, ResponsesModel
from support.parts import missing, require
from support.shop import BUNDLED

_DUMMY_KEY = "dummy-key-for-a-local-mock"
_URL = "http://{}:{}".format(*offline.ADDRESS)
_CODEX_CONFIG = f"""\
# Only a scripted model, and no calls home.
model = "scripted"
model_provider = "mock"
check_for_update_on_startup = false
# A script calls a tool at once, so the first turn must wait for the servers.
mcp_optional_startup_grace_ms = 60000

[model_providers.mock]
name = "mock"
base_url = "{_URL}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"

[analytics]
enabled = false

[feedback]
enabled = false
"""
_GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


class _Client:
    def __init__(self, shop, name, environment):
        self._program = require(name, f"{name.upper()}_BIN")
        if not offline.is_possible():
            missing("`unshare` cannot make a network namespace here")
        self.shop, self.home = shop, shop.home / f".{name}"
        self.home.mkdir(exist_ok=True)
        scratch = shop.home / "tmp"
        scratch.mkdir(mode=0o700, exist_ok=True)
        self.environment = {"TMPDIR": str(scratch), "LANG": "C.UTF-8", **environment}

    @contextmanager
    def started(self, words, folder, model, *, under=(), **streams):
        environment = {**self.shop.environment, **self.environment}
        options = {"cwd": self.shop.root / folder, "env": environment, **streams}
        running = offline.running([*under, self._program, *map(str, words)], **options)
        with running as (process, listener), model.serving(listener):
            yield process

    def work(self, folder, model, *words):
        """What `postbox work --once` prints, with this client as its command."""
        worker = (BUNDLED, "work", "--once", "--timeout", "2m", "--")
        with self.started(words, folder, model, under=worker, stdout=subprocess.PIPE) as process:
            return process.communicate(timeout=300)[0].decode()

    def drive(self, folder, model, *flags, options=()):
        """The events of `postbox work --once --client NAME OPTIONS -- FLAGS`."""
        name = self.home.name.lstrip(".")
        path = f"{os.path.dirname(self._program)}:{self.shop.environment['PATH']}"
        environment = {**self.shop.environment, **self.environment, "PATH": path}
        words = [BUNDLED, "work", "--once", "--client", name, *options, "--", *flags]
        settings = {"cwd": self.shop.root / folder, "env": environment, "stdout": subprocess.PIPE}
        with offline.running(words, **settings) as (process, listener), model.serving(listener):
            return [json.loads(line) for line in process.communicate(timeout=120)[0].splitlines()]

    def _finish(self, words, folder, model):
        """The model, with what the client printed as its `printed`."""
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        with self.started(words, folder, model, **pipes) as process:
            model.printed = process.communicate(timeout=240)[0].decode()
        assert process.returncode == 0, model.printed
        return model


class Codex(_Client):
    def __init__(self, shop):
        super().__init__(shop, "codex", {"MOCK_KEY": _DUMMY_KEY})
        (self.home / "config.toml").write_text(_CODEX_CONFIG)

    def limit_retries(self, retries):
        limits = f"request_max_retries = 0\nstream_max_retries = {retries}\nwire_api"
        (self.home / "config.toml").write_text(_CODEX_CONFIG.replace("wire_api", limits))

    def approve_hooks(self):
        """What a person does in Codex's /hooks, through the interface that its screens use."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with self.started(["app-server"], ".", ResponsesModel(), **pipes) as server:

            def ask(method, **params):
                request = {"id": method, "method": method, "params": params}
                server.stdin.write(json.dumps(request).encode() + b"\n")
                server.stdin.flush()
                answers = map(json.loads, server.stdout)
                return next(answer for answer in answers if answer.get("id") == method)["result"]

            ask("initialize", clientInfo={"name": "test", "version": "1"})
            hooks = ask("hooks/list")["data"][0]["hooks"]
            trusted = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
            ask("config/value/write", keyPath="hooks.state", value=trusted, mergeStrategy="upsert")

    def type(self, folder, prompt, *script, flags=(), resume=False):
        """One prompt, in Codex's sandbox. It leaves /tmp open unless told, and tests lie there."""
        sandbox = ("-s", "workspace-write", "-c", "sandbox_workspace_write.exclude_slash_tmp=true")
        last = ("resume", "--last") if resume else ()
        words = ["exec", "--skip-git-repo-check", *sandbox, *flags, *last, prompt]
        return self._finish(words, folder, ResponsesModel(script))


class Gemini(_Client):
    def __init__(self, shop):
        environment = {"GEMINI_API_KEY": _DUMMY_KEY, "GOOGLE_GEMINI_BASE_URL": _URL}
        super().__init__(shop, "gemini", environment)
        self.configure()

    def configure(self, **more):
        settings = json.dumps({**_GEMINI_SETTINGS, **more}, indent=2)
        (self.home / "settings.json").write_text(f"// No calls home.\n{settings}\n")

    def limit_retries(self, retries):
        self.configure(general={**_GEMINI_SETTINGS["general"], "maxAttempts": retries + 1})

    def trust(self, folder):
        trusted = {str(self.shop.root / folder): "TRUST_FOLDER"}
        (self.home / "trustedFolders.json").write_text(json.dumps(trusted))

    def command(self, folder, *words):
        return self._finish(words, folder, GeminiModel()).printed

    def type(self, folder, prompt, *script, flags=()):
        words = ["--model", "gemini-2.5-flash", *flags, "--prompt", prompt]
        return self._finish(words, folder, GeminiModel(script))
