"""How a plain command is judged, and where it runs."""

import json
import shutil

import pytest

RESULT = {"type": "result", "subtype": "success", "is_error": False, "result": "Added"}


def printing(shop, text, code=0):
    (shop.home / "printed").write_text(f"{text}\n")
    return shop.run("api", "work", "--once", "--", "sh", "-c", f"cat ~/printed; exit {code}")


def shown(shop, task):
    return shop.ok("lead", "show", task).json


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Not logged in · Please run /login", "A person must sign in"),
        ("API Error: 529 Overloaded. Try again in a moment.", "the model is down"),
        ("You've hit your limit · resets 3am (UTC)", "is at its limit"),
        (json.dumps(RESULT | {"is_error": True, "api_error_status": 500}), "the model is down"),
    ],
)
def test_a_command_that_cannot_run_now_spends_nothing_whatever_its_code(shop, text, said, code):
    task = shop.send("lead", "api", "Add GET /health")

    assert printing(shop, text, code).code == 1

    assert (shown(shop, task)["status"], shown(shop, task)["attempts"]) == ("ready", 0)
    assert said in shop.terminal("lead", "status")


@pytest.mark.parametrize(
    ("result", "status", "attempts"),
    [
        ({}, "done", 0),
        ({"is_error": True}, "ready", 1),
        ({"subtype": "error_max_turns"}, "ready", 1),
        ({"stop_reason": "max_tokens"}, "ready", 1),
        ({"result": "x " * 500_000, "permission_denials": [{"tool_name": "Write"}]}, "dead", 0),
        ({"result": ""}, "dead", 0),
        ({"permission_denials": [{"tool_name": "Write"}]}, "dead", 0),
    ],
)
def test_a_closing_result_is_believed(shop, result, status, attempts):
    task = shop.send("lead", "api", "Add GET /health")

    printing(shop, json.dumps(RESULT | result))

    assert (shown(shop, task)["status"], shown(shop, task)["attempts"]) == (status, attempts)


def test_a_command_that_hangs_after_its_result_is_stopped_and_reported(shop):
    task = shop.send("lead", "api", "Add GET /health")

    shop.ok("api", "work", "--once", "--", "sh", "-c", f"echo '{json.dumps(RESULT)}'; sleep 300")

    assert json.loads(shown(shop, task)["outcome_ref"]) == RESULT


def test_a_timeout_after_the_result_does_not_undo_the_work(shop):
    task = shop.send("lead", "api", "Add GET /health")
    script = f"echo '{json.dumps(RESULT)}'; sleep 300"

    shop.ok("api", "work", "--once", "--timeout", "2s", "--", "sh", "-c", script)

    assert shown(shop, task)["status"] == "done"


def test_a_script_that_goes_on_after_the_result_can_still_time_out(shop):
    task = shop.send("lead", "api", "Add GET /health")
    script = f"echo '{json.dumps(RESULT)}'; while sleep 0.2; do echo testing >&2; done"

    shop.run("api", "work", "--once", "--timeout", "2s", "--", "sh", "-c", script)

    assert (shown(shop, task)["status"], shown(shop, task)["attempts"]) == ("ready", 1)


def test_a_timeout_while_a_client_waits_for_the_network_spends_nothing(shop):
    task = shop.send("lead", "api", "Add GET /health")
    script = "printf 'ERROR: Reconnecting... waiting for network\\nturn interrupted' >&2; sleep 300"

    ran = shop.run("api", "work", "--once", "--timeout", "2s", "--", "sh", "-c", script)

    assert "cannot reach its model" in ran.out and shown(shop, task)["attempts"] == 0


def test_a_task_that_always_looks_like_an_outage_does_not_block_the_others(shop, start):
    first, second = (shop.send("lead", "api", text) for text in ("bad", "good"))

    worker = start('[ "$(cat)" = good ] || exit 75', "--backoff", "10ms")

    assert worker.until("reported")["id"] == second
    assert worker.until("claimed")["id"] == first and shown(shop, first)["attempts"] == 0


@pytest.mark.parametrize(("name", "status"), [("claude", "dead"), ("tidy", "done")])
def test_silence_is_a_success_for_a_script_and_not_for_a_client(shop, name, status):
    task = shop.send("lead", "api", "Add GET /health")
    (shop.home / "bin" / name).write_text("#!/bin/sh\n")
    (shop.home / "bin" / name).chmod(0o755)

    ran = shop.run("api", "work", "--once", "--", name, "-p")

    assert shown(shop, task)["status"] == status
    assert ("--client claude" in ran.err) == (name == "claude")


@pytest.mark.parametrize(("flags", "status"), [((), "done"), (("--stall", "500ms"), "ready")])
def test_a_silent_command_is_stopped_only_if_that_was_asked_for(shop, flags, status):
    task = shop.send("lead", "api", "Think")

    ran = shop.run("api", "work", "--once", *flags, "--", "sleep", "2")

    assert shown(shop, task)["status"] == status and ("stalled" in ran.out) == bool(flags)


def test_a_command_that_keeps_printing_has_not_stalled(shop):
    shop.send("lead", "api", "Think aloud")
    script = "for n in $(seq 30); do echo $n >&2; sleep 0.1; done"

    assert (
        "reported"
        in shop.ok("api", "work", "--once", "--stall", "2s", "--", "sh", "-c", script).out
    )


def test_each_run_starts_in_the_folder_as_it_is_now(shop, start):
    worker = start("cat README", "--backoff", "200ms")
    worker.until("running")
    shutil.rmtree(shop.root / "api")

    task = shop.send("lead", "api", "Read it")
    assert "is gone" in worker.until("paused")["text"]
    fresh = shop.folder("clone")
    (fresh / "README").write_text("fresh")
    fresh.rename(shop.root / "api")
    worker.until("reported")

    assert (shown(shop, task)["outcome_ref"], shown(shop, task)["attempts"]) == ("fresh", 0)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "needs a client"),
        ("--client cursor", "Use claude, codex, gemini or acp"),
        ("--client claude -- claude -p", "only its flags"),
        ("--budget 20 -- cat", "reports no cost"),
        ("--client codex --budget 20", "reports no cost"),
        ("--client claude --budget 20 -- --max-budget-usd=1", "Keep one"),
        *((f"--client claude --budget={usd}", "US dollars") for usd in ("0", "-1", "nan", "1,5")),
        ("--client claude --model sonnet", "own flags after --"),
        ("-- ./.postbox.toml", "chmod +x"),
        ("--stall soon -- cat", "soon"),
        ("--leftovers some -- cat", "end or keep"),
        ("--once --until night -- cat", "Keep one"),
    ],
)
def test_options_that_make_no_sense_are_refused(shop, words, said):
    (shop.home / "bin" / "claude").symlink_to(shutil.which("true"))

    assert said in shop.run("api", "work", *words.split()).refused(2)
