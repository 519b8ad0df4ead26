"""The agent of `postbox work --check` may run that line and no other, in each real client."""

import json
import shlex
import subprocess

import pytest
from support import editable
from support.client import Client
from support.model_api import Model, bash, tool
from support.other_clients import Codex, Gemini
from support.other_models import GeminiModel, ResponsesModel
from support.shop import BUNDLED
from support.waiting import eventually

GEMINI_MODEL = ("--model", "gemini-2.5-flash")
# Each line, with the calls that it makes.
SIMPLE = {
    "./check.sh": ["check.sh"],
    r"""A=1 suite -k "a, (b*)+ c" 'é\{d}' *.sh""": [r"suite -k a, (b*)+ c é\{d} check.sh"],
}
COMPOUND = {
    "lint && suite": ["lint", "suite"],
    'suite -k "a, b (c)" 2>&1 | tail': ["suite -k a, b (c)"],
    "suite $(echo all) > out.log": ["suite all"],
}
LINES = SIMPLE | COMPOUND


@pytest.fixture
def task(shop):
    return shop.send("lead", "api", "Add GET /health")


class Calls:
    """Programs that record how they are called."""

    def __init__(self, shop):
        self._log, self.by_agent = shop.root / "api/calls.log", None
        self._log.touch()
        on_path = [shop.home / "bin" / name for name in ("suite", "lint", "other", "make")]
        for path in (*on_path, shop.root / "api/check.sh"):
            path.write_text(f'#!/bin/sh\nprintf "%s\\n" "{path.name}${{1+ $*}}" >> "{self._log}"\n')
            path.chmod(0o755)

    def answer(self):
        """The model's last step. It reads the record before the worker runs the check itself."""
        self.by_agent = self._log.read_text(encoding="utf-8").splitlines()
        return "Added"


@pytest.fixture
def calls(shop):
    return Calls(shop)


def shell(command):
    return tool("run_shell_command", command=command)


def with_claude(shop, check, *script, flags=()):
    words = [str(BUNDLED), "work", "--once", "--client", "claude", "--check", check, "--", *flags]
    options = {"typed": f"exec {shlex.join(words)}", "stdout": subprocess.PIPE}
    with Client(shop).started([], "api", Model(script), **options) as process:
        process.communicate(timeout=120)


def with_gemini(shop, check, *script):
    gemini = Gemini(shop)
    gemini.trust("api")
    gemini.environment["GEMINI_CLI_NO_RELAUNCH"] = "true"
    gemini.drive("api", GeminiModel(script), *GEMINI_MODEL, options=("--check", check))


def with_acp(shop, check, *script):
    gemini, model = Gemini(shop), GeminiModel(script)
    gemini.trust("api")
    gemini.environment["GEMINI_CLI_NO_RELAUNCH"] = "true"
    worker = (editable.install(shop), "work", "--once", "--client", "acp", "--check", check, "--")
    words = ["--acp", *GEMINI_MODEL]
    with gemini.started(words, "api", model, under=worker, stdout=subprocess.PIPE) as process:
        process.communicate(timeout=300)


def shown(shop, task):
    return shop.ok("lead", "show", task).json


@pytest.mark.parametrize(
    ("work", "step", "line"),
    [
        *((with_claude, bash, line) for line in LINES),
        *((with_gemini, shell, line) for line in SIMPLE),
        *((with_acp, shell, line) for line in LINES),
    ],
)
def test_the_agent_may_run_the_check_and_nothing_wider(shop, task, calls, work, step, line):
    wider = [f"{line} more", f"{line}; other", f"other && {line}", f"B=2 {line}", f"{line} > x"]

    work(shop, line, *map(step, [line, *wider, "suite"]), calls.answer)

    assert calls.by_agent == LINES[line]
    assert shown(shop, task)["needs_person"] == "denied"


@pytest.mark.parametrize(
    ("work", "step"), [(with_claude, bash), (with_gemini, shell), (with_acp, shell)]
)
def test_a_run_that_uses_the_check_and_a_verb_finishes(shop, task, calls, work, step):
    note = step(f"postbox note {task[-8:]} Checked")

    work(shop, "suite -q", step("suite -q"), note, calls.answer)

    done = shown(shop, task)
    assert (calls.by_agent, done["state"]) == (["suite -q"], "done")
    assert done["notes"][0]["text"] == "Checked"


def test_codex_runs_the_check_in_its_sandbox(shop, task, calls):
    line = "lint && suite"
    model = ResponsesModel([tool("exec_command", cmd=line, yield_time_ms=30_000), calls.answer])

    Codex(shop).drive("api", model, options=("--check", line))

    assert (calls.by_agent, shown(shop, task)["state"]) == (LINES[line], "done")


@pytest.mark.parametrize("line", COMPOUND)
def test_gemini_is_not_given_the_parts_of_a_compound_line(shop, task, calls, line):
    with_gemini(shop, line, *map(shell, [line, "lint", "suite"]), calls.answer)

    assert (calls.by_agent, shown(shop, task)["needs_person"]) == ([], "denied")


def test_claude_keeps_the_check_beside_the_plugin_and_the_users_settings(claude, shop, task, calls):
    flags = ("--settings", json.dumps({"permissions": {"allow": ["Bash(lint)"]}}))

    with_claude(shop, "suite", bash("lint"), bash("suite"), calls.answer, flags=flags)

    assert (calls.by_agent, shown(shop, task)["state"]) == (["lint", "suite"], "done")


def test_the_users_own_denial_comes_before_the_check_in_claude(shop, task, calls):
    flags = ("--disallowedTools", "Bash(suite:*)")

    with_claude(shop, "suite", bash("suite"), calls.answer, flags=flags)

    assert (calls.by_agent, shown(shop, task)["needs_person"]) == ([], "denied")


def test_claude_may_run_the_check_in_the_turn_that_a_late_message_gets(shop, task, calls):
    def answer_as_a_message_comes():
        shop.ok("lead", "reply", task, "Check it again")
        eventually(lambda: "Passed on" in shop.ok("lead", "show", task, "--output").out)
        return "Added"

    with_claude(shop, "suite", answer_as_a_message_comes, bash("suite"), calls.answer)

    assert (calls.by_agent, shown(shop, task)["state"]) == (["suite"], "done")
