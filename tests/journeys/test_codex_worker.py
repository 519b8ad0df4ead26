"""`postbox work --client codex`, with the real Codex and a scripted model."""

import json

import pytest
from support import editable
from support.model_api import Refusal, tool
from support.other_clients import Codex
from support.other_models import CutOff, Dropped, ResponsesModel

# This model calls each tool from a script, as most of Codex's models do.
SCRIPTING_MODEL = ("--model", "gpt-6.1-sol")


@pytest.fixture
def codex(shop):
    client = Codex(shop)
    client.limit_retries(0)
    return client


@pytest.fixture
def task(shop):
    return shop.send("lead", "api", "Add GET /health")


def shell(command, **more):
    return tool("exec_command", cmd=command, yield_time_ms=30_000, **more)


def patch(path):
    return shell(f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {path}\n+ok\n*** End Patch\nE")


def scripted(call):
    arguments = json.dumps(call["input"])
    return {"name": "exec", "input": f"text(await tools.{call['name']}({arguments}))"}


def work(codex, task, *script, flags=(), options=()):
    """The task as the worker leaves it, with the worker's last words and the model."""
    model = ResponsesModel(script)
    events = codex.drive("api", model, *flags, options=options)
    return codex.shop.ok("lead", "show", task).json, events[-1]["text"], model


def test_it_edits_a_file_adds_a_note_and_answers(codex, shop, task):
    (shop.root / "api/old.log").write_text("touch: x: Read-only file system\n")
    note = shell(f"postbox note {task[-8:]} 'Half way'")
    steps = ["I will add it", patch("app.py")], note, shell("cat old.log"), shell("ls missing")

    done, _, _ = work(codex, task, *steps, "Added")

    assert (done["state"], done["outcome_ref"]) == ("done", "Added")
    assert (shop.root / "api/app.py").read_text() == "ok\n"
    assert done["notes"][0]["text"] == "Half way"
    (run,) = done["runs"]
    assert (run["turns"], run["input_tokens"], run["output_tokens"]) == (5, 6000, 170)
    log = shop.terminal("lead", "show", task, "--output")
    assert "I will add it\n> edit: " in log and "item.completed" not in log


@pytest.mark.parametrize(
    ("step", "flags", "named"),
    [
        (patch("../web/x"), (), "patch rejected"),
        (shell("touch ../web/x"), (), "../web/x"),
        (shell("sleep 0.5; touch ../web/x"), (), "../web/x"),
        (shell("touch ../web/x", sandbox_permissions="require_escalated"), (), "escalated"),
        (shell("rm -rf ../web"), (), "rm -rf ../web"),
        (scripted(shell("touch ../web/x")), SCRIPTING_MODEL, "../web/x"),
        (scripted(shell("rm -rf ../web")), SCRIPTING_MODEL, "rm -rf ../web"),
    ],
)
def test_a_denied_action_needs_a_person(codex, shop, task, step, flags, named):
    left, _, _ = work(codex, task, step, "All done", flags=flags)

    assert (left["state"], left["runs"][0]["ending"]) == ("dead", "needs-person")
    assert "was not permitted" in left["runs"][0]["why"] and named in left["runs"][0]["why"]
    assert [path.name for path in (shop.root / "web").iterdir()] == [".postbox.toml"]


def test_the_users_own_flags_permit_more(codex, shop, task):
    flags = ("--sandbox", "danger-full-access", "--model", "other", "--skip-git-repo-check")
    unrelated = shell("echo 'kill: Operation not permitted'; false")

    done, _, model = work(codex, task, shell("touch ../web/x"), unrelated, "Added", flags=flags)

    assert done["state"] == "done" and (shop.root / "web/x").exists()
    assert model.requests[0]["model"] == "other"


def test_the_tools_that_setup_added_are_not_offered(codex, shop, task):
    shop.execute([editable.install(shop), "setup", "--codex"], "api")

    done, _, model = work(codex, task, "Added")

    assert "[mcp_servers.postbox]" in (codex.home / "config.toml").read_text()
    assert done["state"] == "done" and "mcp__postbox" not in json.dumps(model.requests[0]["tools"])


def test_text_before_a_tool_call_is_no_answer(codex, task):
    left, _, _ = work(codex, task, ["I will look", shell("true")], "")

    assert left["state"] == "dead" and "without an answer" in left["runs"][0]["why"]


def test_an_answer_that_was_cut_off_spends_an_attempt(codex, task):
    left, _, _ = work(codex, task, CutOff("I added", "max_output_tokens"))

    assert (left["state"], left["attempts"]) == ("ready", 1)


@pytest.mark.parametrize(
    ("step", "flags", "why"),
    [
        (Refusal(401, "invalid_api_key", "Incorrect API key"), (), "run codex login"),
        (Refusal(429, "usage_limit_reached", "No more"), (), "is at its limit"),
        (Refusal(500, "server_error", "Sorry"), (), "the model is down"),
        (Refusal(503, "server_error", "Sorry"), (), "the model is down"),
        (Dropped("I added"), (), "the model is down"),
        ("Added", ("-c", 'model_providers.mock.base_url="http://127.0.0.1:8643"'), "cannot reach"),
        ("Added", ("-c", 'model_providers.mock.env_key="UNSET_KEY"'), "is not signed in"),
        ("Added", ("--no-such-flag",), "unexpected argument '--no-such-flag'"),
    ],
)
def test_a_run_that_cannot_go_on_spends_no_attempt(codex, task, step, flags, why):
    left, said, _ = work(codex, task, step, flags=flags)

    assert (left["state"], left["attempts"]) == ("ready", 0)
    assert why in said


def test_an_error_that_it_recovers_from_is_forgotten(codex, task):
    codex.limit_retries(1)

    done, _, _ = work(codex, task, Dropped("I ad"), "I added it")

    assert done["outcome_ref"] == "I added it"


def test_a_run_that_is_stopped_while_it_retries_keeps_its_usage(codex, task):
    codex.limit_retries(50)
    steps = shell("true"), *[Refusal(503, "server_error", "Sorry")] * 50

    left, said, _ = work(codex, task, *steps, options=("--timeout", "4s"))

    assert left["attempts"] == 0 and "the model is down" in said
    assert (left["runs"][0]["turns"], left["runs"][0]["input_tokens"]) == (1, 1200)


def test_a_rejection_resumes_the_session_for_as_long_as_it_exists(codex, shop):
    task = shop.send("lead", "api", "Add GET /health", "--review")
    work(codex, task, shell(f"postbox report {task} 'First try'"), "Reported")
    shop.ok("lead", "review", "reject", task, "It needs a test")

    again, _, model = work(codex, task, patch("test.py"), "Tested")

    first, second = again["runs"]
    assert (second["session"], second["input_tokens"]) == (first["session"], 2400)
    assert "It needs a test" in model.seen and "Reported" in json.dumps(model.requests[0])
    assert again["outcome_ref"] == "Tested"

    shop.ok("lead", "review", "reject", task, "And a page")
    for transcript in codex.home.rglob("rollout-*"):
        transcript.unlink()
    afresh, _, _ = work(codex, task, "Written")

    assert afresh["outcome_ref"] == "Written" and afresh["runs"][-1]["session"] != first["session"]


def test_a_take_over_prints_the_command_that_opens_the_session(codex, shop, task):
    [run] = work(codex, task, "")[0]["runs"]

    taken = shop.ok("lead", "claim", task, "--take-over").json

    assert taken["resume_command"].endswith(f" && codex resume -a on-request {run['session']}")


def test_a_message_in_mid_run_is_heard_in_a_further_run(codex, shop, task):
    def meanwhile():
        shop.ok("lead", "reply", task, "Use port 8080")
        return "Added"

    done, _, model = work(codex, task, meanwhile, "Moved to 8080")

    first, second = done["runs"]
    assert second["session"] == first["session"] and "Use port 8080" in model.seen
    assert done["outcome_ref"] == "Added\n\nMoved to 8080"


def test_a_long_task_arrives_whole_and_attaches_nothing(codex, shop):
    (shop.root / "web/secret").write_text("not for the model")
    text = f"/review @{shop.root}/web/secret\n" + "word " * 40_000 + "end"
    task = shop.ok("lead", "send", "api", "--body-file", "-", stdin=text).json["id"]

    _, _, model = work(codex, task, "Read")

    assert text.replace("\n", "\n  | ") in model.seen and "not for the model" not in model.seen
