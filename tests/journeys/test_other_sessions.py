"""The real interactive Codex and Gemini CLI: what they are doing, and how long a claim lasts."""

import os
import signal
from contextlib import suppress

import pytest
from support import editable
from support.model_api import tool
from support.other_clients import Codex, Gemini
from support.other_models import GeminiModel, ResponsesModel
from support.sessions import expire_claim
from support.terminal import in_terminal
from support.watchers import processes_at_home

# A shell makes the terminal the controlling one, as it is for a person's client.
FROM_A_SHELL = ["/bin/bash", "-c", 'exec "$0" "$@"']
ANSWERS = ("Begun.", "I wait for you.")


@pytest.fixture
def set_up(shop):
    shop.send("lead", "api", "Fix the login page")
    shop.environment["TERM"] = "xterm"
    yield lambda flag: shop.execute([editable.install(shop), "setup", flag], "lead")
    for pid in processes_at_home(shop):  # Codex leaves its background server running.
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def needs(shop):
    return [notice["kind"] for notice in shop.ok("lead", "status").json["attention"]]


def answer_the_dialog(shop, terminal, question):
    """Returns whether the claim then outlasts its lease."""
    terminal.shows(question)
    terminal.until(lambda: needs(shop) == ["waiting"])
    terminal.answer("\r")
    terminal.shows(ANSWERS[-1])
    terminal.until(lambda: needs(shop) == ["idle"])
    expire_claim(shop)
    shop.ok("web", "sweep")
    return bool(shop.files("claimed"))


@pytest.mark.parametrize("flags", [[], ["--no-daemon"]])
def test_codex_keeps_a_claim_only_in_a_process_of_its_own(shop, set_up, flags):
    codex = Codex(shop)
    set_up("--codex")
    codex.approve_hooks()
    with open(codex.home / "config.toml", "a") as config:
        config.write(f'\n[projects."{shop.root}/api"]\ntrust_level = "trusted"\n')
    claim = tool("exec_command", cmd="postbox claim --next", yield_time_ms=30_000)
    asks = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
    model = ResponsesModel([claim, tool("exec_command", cmd="touch x", **asks), *ANSWERS])

    words = [*flags, "-a", "on-request", "Go"]
    with in_terminal(codex, words, "api", model, under=FROM_A_SHELL) as terminal:
        assert answer_the_dialog(shop, terminal, "Would you like to run") == bool(flags)


def test_gemini_keeps_its_claim(shop, set_up):
    gemini = Gemini(shop)
    gemini.trust("api")
    set_up("--gemini")
    model = GeminiModel([tool("run_shell_command", command="postbox claim --next"), *ANSWERS])

    words = ["--model", "gemini-2.5-flash", "--prompt-interactive", "Go"]
    with in_terminal(gemini, words, "api", model, under=FROM_A_SHELL) as terminal:
        assert answer_the_dialog(shop, terminal, "Allow execution")
