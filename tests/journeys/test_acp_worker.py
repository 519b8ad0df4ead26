"""`postbox work --client acp`, with the real Gemini CLI as the agent."""

import json
import subprocess

import pytest
from support import editable
from support.model_api import Refusal, tool
from support.other_clients import Gemini
from support.other_models import CutOff, Dropped, GeminiModel


@pytest.fixture
def work(shop):
    """Run a worker in api until it has nothing to do. Gives the model, with the worker's events."""
    gemini, postbox = Gemini(shop), editable.install(shop)
    gemini.trust("api")

    def worked(*script):
        model, words = GeminiModel(script), ["--acp", "--model", "gemini-2.5-flash"]
        worker = (postbox, "work", "--once", "--timeout", "2m", "--client", "acp", "--")
        with gemini.started(words, "api", model, under=worker, stdout=subprocess.PIPE) as process:
            model.events = list(map(json.loads, process.communicate(timeout=300)[0].splitlines()))
        return model

    return worked


def shell(command):
    return tool("run_shell_command", command=command)


def log_of(shop, task):
    return shop.terminal("lead", "show", task, "--output")


def test_it_edits_a_file_leaves_a_note_and_answers(shop, work):
    task, path = shop.send("lead", "api", "Add GET /health"), shop.root / "api" / "health.py"

    work(
        tool("write_file", file_path=str(path), content="OK = 200\n"),
        tool("replace", file_path="health.py", old_string="200", new_string="204", instruction="."),
        shell(f"postbox note {task} 'Half way; tests are next'"),
        "Added health.py",
    )

    done, log = shop.ok("lead", "show", task).json, log_of(shop, task)
    assert (done["state"], done["outcome_ref"]) == ("done", "Added health.py"), log
    assert path.read_text() == "OK = 204\n"
    assert done["notes"][0]["text"] == "Half way; tests are next"
    [run] = done["runs"]
    assert (run["turns"], run["input_tokens"], run["output_tokens"]) == (4, 4800, 136)
    assert f"> edit: {path}\n" in log and f"> execute: postbox note {task}" in log
    assert "jsonrpc" not in log and "Traceback" not in log


def test_a_denied_action_needs_a_person_whatever_the_model_then_says(shop, work):
    chained, outside = (shop.send("lead", "api", text) for text in ("Chain", "Write elsewhere"))

    work(
        shell(f"postbox note {chained} hello && touch made"),
        "All done",
        tool("write_file", file_path=str(shop.root / "web" / "made"), content="x"),
        "All done",
    )

    for task, action in ((chained, "execute(postbox note"), (outside, "edit(Path not in")):
        dead = shop.ok("lead", "show", task).json
        assert dead["state"] == "dead", log_of(shop, task)
        assert f"was not permitted: {action}" in dead["runs"][0]["why"]
    assert list(shop.root.glob("*/made")) == []


def test_a_rejected_key_pauses_the_worker_and_spends_no_attempt(shop, work):
    task = shop.send("lead", "api", "Add GET /health")

    model = work(*[Refusal(401, "unauthenticated", "The key has been revoked")] * 5)

    assert model.events[-1]["event"] == "paused"
    assert "is not signed in" in str(model.events) and "has been revoked" in str(model.events)
    assert shop.ok("lead", "show", task).json["runs"][0]["turns"] is None
    assert shop.ok("api", "claim", task).json["attempts"] == 0


def test_an_answer_that_keeps_breaking_off_is_not_done(shop, work):
    task = shop.send("lead", "api", "Add GET /health")

    work(*[Dropped("I have added")] * 10)

    shown = shop.ok("lead", "show", task).json
    assert (shown["state"], shown["runs"][0]["why"]) == ("ready", "the model's answer broke off")


@pytest.mark.parametrize("reason", ["MAX_TOKENS", "SAFETY"])
def test_an_answer_that_the_provider_cut_off_is_not_done(shop, work, reason):
    task = shop.send("lead", "api", "Add GET /health")

    work(CutOff("I have added", reason))

    shown = shop.ok("lead", "show", task).json
    assert shown["state"] == "ready" and "cut the answer off" in shown["runs"][0]["why"]


def test_after_a_rejection_the_same_session_goes_on(shop, work):
    task = shop.send("lead", "api", "Add GET /health", "--review")
    work("It returns 200")
    shop.ok("lead", "review", "reject", task, "Return 204 instead")

    model = work("Now it returns 204")

    shown = shop.ok("lead", "show", task).json
    first, second = shown["runs"]
    assert (shown["state"], shown["outcome_ref"]) == ("review", "Now it returns 204")
    assert second["session"] == first["session"], log_of(shop, task)
    assert (second["turns"], second["input_tokens"]) == (1, 1200)
    own_words = [turn for turn in model.requests[0]["contents"] if turn["role"] == "model"]
    assert "It returns 200" in str(own_words) and "Return 204 instead" in model.seen
