"""`postbox work --client gemini`, with the real Gemini CLI and a scripted model."""

import json
import shutil

import pytest
from support import editable
from support.model_api import Refusal, tool
from support.other_clients import Gemini
from support.other_models import CutOff, Dropped, GeminiModel

MODEL = ("--model", "gemini-2.5-flash")
LOOK = tool("list_directory", dir_path=".")
OVERLOADED = Refusal(503, "", "The model is overloaded.")


@pytest.fixture
def gemini(shop):
    client = Gemini(shop)
    client.trust("api")
    client.limit_retries(0)
    # This saves the second process that Gemini starts only to raise its memory limit.
    client.environment["GEMINI_CLI_NO_RELAUNCH"] = "true"
    return client


@pytest.fixture
def task(shop):
    return shop.send("lead", "api", "Add GET /health")


def shell(command):
    return tool("run_shell_command", command=command)


def write(path):
    return tool("write_file", file_path=path, content="ok\n")


def work(gemini, task, *script, flags=(), options=()):
    """The task as the worker leaves it, with the worker's last words and the model."""
    model = GeminiModel(script)
    events = gemini.drive("api", model, *MODEL, *flags, options=options)
    return gemini.shop.ok("lead", "show", task).json, events[-1]["text"], model


def test_it_edits_a_file_adds_a_note_and_answers(gemini, shop):
    del gemini.environment["GEMINI_CLI_NO_RELAUNCH"]
    shop.execute([editable.install(shop), "setup", "--gemini"], "api")
    assert "mcpServers" in (gemini.home / "settings.json").read_text()
    (shop.root / "web/secret").write_text("not for the model")
    text = f"/init @../web/secret @{shop.root}/web/secret\n" + "word " * 40_000 + "end"
    task = shop.ok("lead", "send", "api", "--body-file", "-", stdin=text).json["id"]
    note = shell(f"postbox note {task[-8:]} 'Half way'")
    mistakes = [shell("postbox show nothing"), tool("read_file", file_path="missing")]
    steps = ["I will ", "add it", write("app.py")], note, mistakes, ["Add", "ed"]

    done, _, model = work(gemini, task, *steps)

    assert (done["state"], done["outcome_ref"]) == ("done", "Added")
    assert (shop.root / "api/app.py").read_text() == "ok\n"
    assert done["notes"][0]["text"] == "Half way"
    (run,) = done["runs"]
    assert (run["turns"], run["input_tokens"], run["output_tokens"]) == (4, 4800, 136)
    assert "I will add it\n> write_file: app.py" in shop.terminal("lead", "show", task, "--output")
    assert text.replace("\n", "\n  | ") in model.seen and "not for the model" not in model.seen
    offered = [each["name"] for each in model.requests[0]["tools"][0]["functionDeclarations"]]
    assert not [name for name in offered if name.startswith(("mcp_", "web_fetch", "enter_plan"))]


def test_a_denied_action_needs_a_person(gemini, shop, task):
    (gemini.home / "policies").mkdir()
    rule = '[[rule]]\ntoolName = "write_file"\nargsPattern = "own"\ndecision = "deny"\npriority = 1'
    (gemini.home / "policies/own.toml").write_text(rule)
    steps = write("../web/x"), write("own"), shell("touch x"), shell("postbox inbox; touch x")

    left, _, _ = work(gemini, task, *steps, shell("postbox inbox > ../web/x"), "All done")

    assert (left["state"], left["runs"][0]["ending"]) == ("dead", "needs-person")
    named = "write_file(../web/x), write_file(own), run_shell_command(touch x) and 2 more"
    assert left["runs"][0]["why"] == f"gemini was not permitted: {named}"
    assert not [*shop.root.glob("*/x"), *shop.root.glob("*/own")]


def test_only_the_user_trusts_a_folder_or_permits_more(gemini, shop, task):
    gemini.trust("web")

    left, said, model = work(gemini, task, "Added")

    assert (left["state"], left["attempts"], model.requests) == ("ready", 0, [])
    assert "does not trust its folder" in said and "-- --skip-trust" in said

    done, _, _ = work(gemini, task, shell("touch x"), "Added", flags=("--skip-trust", "--yolo"))

    assert done["state"] == "done" and (shop.root / "api/x").exists()


@pytest.mark.parametrize("steps", [[""], [["I will look", LOOK], ""]])
def test_an_empty_answer_needs_a_person(gemini, task, steps):
    left, _, _ = work(gemini, task, *steps)

    assert left["state"] == "dead" and "without an answer" in left["runs"][0]["why"]


def test_an_answer_that_was_cut_off_spends_an_attempt(gemini, task):
    left, _, _ = work(gemini, task, CutOff("I added", "MAX_TOKENS"))

    assert (left["state"], left["attempts"]) == ("ready", 1)
    assert "cut the answer off" in left["runs"][0]["why"]


@pytest.mark.parametrize(
    ("steps", "flags", "why"),
    [
        ([Refusal(401, "", "Bad credentials")], (), "type /auth"),
        ([Refusal(429, "RequestsPerMinute", "Slow down")], (), "is at its limit"),
        ([OVERLOADED], (), "the model is down"),
        ([LOOK, Dropped("I added")], (), "the model is down"),
        ([Dropped("I added", breaks_connection=True)], (), "the model is down"),
        ([], ("--nope",), "Unknown argument: nope"),
    ],
)
def test_a_run_that_cannot_go_on_spends_no_attempt(gemini, task, steps, flags, why):
    left, said, _ = work(gemini, task, *steps, flags=flags)

    assert (left["state"], left["attempts"]) == ("ready", 0)
    assert why in said


def test_an_error_that_it_recovers_from_is_forgotten(gemini, task):
    gemini.limit_retries(1)

    done, _, _ = work(gemini, task, Dropped("I ad"), "I added it")

    assert done["outcome_ref"] == "I added it"


def test_a_rejection_resumes_the_session_for_as_long_as_it_exists(gemini, shop):
    task = shop.send("lead", "api", "Add GET /health", "--review")
    work(gemini, task, shell(f"postbox report {task} 'First try'"), "Reported")
    shop.ok("lead", "review", "reject", task, "It needs a test")

    again, _, model = work(gemini, task, "Tested")

    first, second = again["runs"]
    assert (second["session"], second["input_tokens"]) == (first["session"], 1200)
    assert "It needs a test" in model.seen and "Reported" in json.dumps(model.requests[0])
    assert again["outcome_ref"] == "Tested"

    shop.ok("lead", "review", "reject", task, "And a page")
    shutil.rmtree(gemini.home / "tmp/api/chats")
    afresh, _, _ = work(gemini, task, "Written")

    assert afresh["outcome_ref"] == "Written" and afresh["runs"][-1]["session"] != first["session"]


def test_a_message_in_mid_run_is_heard_in_a_further_run(gemini, shop, task):
    def meanwhile():
        shop.ok("lead", "reply", task, "Use port 8080")
        return "Added"

    done, _, model = work(gemini, task, meanwhile, "Moved to 8080")

    first, second = done["runs"]
    assert second["session"] == first["session"] and "Use port 8080" in model.seen
    assert done["outcome_ref"] == "Added\n\nMoved to 8080"


def test_as_a_plain_command_it_pauses_at_an_outage(gemini, shop, task):
    printed = gemini.work("api", GeminiModel([OVERLOADED]), *MODEL)

    assert "the model is down" in printed
    assert shop.ok("lead", "show", task).json["attempts"] == 0
